#include "report/formats/html/timeline.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"

static void merge_cell(struct cell *into, struct cell cell)
{
	enum state doubt = state_worse(into->doubt, cell.doubt);

	if (!into->weight_ms) {
		*into = cell;
	} else if (cell.weight_ms) {
		into->low = fminf(into->low, cell.low);
		into->high = fmaxf(into->high, cell.high);
		into->weight_ms += cell.weight_ms;
		into->mean += (cell.mean - into->mean) * (cell.weight_ms / into->weight_ms);
	}
	into->doubt = doubt;
}

/* Exactly: doubling would waste up to half of a page's memory. */
static void widen(struct slot *slot, size_t count)
{
	if (count <= slot->cell_count)
		return;
	slot->cells = xreallocarray(slot->cells, count, sizeof(struct cell));
	memset(slot->cells + slot->cell_count, 0, (count - slot->cell_count) * sizeof(struct cell));
	slot->cell_count = count;
}

static uint64_t gap_ms(const struct slot *earlier, const struct slot *later)
{
	return later->start_ms > earlier->end_ms ? later->start_ms - earlier->end_ms : 0;
}

/* Moves `later` into `slot` if they belong together. */
static bool absorb(const struct timeline *line, struct slot *slot, struct slot *later)
{
	if (!line->stride_ms || later->start_ms < slot->start_ms ||
	    slot->start_ms / line->stride_ms != later->start_ms / line->stride_ms ||
	    gap_ms(slot, later) > line->bridged_ms)
		return false;
	slot->spans_gap |= later->spans_gap || gap_ms(slot, later);
	if (later->end_ms > slot->end_ms)
		slot->end_ms = later->end_ms;
	widen(slot, later->cell_count);
	for (size_t i = 0; i < later->cell_count; i++)
		merge_cell(&slot->cells[i], later->cells[i]);
	free(later->cells);
	return true;
}

static void merge_neighbours(struct timeline *line)
{
	size_t last = 0;

	for (size_t i = 1; i < line->count; i++)
		if (!absorb(line, &line->slots[last], &line->slots[i]))
			line->slots[++last] = line->slots[i];
	line->count = last + 1;
}

static size_t count_open_gaps(const struct timeline *line)
{
	size_t count = 0;

	for (size_t i = 1; i < line->count; i++)
		count += gap_ms(&line->slots[i - 1], &line->slots[i]) > line->bridged_ms;
	return count;
}

static int compare_starts(const void *left, const void *right)
{
	const struct slot *a = left, *b = right;

	return (a->start_ms > b->start_ms) - (a->start_ms < b->start_ms);
}

void timeline_settle(struct timeline *line, size_t slot_limit)
{
	if (!line->count)
		return;
	qsort(line->slots, line->count, sizeof(struct slot), compare_starts);
	merge_neighbours(line);
	while (line->count > slot_limit) {
		const struct slot *typical = &line->slots[line->count / 2];

		line->stride_ms = 2 * (line->stride_ms ?: typical->end_ms - typical->start_ms);
		/* Each gap costs a slot, so where there are very many the shortest go. */
		while (count_open_gaps(line) > slot_limit / 2)
			line->bridged_ms = 2 * line->bridged_ms + 1;
		merge_neighbours(line);
	}
}

void timeline_start(struct timeline *line, uint64_t start_ms, uint64_t end_ms, size_t slot_limit)
{
	struct slot slot = { .start_ms = start_ms, .end_ms = end_ms };

	line->interval_ms = end_ms - start_ms;
	/* The slack keeps intervals that come out of order from costing a sort each. */
	if (line->count > slot_limit + slot_limit / 4)
		timeline_settle(line, slot_limit);
	if (line->count && absorb(line, &line->slots[line->count - 1], &slot))
		return;
	*ARRAY_APPEND(line->slots, line->count, line->capacity) = slot;
}

