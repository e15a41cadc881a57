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

void job_notes_find(const struct history *history, struct index *notes)
{
	const struct record *shown = &history_before(history, 0)->record;
	struct job_evidence evidence = { 0 };
	struct diagnoses diagnoses;
	double seconds = 0;

	if (!has_jobs(shown))
		return;
	for (size_t back = JOB_NOTE_RECORDS; back--;) {
		const struct frame *frame = history_before(history, back);

		if (!frame)
			continue;
		job_evidence_add(&evidence, &frame->sample);
		seconds += (double)frame->record.elapsed_ns / 1e9;
	}
	diagnoses = job_diagnoses(&evidence);
	for (size_t i = 0; i < diagnoses.count; i++) {
		const struct job_case *job = &diagnoses.jobs[i];
		struct index_entry *entry = index_entry(notes, job_id_of(job->total->id));

		/* An earlier attempt's findings are not those of the one that is shown. */
		if (job->sickness > 0 && job->to_ms >= shown->start_ms && !entry->item)
			entry->item = xasprintf("in %.0f s: %s", seconds, job->summary);
	}
	diagnoses_free(&diagnoses);
	job_evidence_free(&evidence);
}
