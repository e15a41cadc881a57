#include "sampler/sources/profile/rows.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_processes(const struct profile_row *a, const struct profile_row *b)
{
	int order = strcmp(a->job, b->job) ?: COMPARE(a->key.pid, b->key.pid);

	return order ?: strcmp(a->key.process, b->key.process);
}

static int compare_names(const void *left, const void *right)
{
	const struct profile_row *a = left, *b = right;
	int order = compare_processes(a, b) ?: COMPARE(a->key.place, b->key.place);

	return order ?: strcmp(a->key.file, b->key.file);
}

static int compare_busiest_first(const void *left, const void *right)
{
	const struct profile_row *a = left, *b = right;

	return COMPARE(b->process_samples, a->process_samples) ?: compare_names(a, b);
}

static size_t merge_equal_names(struct profile_row *rows, size_t count)
{
	size_t kept = 0;

	qsort(rows, count, sizeof(*rows), compare_names);
	for (size_t i = 0; i < count; i++) {
		if (kept && compare_names(&rows[kept - 1], &rows[i]) == 0)
			rows[kept - 1].samples += rows[i].samples;
		else
			rows[kept++] = rows[i];
	}
	return kept;
}

/* A row of several processes stands alone. */
static size_t end_of_process(const struct profile_row *rows, size_t count, size_t first)
{
	size_t end = first + 1;

	while (rows[first].key.pid && end < count && !compare_processes(&rows[first], &rows[end]))
		end++;
	return end;
}

/* Takes rows that are in the order of their names. */
static void sort_busiest_first(struct profile_row *rows, size_t count)
{
	for (size_t first = 0, end; first < count; first = end) {
		uint64_t sum = 0;

		end = end_of_process(rows, count, first);
		for (size_t i = first; i < end; i++)
			sum += rows[i].samples;
		for (size_t i = first; i < end; i++)
			rows[i].process_samples = sum;
	}
	qsort(rows, count, sizeof(*rows), compare_busiest_first);
}

/* A process is kept whole or not at all, so that the shares of its binaries are true. */
static void drop_processes(struct profile_row *rows, size_t count, struct profile_limits limits)
{
	for (size_t first = 0, end; first < count; first = end) {
		end = end_of_process(rows, count, first);
		if (rows[first].key.pid && rows[first].process_samples >= limits.least_samples &&
		    end - first <= limits.process_rows) {
			limits.process_rows -= end - first;
			continue;
		}
		for (size_t i = first; i < end; i++) {
			rows[i].key.pid = 0;
			rows[i].key.process[0] = '\0';
		}
	}
}

static void drop_binaries(struct profile_row *rows, size_t count)
{
	size_t shared = 0;

	for (size_t i = 0; i < count; i++)
		if (!rows[i].key.pid && ++shared > PROFILE_SHARED_ROWS_MAX)
			rows[i].key = (struct profile_key){ .place = IN_SEVERAL };
}

size_t profile_rows_fold(struct profile_row *rows, size_t count, struct profile_limits limits)
{
	count = merge_equal_names(rows, count);
	sort_busiest_first(rows, count);
	drop_processes(rows, count, limits);
	count = merge_equal_names(rows, count);
	if (count <= PROFILE_SHARED_ROWS_MAX)
		return count;
	sort_busiest_first(rows, count);
	drop_binaries(rows, count);
	return merge_equal_names(rows, count);
}
