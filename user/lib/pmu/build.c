#include "lib/pmu/build.h"

#include <ctype.h>
#include <stdlib.h>

#include "lib/base/alloc.h"

#define NANOJOULE_DECIMALS 9
#define NO_FIELD (-1)
#define ABSENT_BOX (-2)
/* It ends the names of such an event and of its metrics, and so reaches every log and report. */
#define UNCONFIRMED " (unconfirmed)"

struct builder {
	const struct machine *machine;
	const struct definition *def;
	struct group *group;
	int fields[SCHEMA_FIELDS_MAX]; /* for each event line */
	bool is_unconfirmed[SCHEMA_FIELDS_MAX]; /* likewise */
	struct error *err;
};

static struct span without_options(struct span counter)
{
	return span_take_until(&counter, ':');
}

static int field_of_role(const struct builder *builder, struct span role)
{
	for (size_t i = 0; role.length && i < builder->def->event_count; i++)
		if (builder->fields[i] != NO_FIELD &&
		    span_equals_any_case(builder->def->events[i].role, role))
			return builder->fields[i];
	return NO_FIELD;
}

static bool has_alternative(const struct definition *def, size_t index)
{
	struct span role = def->events[index].role;

	for (size_t i = index + 1; role.length && i < def->event_count; i++)
		if (span_equals_any_case(def->events[i].role, role))
			return true;
	return false;
}

static bool counter_is_used(const struct schema *schema, struct span counter)
{
	for (size_t i = 0; i < schema->field_count; i++)
		if (span_equals_any_case(without_options(span_of(schema->fields[i].counter)),
					 without_options(counter)))
			return true;
	return false;
}

/* The event line that names this counter, or -1. */
static int line_of_counter(const struct builder *builder, struct span counter)
{
	for (size_t i = 0; i < builder->def->event_count; i++)
		if (span_equals_any_case(without_options(builder->def->events[i].counter),
					 without_options(counter)))
			return (int)i;
	return -1;
}

static char *next_free_counter(const struct builder *builder)
{
	for (unsigned number = 0;; number++) {
		char *name = xasprintf("PMC%u", number);

		if (!counter_is_used(builder->group->schema, span_of(name)) &&
		    line_of_counter(builder, span_of(name)) < 0)
			return name;
		free(name);
	}
}

/* Rows need names of their own, so an event that stands on several counters has each added. */
static char *row_name(const struct definition *def, const struct event_line *line,
		      const char *counter, const char *mark)
{
	for (size_t i = 0; !line->role.length && i < def->event_count; i++)
		if (&def->events[i] != line &&
		    span_equals_any_case(def->events[i].event, line->event))
			return xasprintf("%.*s:%.*s%s", SPAN_ARG(line->event),
					 SPAN_ARG(without_options(span_of(counter))), mark);
	return xasprintf("%.*s%s", SPAN_ARG(line->event), mark);
}

/* Takes the set's events over. */
static int add_field(struct builder *builder, const struct event_line *line, bool is_numbered,
		     struct resolved_events *set)
{
	struct group *group = builder->group;
	AUTO_FREE char *counter = is_numbered ? span_dup(line->counter) :
						next_free_counter(builder);
	AUTO_FREE char *name =
		row_name(builder->def, line, counter, set->is_unconfirmed ? UNCONFIRMED : "");
	size_t field = group->schema->field_count;

	schema_add_field(group->schema,
			 &(struct field){
				 .name = name,
				 .counter = counter,
				 .encoding = buffer_string(&set->encoding),
				 .decimals = set->events[0].scale > 0 ? NANOJOULE_DECIMALS : 0,
			 });
	group->events =
		xreallocarray(group->events, group->event_count + set->count, sizeof(struct event));
	for (size_t i = 0; i < set->count; i++) {
		set->events[i].field = field;
		group->events[group->event_count++] = set->events[i];
	}
	set->count = 0;
	return (int)field;
}

/* How many of the machine's `count` boxes of a kind the group names. */
static size_t boxes_named(const struct definition *def, const struct box_kind *kind, size_t count)
{
	struct cpuset named = { 0 };
	struct counter counter;
	struct error ignored;

	for (size_t i = 0; i < def->event_count; i++)
		if (counter_parse(def->events[i].counter, &counter, &ignored) == 0 &&
		    counter.kind == kind && (size_t)counter.box < count)
			cpuset_add(&named, counter.box);
	return cpuset_count(&named);
}

