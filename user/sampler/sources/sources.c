#include "sampler/sources/sources.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/bpf/loading.h"
#include "sampler/jobs/job_table.h"
#include "sampler/tasks/task_watch.h"

extern const struct source_ops counters_source, jobs_source, traffic_source, snapshot_source,
	memory_source, disks_source, pressure_source, numa_source, tcp_source, profile_source,
	processes_source, ports_source, fs_source, gpu_source, fine_source, own_cost_source;

enum { BY_DEFAULT = 1, ALWAYS = 2, NEEDS_BPF = 4 };

static const struct source_row {
	const struct source_ops *ops;
	unsigned flags; /* without BY_DEFAULT or ALWAYS it is on request */
} table[] = {
	{ &counters_source, BY_DEFAULT | NEEDS_BPF },
	/* Right after the counters, whose blocks it shares out. */
	{ &jobs_source, NEEDS_BPF },
	/* Next to /proc/net/dev, so that both are of nearly one moment. */
	{ &traffic_source, BY_DEFAULT | NEEDS_BPF },
	{ &snapshot_source, BY_DEFAULT },
	{ &memory_source, BY_DEFAULT },
	{ &disks_source, BY_DEFAULT },
	{ &pressure_source, BY_DEFAULT },
	{ &numa_source, 0 },
	{ &tcp_source, 0 },
	{ &profile_source, NEEDS_BPF },
	{ &processes_source, NEEDS_BPF },
	{ &ports_source, BY_DEFAULT },
	{ &fs_source, BY_DEFAULT },
	/* After those that start the job table. */
	{ &gpu_source, 0 },
	/* It opens only with --fine or --peaks. */
	{ &fine_source, ALWAYS },
	{ &own_cost_source, ALWAYS },
};

#define ROWS ARRAY_SIZE(table)
#define BIT(row) (1U << (row))

_Static_assert(ROWS < 32, "a struct source_choice has a bit for each row, and one for all");

struct open_source {
	const struct source_ops *ops;
	void *state;
};

struct sources {
	struct source_config cfg;
	struct source_shared shared;
	struct open_source items[ROWS + 1]; /* ends with a zero entry */
	size_t count;
	struct error *failures[ROWS]; /* of those that were left out */
};

#define for_each_source(source, sources) \
	for (const struct open_source *(source) = (sources)->items; (source)->ops; (source)++)

static uint32_t rows_with(unsigned flags)
{
	uint32_t rows = 0;

	for (size_t i = 0; i < ROWS; i++)
		if ((table[i].flags & flags) == flags)
			rows |= BIT(i);
	return rows;
}

static void add_names(uint32_t rows, struct buffer *out)
{
	const char *separator = "";

	for (size_t i = 0; i < ROWS; i++) {
		if (!(rows & BIT(i)) || table[i].flags & ALWAYS)
			continue;
		buffer_printf(out, "%s%s", separator, table[i].ops->name);
		separator = ", ";
	}
}

void sources_describe(struct buffer *out)
{
	buffer_add(out, "Sources by default: ");
	add_names(rows_with(BY_DEFAULT), out);
	buffer_add(out, "\nSources on request: ");
	add_names(~rows_with(BY_DEFAULT), out);
	buffer_add(out, "\nThese need root: ");
	add_names(rows_with(NEEDS_BPF), out);
}

uint32_t sources_named(struct span name)
{
	for (size_t i = 0; i < ROWS; i++)
		if (!(table[i].flags & ALWAYS) && span_is_any_case(name, table[i].ops->name))
			return BIT(i);
	return span_is_any_case(name, "all") ? SOURCES_ALL : 0;
}

int option_sources(void *target, const char *text, struct error *err)
{
	AUTO_BUFFER struct buffer names = { 0 };
	struct span rest = span_of(text);

	do {
		struct span name = span_trim(span_take_until(&rest, ','));

		if (!sources_named(name)) {
			add_names(rows_with(0), &names);
			error_format(err, NULL, "there is no source '%.*s'", SPAN_ARG(name));
			error_set_cure(err, "choose from %s, or all", buffer_string(&names));
			return -1;
		}
		*(uint32_t *)target |= sources_named(name);
	} while (rest.length);
	return 0;
}

static uint32_t chosen_rows(const struct source_choice *choice)
{
	uint32_t named = choice->with | choice->only;

	if (named & SOURCES_ALL)
		named = rows_with(0);
	else if (!choice->only && !(choice->without & SOURCES_ALL))
		named |= rows_with(BY_DEFAULT);
	return named & ~choice->without & rows_with(0) & ~rows_with(ALWAYS);
}

int sources_check_choice(const struct source_choice *choice, struct error *err)
{
	uint32_t both = (choice->with | choice->only) & choice->without;
	AUTO_BUFFER struct buffer names = { 0 };

	add_names(both, &names);
	if (both)
		return error_set(err, NULL,
				 "--without leaves out %s, which another option asks for",
				 names.length ? buffer_string(&names) : "all");
	return chosen_rows(choice) ? 0 : error_set(err, NULL, "--without leaves no source");
}

static int open_row(struct sources *sources, const struct source_row *row, struct run *run,
		    struct error *err)
{
	struct open_source source = { row->ops, NULL };
	size_t schemas_before = run->schema_count;
	int result;

	if (row->flags & NEEDS_BPF && loading_check_privilege(err) < 0)
		return -1;
	result = source.ops->open(&sources->cfg, run, &source.state, err);
	if (result == 0) {
		if (source.state)
			sources->items[sources->count++] = source;
		return 0;
	}
	if (source.state)
		source.ops->close(source.state);
	while (run->schema_count > schemas_before)
		schema_free(run->schemas[--run->schema_count]);
	return result;
}

