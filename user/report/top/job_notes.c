#include "report/top/job_notes.h"

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "report/diagnosis/diagnosis.h"

static bool has_jobs(const struct record *rec)
{
	for (size_t i = 0; i < rec->block_count; i++)
		if (block_is_of_job(&rec->blocks[i]))
			return true;
	return false;
}

static void add_note(struct index *notes, const struct job_case *job, double seconds)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct index_entry *entry;
	struct verdict verdicts[CHECKS];

	checks_run(job, verdicts);
	if (verdicts[0].state == VERDICT_FOUND) {
		entry = index_entry(notes, span_of(job->total->id));
		verdicts_summarise(verdicts, &text);
		entry->item = entry->item ?:
					    xasprintf("in %.0f s: %s", seconds, buffer_string(&text));
	}
	verdicts_free(verdicts);
}

void job_notes_find(const struct history *history, struct index *notes)
{
	struct job_evidence evidence = { 0 };
	struct diagnoses diagnoses;
	double seconds = 0;

	if (!has_jobs(&history_before(history, 0)->record))
		return;
	for (size_t back = JOB_NOTE_RECORDS; back--;) {
		const struct frame *frame = history_before(history, back);

		if (!frame)
			continue;
		job_evidence_add(&evidence, &frame->sample);
		seconds += (double)frame->record.elapsed_ns / 1e9;
	}
	diagnoses = job_diagnoses(&evidence);
	for (size_t i = 0; i < diagnoses.count; i++)
		add_note(notes, &diagnoses.jobs[i], seconds);
	diagnoses_free(&diagnoses);
	job_evidence_free(&evidence);
}
