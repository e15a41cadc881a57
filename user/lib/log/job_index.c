#include "lib/log/job_index.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"
#include "lib/model/job.h"

/* A span with more jobs grows no further, which bounds the line and the writer's memory. */
#define JOINED_JOBS_MAX 1024

void job_index_start(struct job_index *index, const struct run *run)
{
	index->is_wanted = false;
	index->span_count = 0;
	for (size_t i = 0; i < run->schema_count; i++)
		index->is_wanted |= strcmp(run->schemas[i]->scope, JOB_SCOPE) == 0;
}

static void append(struct job_times_list *list, struct job_times job)
{
	*ARRAY_APPEND(list->items, list->count, list->capacity) = job;
}

static int compare_numbers(const void *left, const void *right)
{
	const struct job_times *a = left, *b = right;

	return (a->number > b->number) - (a->number < b->number);
}

static void widen(struct job_times *job, struct job_times other)
{
	job->first_ms = MIN(job->first_ms, other.first_ms);
	job->last_ms = MAX(job->last_ms, other.last_ms);
}

static void keep_each_once(struct job_times_list *list)
{
	size_t last = 0;

	if (!list->count)
		return;
	qsort(list->items, list->count, sizeof(*list->items), compare_numbers);
	for (size_t i = 1; i < list->count; i++) {
		if (list->items[i].number == list->items[last].number)
			widen(&list->items[last], list->items[i]);
		else
			list->items[++last] = list->items[i];
	}
	list->count = last + 1;
}

static void join_spans(struct job_index *index)
{
	const struct index_span *spans = index->spans;
	size_t kept = index->span_count;

	for (; kept > 1 && spans[kept - 1].record_count == index->next.record_count; kept--) {
		for (size_t i = spans[kept - 2].end_job; i < spans[kept - 1].end_job; i++)
			append(&index->next_jobs, index->jobs.items[i]);
		index->next.record_count *= 2;
	}
	index->kept_count = kept;
	keep_each_once(&index->next_jobs);
}

static void add_number(struct buffer *out, char before, uint64_t number)
{
	buffer_add_char(out, before);
	buffer_add_u64(out, number);
}

struct span job_index_line(struct job_index *index, const struct record *rec,
			   struct index_place place)
{
	struct buffer *line = &index->line;
	struct index_place back;

	buffer_clear(line);
	if (!index->is_wanted)
		return buffer_span(line);
	index->next = (struct index_span){ .last = place, .record_count = 1 };
	index->next_jobs.count = 0;
	for (const struct block *block = rec->blocks; block < rec->blocks + rec->block_count;
	     block++)
		if (block_is_of_job(block) && strcmp(block->name, JOB_OTHER) != 0)
			append(&index->next_jobs,
			       (struct job_times){ job_number_of(job_id_of(block->name)),
						   rec->start_ms, rec->end_ms });
	join_spans(index);
	back = index->kept_count ? index->spans[index->kept_count - 1].last : place;
	buffer_add(line, JOB_INDEX_START);
	buffer_add_u64(line, back.sequence);
	add_number(line, ' ', place.text_offset - back.text_offset);
	add_number(line, ' ', place.file_offset - back.file_offset);
	for (size_t i = 0; i < index->next_jobs.count; i++) {
		const struct job_times *job = &index->next_jobs.items[i];

		add_number(line, ' ', job->number);
		add_number(line, ',', (rec->end_ms - job->first_ms + 999) / 1000);
		add_number(line, ',', (rec->end_ms - job->last_ms) / 1000);
	}
	buffer_add_char(line, '\n');
	return buffer_span(line);
}

void job_index_commit(struct job_index *index)
{
	if (!index->is_wanted)
		return;
	if (!index->kept_count || index->next_jobs.count > JOINED_JOBS_MAX) {
		index->spans[0] = (struct index_span){ .last = index->next.last };
		index->span_count = 1;
		return;
	}
	index->jobs.count = index->spans[index->kept_count - 1].end_job;
	for (size_t i = 0; i < index->next_jobs.count; i++)
		append(&index->jobs, index->next_jobs.items[i]);
	index->next.end_job = index->jobs.count;
	index->spans[index->kept_count] = index->next;
	index->span_count = index->kept_count + 1;
}

void job_index_free(struct job_index *index)
{
	free(index->jobs.items);
	free(index->next_jobs.items);
	buffer_free(&index->line);
}

bool job_index_decode(struct span line, uint64_t end_ms, struct index_place *back,
		      struct job_times *job)
{
	line = span_after(line, strlen(JOB_INDEX_START));
	if (!span_take_u64(&line, &back->sequence) || !span_take_u64(&line, &back->text_offset) ||
	    !span_take_u64(&line, &back->file_offset))
		return false;
	for (struct span word; (word = span_take_word(&line)).length;) {
		uint64_t number, first_s, last_s;

		if (!span_to_u64(span_take_until(&word, ','), &number))
			return false;
		if (number != job->number)
			continue;
		if (!span_to_u64(span_take_until(&word, ','), &first_s) ||
		    !span_to_u64(span_take_until(&word, ','), &last_s) || last_s > first_s ||
		    first_s > end_ms / 1000)
			return false;
		widen(job, (struct job_times){ .first_ms = end_ms - first_s * 1000,
					       .last_ms = end_ms - last_s * 1000 });
	}
	return true;
}