void timeline_set(struct timeline *line, size_t track, struct real value)
{
	struct slot *slot = &line->slots[line->count - 1];
	struct cell cell = { .doubt = STATE_PARTIAL };
	float number = (float)value.number;

	if (value.state == STATE_ELSEWHERE)
		return;
	if (state_has_number(value.state) && isfinite(2 * number))
		cell = (struct cell){ number, number, number, (float)line->interval_ms,
				      value.state };
	if (track >= line->track_count) {
		line->track_count = track + 1;
		line->columns = array_reserve(line->columns, &line->column_capacity, track + 1,
					      sizeof(*line->columns));
	}
	if (!line->columns[track])
		line->columns[track] = (uint32_t)++line->column_count;
	widen(slot, line->column_count);
	merge_cell(&slot->cells[line->columns[track] - 1], cell);
}

static const struct cell *numbered_cell(const struct timeline *line, size_t position, size_t track)
{
	const struct slot *slot = &line->slots[position];
	size_t column = (size_t)line->columns[track] - 1;

	return column < slot->cell_count && slot->cells[column].weight_ms ? &slot->cells[column] :
									    NULL;
}

/* `member` is the offset of a number in struct cell. */
static void add_numbers(const struct timeline *line, size_t track, size_t member, int digits,
			struct json *json, const char *key)
{
	json_open(json, key, '[');
	for (size_t i = 0; i < line->count; i++) {
		const char *cell = (const char *)numbered_cell(line, i, track);

		if (cell)
			buffer_printf(json_value(json, NULL), "%.*g", digits,
				      *(const float *)(cell + member));
		else
			json_text(json, NULL, NULL);
	}
	json_close(json, ']');
}

/* A character a slot, with the marks of the text report. Left out if all is well. */
static void add_marks(const struct timeline *line, size_t track, struct json *json)
{
	AUTO_BUFFER struct buffer marks = { 0 };
	bool is_needed = false;

	for (size_t i = 0; i < line->count; i++) {
		const struct cell *cell = numbered_cell(line, i, track);
		enum state doubt = STATE_OK;

		if (cell)
			doubt = line->slots[i].spans_gap ? STATE_PARTIAL : cell->doubt;
		buffer_add_char(&marks, " ~*"[doubt]);
		is_needed |= doubt != STATE_OK;
	}
	if (is_needed)
		json_text(json, "marks", buffer_string(&marks));
}

static void add_track(const struct timeline *line, size_t track, int digits, struct json *json)
{
	size_t first = 0;

	while (first < line->count && !numbered_cell(line, first, track))
		first++;
	if (first == line->count) {
		json_text(json, NULL, NULL);
		return;
	}
	json_open(json, NULL, '{');
	add_numbers(line, track, offsetof(struct cell, mean), digits, json, "mean");
	if (line->stride_ms) {
		add_numbers(line, track, offsetof(struct cell, low), digits, json, "low");
		add_numbers(line, track, offsetof(struct cell, high), digits, json, "high");
	}
	add_marks(line, track, json);
	json_close(json, '}');
}

void timeline_format(const struct timeline *line, int digits, struct json *json, const char *key)
{
	json_open(json, key, '{');
	json_u64(json, "stride", line->stride_ms);
	json_open(json, "slots", '[');
	for (size_t i = 0; i < line->count; i++) {
		json_open(json, NULL, '[');
		json_u64(json, NULL, line->slots[i].start_ms);
		json_u64(json, NULL, line->slots[i].end_ms);
		json_close(json, ']');
	}
	json_close(json, ']');
	json_open(json, "tracks", '[');
	for (size_t track = 0; track < line->track_count; track++)
		add_track(line, track, digits, json);
	json_close(json, ']');
	json_close(json, '}');
}

void timeline_free(struct timeline *line)
{
	for (size_t i = 0; i < line->count; i++)
		free(line->slots[i].cells);
	free(line->slots);
	free(line->columns);
	*line = (struct timeline){ 0 };
}
