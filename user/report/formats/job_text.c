#include "report/formats/job_text.h"

#include "lib/base/alloc.h"
#include "lib/base/cpuset.h"
#include "lib/model/job.h"
#include "report/formats/diagnosis_text.h"
#include "report/formats/summary.h"
#include "report/read/moment.h"
#include "report/read/rows.h"

/* With more hosts, events and metrics have no column for each. */
#define HOST_COLUMNS_MAX 6

static const struct {
	const char *title, *field;
	double factor;
} amounts[] = {
	{ "CPU time [s]", JOB_CPU_TIME, 1e-9 },
	{ "Peak memory [MiB]", JOB_MEMORY_PEAK, 0x1p-20 },
	{ "Read [MB]", JOB_READ, 1e-6 },
	{ "Written [MB]", JOB_WRITTEN, 1e-6 },
};

static void add_time(struct box *box, struct value time_ms)
{
	if (state_has_number(time_ms.state))
		buffer_add_time(&box->text, time_ms.count);
	box_add_text(box, state_has_number(time_ms.state) ? "" : "-");
}

static void start_overview(struct box *box, const char *first, const char *second)
{
	const char *const titles[] = { first, second, "Owner", "Start", "End", "Busy cores" };

	box_start(box, ARRAY_SIZE(titles) + ARRAY_SIZE(amounts));
	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		box_add_text(box, titles[i]);
	for (size_t i = 0; i < ARRAY_SIZE(amounts); i++)
		box_add_text(box, amounts[i].title);
}

/* The cells after the first two. */
static void add_overview(struct box *box, const struct job_total *job)
{
	buffer_add_owner(&box->text, job_total_value(job, JOB_OWNER));
	box_end_text(box);
	add_time(box, job_total_value(job, JOB_START));
	add_time(box, job_total_value(job, JOB_END));
	summary_add_figure(box, job_busy_cpus(job));
	for (size_t i = 0; i < ARRAY_SIZE(amounts); i++) {
		struct value value = job_total_value(job, amounts[i].field);

		summary_add_figure(box, (struct real){ (double)value.count * amounts[i].factor,
						       value.state });
	}
}

static size_t host_count(const struct job_total *job)
{
	size_t count = 0;

	/* A host has two parts if its sampler was started again with other groups. */
	for (size_t i = 0; i < job->count; i++)
		count += !i || job->parts[i].host != job->parts[i - 1].host;
	return count;
}

void job_text_list(const struct totals *totals, struct buffer *out)
{
	struct box box = { 0 };
	struct index jobs = { 0 };

	job_totals_gather(&jobs, totals);
	if (jobs.count) {
		buffer_add(out, "Jobs; --job ID shows one\n");
		start_overview(&box, "Job", "Hosts");
		for (size_t i = 0; i < jobs.count; i++) {
			const struct job_total *job = jobs.entries[i]->item;

			box_add_text(&box, job->id);
			box_add_count(&box, value_ok(host_count(job)));
			add_overview(&box, job);
		}
		summary_draw(&box, out);
	}
	job_totals_free(&jobs);
}

/* The CPUs that the job was given on that host. */
static void find_allocated(const struct job_part *part, struct cpuset *cpus)
{
	int field = part->cpus ? schema_find_field(part->cpus->schema, JOB_CPU_ALLOCATED) : -1;

	*cpus = (struct cpuset){ 0 };
	for (size_t row = 0; field >= 0 && row < part->cpus->row_count; row++)
		if (part->cpus->rows[row].cpu != WHOLE_NODE &&
		    block_values(part->cpus, row)[field].count)
			cpuset_add(cpus, part->cpus->rows[row].cpu);
}

static void add_hosts_table(const struct job_total *job, struct buffer *out)
{
	struct box box = { 0 };
	struct cpuset cpus;

	start_overview(&box, "Host", "Cores");
	for (size_t i = 0; i < job->count; i++) {
		box_add_text(&box, job->parts[i].host->host);
		find_allocated(&job->parts[i], &cpus);
		cpuset_format(&cpus, &box.text);
		box_add_text(&box, cpuset_count(&cpus) ? "" : "-");
		add_overview(&box, &(struct job_total){ .parts = &job->parts[i], .count = 1 });
	}
	if (job->count > 1) {
		box_add_text(&box, "all");
		box_add_text(&box, "");
		add_overview(&box, job);
	}
	summary_draw(&box, out);
}