static enum event_result add_line(struct builder *builder, size_t index)
{
	const struct event_line *line = &builder->def->events[index];
	bool is_numbered = line->counter.length &&
			   !(line->role.length && span_is(line->counter, "PMC"));
	bool dispensable = line->optional || has_alternative(builder->def, index);
	__attribute__((cleanup(resolved_events_free))) struct resolved_events set = { 0 };
	AUTO_FREE char *event = span_dup(line->event);
	struct schema *schema = builder->group->schema;
	enum event_result result;
	struct counter counter;

	/* LIKWID's name for the second counter of a wide event, which the kernel takes by itself.
	 */
	if (strcasecmp(event, "MERGE") == 0 &&
	    strcmp(builder->machine->model->vendor, "amd") == 0 && schema->field_count)
		return EVENT_OK;
	if (field_of_role(builder, line->role) != NO_FIELD)
		return EVENT_OK;
	if (line->role.length && (builder->fields[index] = schema_find_field(schema, event)) >= 0)
		return EVENT_OK;
	if (counter_parse(is_numbered ? line->counter : span_of(""), &counter, builder->err) < 0) {
		error_prefix(builder->err, "event %s", event);
		return EVENT_FAILED;
	}
	if (is_numbered && counter_is_used(schema, line->counter)) {
		error_format(builder->err, "give each event a counter of its own",
			     "the counter %.*s is used twice",
			     SPAN_ARG(without_options(line->counter)));
		return EVENT_FAILED;
	}
	result = event_resolve(builder->machine, event, &counter, &set, builder->err);
	if (counter.kind && set.box_count) {
		size_t named = boxes_named(builder->def, counter.kind, set.box_count);

		/* LIKWID's files name as many boxes as the largest chip of a model has. */
		if (named == set.box_count && (size_t)counter.box >= set.box_count) {
			builder->fields[index] = ABSENT_BOX;
			return EVENT_OK;
		}
		/* A file that adds boxes up means all of them. */
		if (result == EVENT_OK && named > 1 && named < set.box_count) {
			error_format(
				builder->err, "name them all, or use a built-in group",
				"it names %zu of this machine's %zu %s, so a sum would be too low",
				named, set.box_count, counter.kind->plural);
			return EVENT_ABSENT;
		}
	}
	if (result != EVENT_OK)
		return dispensable && result != EVENT_FAILED ? EVENT_OK : result;
	if (dispensable && set.events[0].uncountable)
		return EVENT_OK;
	builder->is_unconfirmed[index] = set.is_unconfirmed;
	builder->fields[index] = add_field(builder, line, is_numbered, &set);
	return EVENT_OK;
}

/* Writes counters in place of roles, which are in capitals. False if a role has no event here. */
static bool fill_roles(const struct builder *builder, struct span formula, struct buffer *out)
{
	while (formula.length) {
		struct span word = formula_take_token(&formula);
		int field;

		if (!isupper((unsigned char)word.data[0])) {
			buffer_add_span(out, word);
			continue;
		}
		field = field_of_role(builder, word);
		if (field == NO_FIELD)
			return false;
		buffer_add(out, builder->group->schema->fields[field].counter);
	}
	return true;
}

/*
 * Writes 0 for the boxes that this machine lacks, which add nothing to a sum. False if the metric
 * is about such boxes alone, or would take them into a mean or a minimum.
 */
static bool fill_counters(const struct builder *builder, struct span formula, struct buffer *out,
			  const char **mark)
{
	bool has_absent = false, has_present = false, only_sums = true;
	struct counter counter;
	struct error ignored;

	while (formula.length) {
		struct span word = formula_take_token(&formula);
		int line = line_of_counter(builder, word);
		bool absent = line >= 0 && builder->fields[line] == ABSENT_BOX;

		has_absent |= absent;
		has_present |= !absent && counter_parse(word, &counter, &ignored) == 0 &&
			       counter.kind;
		only_sums &= !span_is_any_case(word, "avg") && !span_is_any_case(word, "min");
		if (line >= 0 && builder->is_unconfirmed[line])
			*mark = UNCONFIRMED;
		/* LIKWID's TMAn is a share of the slots, where the kernel counts slots. */
		if (line >= 0 && strncasecmp(word.data, "TMA", strlen("TMA")) == 0)
			buffer_printf(out, "(%.*s/FIXC3)", SPAN_ARG(word));
		else
			buffer_add_span(out, absent ? span_of("0") : word);
	}
	return !has_absent || (has_present && only_sums);
}

