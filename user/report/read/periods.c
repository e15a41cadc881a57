#include "report/read/periods.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/sorted.h"

struct period periods_extent(const struct periods *periods)
{
	return (struct period){ periods->items->start_ms,
				periods->items[periods->count - 1].end_ms };
}

uint64_t periods_length_ms(const struct periods *periods)
{
	return periods_cover_ms(periods, (struct period){ 0, UINT64_MAX });
}

static struct period common_part(struct period a, struct period b)
{
	return (struct period){ MAX(a.start_ms, b.start_ms), MIN(a.end_ms, b.end_ms) };
}

static int compare_to_end(const void *time_ms, const void *period)
{
	return *(const uint64_t *)time_ms >= ((const struct period *)period)->end_ms;
}

/* The position of the first that ends after this time. */
static size_t first_after(const struct periods *periods, uint64_t time_ms)
{
	return sorted_position(&time_ms, periods->items, periods->count, sizeof(struct period),
			       compare_to_end);
}

void periods_add(struct periods *periods, struct period added)
{
	size_t first, end;

	if (added.start_ms >= added.end_ms)
		return;
	first = end = added.start_ms ? first_after(periods, added.start_ms - 1) : 0;
	for (; end < periods->count && periods->items[end].start_ms <= added.end_ms; end++)
		added = (struct period){ MIN(added.start_ms, periods->items[end].start_ms),
					 MAX(added.end_ms, periods->items[end].end_ms) };
	if (end != first + 1) {
		periods->items = array_reserve(periods->items, &periods->capacity,
					       periods->count + 1, sizeof(added));
		memmove(periods->items + first + 1, periods->items + end,
			(periods->count - end) * sizeof(added));
		periods->count = periods->count + first + 1 - end;
	}
	periods->items[first] = added;
}

struct period periods_first_gap(const struct periods *periods, struct period period)
{
	size_t next = first_after(periods, period.start_ms);

	if (next < periods->count && periods->items[next].start_ms <= period.start_ms)
		period.start_ms = periods->items[next++].end_ms;
	if (next < periods->count)
		period.end_ms = MIN(period.end_ms, periods->items[next].start_ms);
	return period;
}

uint64_t periods_cover_ms(const struct periods *periods, struct period period)
{
	size_t first = first_after(periods, period.start_ms);
	uint64_t covered_ms = 0;

	for (size_t i = first; i < periods->count && periods->items[i].start_ms < period.end_ms;
	     i++) {
		struct period part = common_part(periods->items[i], period);

		covered_ms += part.end_ms - part.start_ms;
	}
	return covered_ms;
}

void periods_shift(struct periods *periods, uint64_t later_ms)
{
	for (size_t i = 0; i < periods->count; i++) {
		periods->items[i].start_ms += later_ms;
		periods->items[i].end_ms += later_ms;
	}
}

void periods_intersect(const struct periods *a, const struct periods *b, struct periods *common)
{
	for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
		periods_add(common, common_part(a->items[i], b->items[j]));
		if (a->items[i].end_ms < b->items[j].end_ms)
			i++;
		else
			j++;
	}
}

void periods_free(struct periods *periods)
{
	free(periods->items);
	*periods = (struct periods){ 0 };
}