/* The parts that have one schema, as the rows of a block. A row's CPU is the part's position. */
struct alike {
	const struct job_total *job;
	struct block block;
	struct run run;
};

static void add_cell(struct box *box, const struct alike *alike, int position, bool is_event,
		     size_t index)
{
	struct rows row;

	rows_of_cpu(&row,
		    position == WHOLE_NODE ? &alike->run : alike->job->parts[position].host->run,
		    &alike->block, position);
	if (is_event)
		box_add_field(box, &alike->block.schema->fields[index], row.values[index]);
	else
		box_add_real(box, row.metrics[index]);
}

static void add_counts_table(const struct alike *alike, bool for_events, struct buffer *out)
{
	const struct block *block = &alike->block;
	const struct schema *schema = block->schema;
	size_t hosts = block->row_count > HOST_COLUMNS_MAX ? 0 : block->row_count;
	bool has_sum = block->row_count > 1;
	struct box box = { 0 };

	box_start(&box, 1 + hosts + has_sum);
	box_add_text(&box, for_events ? "Event" : "Metric");
	for (size_t row = 0; row < hosts; row++)
		box_add_text(&box, alike->job->parts[block->rows[row].cpu].host->host);
	if (has_sum)
		box_add_text(&box, "all");
	for (size_t i = 0; i < (for_events ? schema->field_count : schema->metric_count); i++) {
		if (for_events && !schema->fields[i].counter)
			continue;
		box_add_text(&box, for_events ? schema->fields[i].name : schema->metrics[i].name);
		for (size_t row = 0; row < hosts; row++)
			add_cell(&box, alike, block->rows[row].cpu, for_events, i);
		if (has_sum)
			add_cell(&box, alike, WHOLE_NODE, for_events, i);
	}
	if (box.row_count > 1)
		box_draw(&box, out);
	if (box.states & 1U << STATE_SCALED)
		buffer_add(out, "Some counts above were multiplexed, and are estimates.\n\n");
	if (box.states & 1U << STATE_PARTIAL)
		buffer_add(out, "Some counts above cover only part of the job.\n\n");
	box_free(&box);
}

static void add_counts_tables(const struct job_total *job, struct buffer *out)
{
	struct index schemas = { 0 };

	for (size_t first = 0; first < job->count; first++) {
		const struct schema *schema = job->parts[first].row->schema;
		struct index_entry *seen = index_entry(&schemas, ADDRESS_KEY(schema));
		struct alike alike = { .job = job, .run = *job->parts[first].host->run };

		if (seen->item)
			continue;
		seen->item = seen;
		block_reset(&alike.block, schema, "");
		for (size_t i = first; i < job->count; i++) {
			const struct block *row = job->parts[i].row;

			if (row->schema != schema)
				continue;
			block_sum_rows(row, block_add_row(&alike.block, (int)i,
							  row->rows[0].elapsed_ns));
			keep_what_is_common(&alike.run, job->parts[i].host->run);
		}
		add_counts_table(&alike, true, out);
		add_counts_table(&alike, false, out);
		block_free(&alike.block);
	}
	index_free(&schemas, NULL);
}

static void add_job(const struct job_total *job, const struct job_case *diagnosed,
		    struct buffer *out)
{
	buffer_add(out, "Job ");
	buffer_add_printable(out, job->id);
	buffer_add(out, job->parts[0].host->run->user_only ? ", events of user mode only\n" : "\n");
	add_hosts_table(job, out);
	add_counts_tables(job, out);
	if (!diagnosed)
		return;
	diagnosis_text(diagnosed, 0, out);
	buffer_add_char(out, '\n');
}

bool job_text_tables(const struct totals *totals, struct job_evidence *evidence, struct buffer *out)
{
	struct diagnoses diagnoses = job_diagnoses(evidence);
	struct index jobs = { 0 };
	bool has_jobs;

	job_totals_gather(&jobs, totals);
	for (size_t i = 0; i < jobs.count; i++)
		add_job(jobs.entries[i]->item,
			diagnoses_find(&diagnoses, jobs.entries[i]->key.data), out);
	has_jobs = jobs.count;
	job_totals_free(&jobs);
	diagnoses_free(&diagnoses);
	return has_jobs;
}