static bool name_is_used(const struct schema *schema, const char *name)
{
	for (size_t i = 0; i < schema->metric_count; i++)
		if (strcmp(schema->metrics[i].name, name) == 0)
			return true;
	return schema_find_field(schema, name) >= 0;
}

static int add_metric(struct builder *builder, const struct metric_line *line)
{
	struct schema *schema = builder->group->schema;
	AUTO_FREE char *name = span_dup(line->name);
	AUTO_BUFFER struct buffer formula = { 0 };
	AUTO_FREE char *stem = NULL;
	const char *mark = "";

	if (builder->def->is_for_model ?
		    name_is_used(schema, name) || !fill_roles(builder, line->formula, &formula) :
		    !fill_counters(builder, line->formula, &formula, &mark))
		return 0;
	stem = xasprintf("%.*s%s", WRITTEN_NAME_MAX - (int)strlen(mark), name, mark);
	free(name);
	name = xstrdup(stem);
	/* Some of LIKWID's own groups repeat a name. */
	for (unsigned repeat = 2; name_is_used(schema, name); repeat++) {
		free(name);
		name = xasprintf("%s (%u)", stem, repeat);
	}
	return schema_add_metric(schema, name, buffer_string(&formula), builder->err);
}

static bool has_topdown(const struct group *group, enum topdown kind)
{
	for (size_t i = 0; i < group->event_count; i++)
		if (group->events[i].topdown == kind)
			return true;
	return false;
}

/* The slots need only lead where there are metrics. Elsewhere several groups can share them. */
static int check_topdown(struct group *group, struct error *err)
{
	if (has_topdown(group, TOPDOWN_METRIC))
		return has_topdown(group, TOPDOWN_SLOTS) ?
			       0 :
			       error_set(err, "add TOPDOWN_SLOTS",
					 "top-down metrics count only beside the slots");
	for (size_t i = 0; i < group->event_count; i++)
		group->events[i].topdown = TOPDOWN_NONE;
	return 0;
}

static enum event_result build(struct builder *builder)
{
	const struct definition *def = builder->def;

	if (def->needs_smt_off && builder->machine->smt_active) {
		error_format(builder->err, "turn SMT off, or use another group",
			     "it has REQUIRE_NOHT, and SMT is on");
		return EVENT_ABSENT;
	}
	for (size_t i = 0; i < def->event_count; i++) {
		enum event_result result = add_line(builder, i);

		if (result == EVENT_OK)
			continue;
		if (def->events[i].line && !def->is_for_model)
			error_prefix(builder->err, "line %u", def->events[i].line);
		return result;
	}
	if (check_topdown(builder->group, builder->err) < 0)
		return EVENT_FAILED;
	for (size_t i = 0; i < def->metric_count; i++) {
		if (add_metric(builder, &def->metrics[i]) < 0) {
			error_prefix(builder->err, "line %u", def->metrics[i].line);
			return EVENT_FAILED;
		}
	}
	return EVENT_OK;
}

enum event_result group_build(const struct machine *machine, const char *name,
			      const struct definition *def, struct group **group, struct error *err)
{
	struct builder builder = { .machine = machine, .def = def, .err = err };
	enum event_result result;

	for (size_t i = 0; i < def->event_count; i++)
		builder.fields[i] = NO_FIELD;
	builder.group = xcalloc(1, sizeof(*builder.group));
	builder.group->schema = schema_new("counter", name, NULL, 0);
	result = build(&builder);
	if (result != EVENT_OK) {
		group_free(builder.group);
		return result;
	}
	builder.group->summary = def->summary.length ? span_dup(def->summary) : NULL;
	builder.group->description = def->description.length ? span_dup(def->description) : NULL;
	*group = builder.group;
	return EVENT_OK;
}

void group_free(struct group *group)
{
	if (!group)
		return;
	for (size_t i = 0; i < group->event_count; i++)
		event_free(&group->events[i]);
	free(group->events);
	schema_free(group->schema);
	free(group->summary);
	free(group->description);
	free(group);
}
