#include "report/analysis/findings.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/model/job.h"

/* A shorter job is mostly start and end. */
#define SIGNIFICANT_NS (500 * NS_PER_MS)
#define IDLE_SHARE 0.05
#define UNDERUSED_SHARE 0.5
/* Of the busiest core's or host's share. */
#define BALANCED_SHARE 0.75
#define NEAR_LIMIT_SHARE 0.9
#define HOSTS_NAMED_MAX 5

/* The least and the most busy of some cores or hosts. */
struct spread {
	double least, most;
	size_t least_at, most_at, count;
};

static void spread_add(struct spread *spread, size_t at, double busy)
{
	if (!spread->count || busy < spread->least) {
		spread->least = busy;
		spread->least_at = at;
	}
	if (!spread->count++ || busy > spread->most) {
		spread->most = busy;
		spread->most_at = at;
	}
}

static bool is_uneven(const struct spread *spread)
{
	return spread->most > IDLE_SHARE && spread->least < BALANCED_SHARE * spread->most;
}

static struct value cpu_value(const struct block *cpus, size_t row, const char *field)
{
	int index = schema_find_field(cpus->schema, field);

	return index < 0 || cpus->rows[row].cpu == WHOLE_NODE ? value_none(STATE_MISSING) :
								block_values(cpus, row)[index];
}

void job_part_allocated(const struct job_part *part, struct cpuset *cpus)
{
	*cpus = (struct cpuset){ 0 };
	for (size_t row = 0; part->cpus && row < part->cpus->row_count; row++)
		if (cpu_value(part->cpus, row, JOB_CPU_ALLOCATED).count)
			cpuset_add(cpus, part->cpus->rows[row].cpu);
}

/* Of the allocated cores that were counted all the time. */
struct cores {
	struct cpuset idle;
	struct spread working;
	size_t count;
	double busy; /* summed */
};

static void survey_cores(const struct job_part *part, struct cores *cores)
{
	const struct block *cpus = part->cpus;

	*cores = (struct cores){ 0 };
	for (size_t row = 0; cpus && row < cpus->row_count; row++) {
		struct value busy_ns = cpu_value(cpus, row, JOB_CPU_TIME);
		uint64_t elapsed_ns = cpus->rows[row].elapsed_ns;
		double busy;

		if (!cpu_value(cpus, row, JOB_CPU_ALLOCATED).count || busy_ns.state != STATE_OK ||
		    elapsed_ns < SIGNIFICANT_NS)
			continue;
		busy = (double)busy_ns.count / (double)elapsed_ns;
		cores->count++;
		cores->busy += busy;
		if (busy < IDLE_SHARE)
			cpuset_add(&cores->idle, cpus->rows[row].cpu);
		else
			spread_add(&cores->working, (size_t)cpus->rows[row].cpu, busy);
	}
}

static void find_idle_cores(const struct job_part *part, struct buffer *out)
{
	struct cores cores;

	survey_cores(part, &cores);
	if (cpuset_count(&cores.idle)) {
		buffer_printf(out, "%zu of %zu allocated cores stayed idle (",
			      cpuset_count(&cores.idle), cores.count);
		cpuset_format(&cores.idle, out);
		buffer_add_char(out, ')');
	} else if (cores.busy < UNDERUSED_SHARE * (double)cores.count) {
		buffer_printf(out, "the allocated cores were idle %.0f%% of the time",
			      100 * (1 - cores.busy / (double)cores.count));
	}
}

static void find_uneven_cores(const struct job_part *part, struct buffer *out)
{
	struct cores cores;

	survey_cores(part, &cores);
	if (is_uneven(&cores.working))
		buffer_printf(out,
			      "imbalance between cores: core %zu was %.0f%% busy, core %zu %.0f%%",
			      cores.working.most_at, 100 * cores.working.most,
			      cores.working.least_at, 100 * cores.working.least);
}

static void find_full_memory(const struct job_part *part, struct buffer *out)
{
	double peak = (double)job_part_value(part, JOB_MEMORY_PEAK).count;
	double limit = (double)job_part_value(part, JOB_MEMORY_LIMIT).count;

	if (limit > 0 && peak >= NEAR_LIMIT_SHARE * limit)
		buffer_printf(
			out, "memory, with its file cache, reached %.0f%% of the limit of %.0f MiB",
			100 * peak / limit, limit * 0x1p-20);
}

static void find_on_each_host(const struct job_total *job,
			      void (*find)(const struct job_part *part, struct buffer *out),
			      struct buffer *out)
{
	AUTO_BUFFER struct buffer finding = { 0 };
	size_t found = 0;

	for (size_t i = 0; i < job->count; i++) {
		buffer_clear(&finding);
		find(&job->parts[i], &finding);
		if (!finding.length || ++found > HOSTS_NAMED_MAX)
			continue;
		buffer_add(out, "On ");
		buffer_add_printable(out, job->parts[i].host->host);
		buffer_printf(out, ", %s.\n", buffer_string(&finding));
	}
	if (found > HOSTS_NAMED_MAX)
		buffer_printf(out, "Likewise on %zu more of its hosts.\n", found - HOSTS_NAMED_MAX);
}

static void find_uneven_hosts(const struct job_total *job, struct buffer *out)
{
	/* A host that was given fewer cores is meant to do less. */
	bool is_by_core = job_total_value(job, JOB_CPUS).state == STATE_OK;
	const char *unit = is_by_core ? "of its allocated cores" : "of a core";
	struct spread hosts = { 0 };

	for (size_t i = 0; i < job->count; i++) {
		const struct job_part *part = &job->parts[i];
		struct real busy = job_part_busy_cpus(part);
		uint64_t cores = is_by_core ? job_part_value(part, JOB_CPUS).count : 1;

		if (busy.state == STATE_OK && cores &&
		    part->row->rows[0].elapsed_ns >= SIGNIFICANT_NS)
			spread_add(&hosts, i, busy.number / (double)cores);
	}
	if (!is_uneven(&hosts))
		return;
	buffer_add(out, "Imbalance between hosts: ");
	buffer_add_printable(out, job->parts[hosts.most_at].host->host);
	buffer_printf(out, " used %.0f%% %s, ", 100 * hosts.most, unit);
	buffer_add_printable(out, job->parts[hosts.least_at].host->host);
	buffer_printf(out, " %.0f%%.\n", 100 * hosts.least);
}

void job_findings(const struct job_total *job, struct buffer *out)
{
	if (strcmp(job->id, JOB_OTHER) == 0)
		return;
	find_on_each_host(job, find_idle_cores, out);
	find_on_each_host(job, find_uneven_cores, out);
	find_uneven_hosts(job, out);
	find_on_each_host(job, find_full_memory, out);
}