/*
 * The readers of /proc/net/dev must know when a name passes to another interface. The source of
 * traffic tells them, and with -I none it does only that, without BPF.
 */
static void watch_links_alone(struct sources *sources, struct run *run)
{
	static const char *none[] = { "none" };
	struct error err;

	sources->cfg.interfaces = (struct string_list){ none, 1 };
	if (open_row(sources, &(struct source_row){ &traffic_source, 0 }, run, &err) < 0)
		error_print(&err);
}

static bool is_open(const struct sources *sources, const struct source_ops *ops)
{
	for_each_source (source, sources)
		if (source->ops == ops)
			return true;
	return false;
}

struct sources *sources_open(const struct source_config *cfg, struct run *run, struct error *err)
{
	struct sources *sources = xcalloc(1, sizeof(*sources));
	uint32_t named = cfg->choice.with | cfg->choice.only, left = chosen_rows(&cfg->choice);

	sources->cfg = *cfg;
	sources->cfg.shared = &sources->shared;
	source_set_root(cfg->root);
	for (size_t i = 0; i < ROWS; i++) {
		int result;

		if (!(left & BIT(i) || table[i].flags & ALWAYS))
			continue;
		if (table[i].ops == &snapshot_source && !is_open(sources, &traffic_source))
			watch_links_alone(sources, run);
		result = open_row(sources, &table[i], run, err);
		if (result == 0 || (result == SOURCE_ABSENT && !(named & BIT(i))))
			continue;
		left &= ~BIT(i);
		if (named & BIT(i) || table[i].flags & ALWAYS || !left) {
			sources_close(sources);
			return NULL;
		}
		sources->failures[i] = xcalloc(1, sizeof(*err));
		*sources->failures[i] = *err;
	}
	return sources;
}

void sources_close(struct sources *sources)
{
	if (!sources)
		return;
	/* Last first, as a source may use those before it. */
	for (size_t i = sources->count; i--;)
		sources->items[i].ops->close(sources->items[i].state);
	task_watch_free(sources->shared.task_watch);
	job_table_free(sources->shared.job_table);
	for (size_t i = 0; i < ROWS; i++)
		free(sources->failures[i]);
	free(sources);
}

/* Sources that failed for one cause share a message. */
static void announce_failures(const struct sources *sources)
{
	uint32_t told = sources->cfg.choice.unannounced;

	for (size_t i = 0; i < ROWS; i++) {
		AUTO_BUFFER struct buffer names = { 0 };
		uint32_t alike = 0;
		struct error err;

		if (!sources->failures[i] || told & BIT(i))
			continue;
		err = *sources->failures[i];
		for (size_t k = i; k < ROWS; k++)
			if (sources->failures[k] && !strcmp(sources->failures[k]->cause, err.cause))
				alike |= BIT(k);
		told |= alike;
		add_names(alike, &names);
		error_prefix(&err, "leaving out %s", buffer_string(&names));
		error_print(&err);
	}
}

void sources_announce(struct sources *sources)
{
	announce_failures(sources);
	for_each_source (source, sources)
		if (source->ops->announce)
			source->ops->announce(source->state);
}

void sources_sample(struct sources *sources, struct sampling *sample)
{
	struct job_table *jobs = sources->shared.job_table;

	if (jobs)
		job_table_begin_sample(jobs, sample->now_ns,
				       sample->unlogged_ns == sample->previous_ns);
	for_each_source (source, sources)
		if (source->ops->request)
			source->ops->request(source->state, sample);
	for_each_source (source, sources)
		source->ops->sample(source->state, sample);
	for_each_source (source, sources)
		if (source->ops->finish)
			source->ops->finish(source->state);
	if (sources->shared.task_watch)
		task_watch_end_sample(sources->shared.task_watch, sample->record,
				      sample->now_ns - sample->previous_ns);
	if (jobs)
		job_table_end_sample(jobs);
}

struct job_table *sources_job_table(const struct sources *sources)
{
	return sources->shared.job_table;
}

void sources_notified(struct sources *sources)
{
	for_each_source (source, sources)
		if (source->ops->notified)
			source->ops->notified(source->state);
	if (sources->shared.job_table)
		job_table_update(sources->shared.job_table);
	if (sources->shared.task_watch)
		task_watch_drain(sources->shared.task_watch);
}

void sources_set_phase(struct sources *sources, uint64_t boundary_ns)
{
	for_each_source (source, sources)
		if (source->ops->set_phase)
			source->ops->set_phase(source->state, boundary_ns);
}

struct phase sources_phase(struct sources *sources)
{
	struct phase all = { 0 };

	for_each_source (source, sources) {
		struct phase phase = source->ops->phase ? source->ops->phase(source->state) : all;

		all.wanted |= phase.wanted;
		all.spread_ns = MAX(all.spread_ns, phase.spread_ns);
	}
	return all;
}

void sources_check(struct sources *sources, struct checklist *list, struct checklist *essential)
{
	uint32_t main_rows = rows_with(BY_DEFAULT | NEEDS_BPF);

	for (size_t i = 0; i < ROWS; i++) {
		struct checklist *to = main_rows & BIT(i) ? essential : list;

		if (sources->failures[i])
			to->add(to, table[i].ops->ability ?: table[i].ops->name, "",
				sources->failures[i]);
	}
	for_each_source (source, sources)
		if (source->ops->check)
			source->ops->check(source->state, list);
}
