#include "report/diagnosis/diagnosis.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"

struct host_evidence {
	const char *name;
	struct job_attempts attempts;
	uint64_t record_count;
	struct index jobs; /* of struct evidence, by attempt */
};

static bool is_wanted(const struct job_evidence *all, const struct block *row)
{
	return !all->only_job || span_equals(job_id_of(row->name), job_id_of(all->only_job));
}

/* The record before the selection, which leaves a job's neighbours out, cut to the sample's time.
 */
static const struct record *whole_record(struct job_evidence *all, const struct sample *sample)
{
	const struct record *whole = sample->unselected ?: sample->record;

	if (sample->record->elapsed_ns >= whole->elapsed_ns)
		return whole;
	record_take_share(&all->part, whole, sample->record->elapsed_ns, whole->elapsed_ns);
	all->part.start_ms = sample->record->start_ms;
	all->part.end_ms = sample->record->end_ms;
	return &all->part;
}

static void add_job(struct job_evidence *all, const struct sample *sample,
		    struct host_evidence *host, const struct job_interval *job)
{
	const struct block *row = job->row.block;
	const struct block *named =
		job_attempts_name(&host->attempts, sample, host->record_count, row);
	struct index_entry *entry = index_entry(&host->jobs, span_of(named->name));
	struct evidence *evidence = entry->item = entry->item ?: evidence_new(host->name);
	bool has_time = time_split_make(&all->split, &all->node, job, &evidence->carry);

	evidence->run = sample->run;
	evidence_add(evidence, &all->node, job, has_time ? &all->split : NULL);
	if (has_time && all->observe)
		all->observe(all->context, evidence, &all->node, job, &all->split);
	if (!all->only_job && is_known(view_get(job->row, Q_END)))
		evidence_close(evidence);
	block_add_later(record_add_block(&all->job_rows, row->schema, row->name), row);
}

void job_evidence_add(struct job_evidence *all, const struct sample *sample)
{
	struct sample of_jobs = *sample;
	const struct record *rec;
	struct host_evidence *host;

	if (sample->since_boot || sample->group_size)
		return;
	rec = whole_record(all, sample);
	host = index_item(&all->hosts, span_of(sample->host), sizeof(*host));
	host->name = index_entry(&all->hosts, span_of(sample->host))->key.data;
	host->record_count++;
	node_interval_open(&all->node, sample->run, rec);
	record_clear(&all->job_rows);
	all->job_rows.start_ms = rec->start_ms;
	all->job_rows.end_ms = rec->end_ms;
	all->job_rows.elapsed_ns = rec->elapsed_ns;
	for (size_t i = 0; i < all->node.job_count; i++)
		if (is_wanted(all, all->node.jobs[i].row.block))
			add_job(all, sample, host, &all->node.jobs[i]);
	of_jobs.record = &all->job_rows;
	totals_add(&all->totals, &of_jobs);
}

static void free_host(void *item)
{
	struct host_evidence *host = item;

	job_attempts_free(&host->attempts);
	index_free(&host->jobs, evidence_free);
	free(host);
}

void job_evidence_free(struct job_evidence *all)
{
	totals_free(&all->totals);
	index_free(&all->hosts, free_host);
	node_interval_free(&all->node);
	free(all->split.cores);
	record_free(&all->part);
	record_free(&all->job_rows);
}

static void open_case(struct job_case *job, const struct job_evidence *all,
		      const struct job_total *total)
{
	AUTO_BUFFER struct buffer summary = { 0 };
	struct verdict verdicts[CHECKS];

	*job = (struct job_case){ .total = total,
				  .hosts = xcalloc(total->count, sizeof(struct evidence *)) };
	for (size_t i = 0; i < total->count; i++) {
		const struct job_part *part = &total->parts[i];
		const struct host_evidence *host =
			index_find(&all->hosts, span_of(part->host->host));
		struct evidence *evidence = index_find(&host->jobs, span_of(part->row->name));
		bool is_new = evidence;

		/* A host has two parts if its sampler was started again with other groups. */
		for (size_t h = job->count;
		     is_new && h && job->hosts[h - 1]->host == evidence->host; h--)
			is_new = job->hosts[h - 1] != evidence;
		if (!is_new)
			continue;
		evidence_settle(evidence);
		job->hosts[job->count++] = evidence;
	}
	job_case_sum(job);
	checks_run(job, verdicts);
	for (size_t i = 0; i < CHECKS && verdicts[i].state == VERDICT_FOUND; i++)
		job->sickness += verdicts[i].weight;
	verdicts_summarise(verdicts, &summary);
	job->summary = xstrdup(buffer_string(&summary));
	verdicts_free(verdicts);
}

static int compare_cases(const void *left, const void *right)
{
	const struct job_case *a = left, *b = right;

	if (a->sickness != b->sickness)
		return a->sickness > b->sickness ? -1 : 1;
	return strverscmp(a->total->id, b->total->id);
}

struct diagnoses job_diagnoses(struct job_evidence *all)
{
	struct diagnoses diagnoses = { 0 };

	totals_settle(&all->totals);
	job_totals_gather(&diagnoses.totals, &all->totals);
	diagnoses.count = diagnoses.totals.count;
	diagnoses.jobs = xcalloc(diagnoses.count + 1, sizeof(struct job_case));
	for (size_t i = 0; i < diagnoses.count; i++)
		open_case(&diagnoses.jobs[i], all, diagnoses.totals.entries[i]->item);
	qsort(diagnoses.jobs, diagnoses.count, sizeof(struct job_case), compare_cases);
	return diagnoses;
}

void diagnoses_free(struct diagnoses *diagnoses)
{
	for (size_t i = 0; i < diagnoses->count; i++) {
		free(diagnoses->jobs[i].hosts);
		free(diagnoses->jobs[i].summary);
	}
	free(diagnoses->jobs);
	job_totals_free(&diagnoses->totals);
}

const struct job_case *diagnoses_find(const struct diagnoses *diagnoses, const char *id)
{
	for (size_t i = 0; i < diagnoses->count; i++)
		if (strcmp(diagnoses->jobs[i].total->id, id) == 0)
			return &diagnoses->jobs[i];
	return NULL;
}
