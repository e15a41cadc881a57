#include "lib/model/step_walk.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

#define WALKED_VALUES_MAX (4 * (size_t)STEP_VALUES_MAX)

/* False for a row that began late or ended early, or has no steps. */
static bool covers_interval(const struct series *series)
{
	const struct value *values = block_values(series->block, series->row);

	for (size_t i = 0; i < series->block->schema->field_count; i++)
		if (values[i].state == STATE_PARTIAL)
			return false;
	return series->is_placed;
}

void step_walk_start(struct step_walk *walk, const struct steps *steps, uint64_t step_ns)
{
	uint64_t end_ns = steps->start_ns + steps->record->elapsed_ns, half_ns = step_ns / 2;
	/* Reports give times in milliseconds, and there too a step must have a length. */
	uint64_t margin_ns = MAX(half_ns, NS_PER_MS);
	size_t values = 1;

	walk->steps = steps;
	walk->step_ns = step_ns;
	walk->end_ns = steps->start_ns;
	walk->is_first = walk->is_last = false;
	walk->earliest_ns = steps->start_ns + margin_ns;
	walk->latest_ns = end_ns - MIN(end_ns, margin_ns);
	walk->cursors = array_reserve(walk->cursors, &walk->cursor_capacity,
				      steps->series_count + 1, sizeof(size_t));
	for (size_t i = 0; i < steps->series_count; i++) {
		const struct series *series = &steps->series[i];

		walk->cursors[i] = 0;
		values += series->block->schema->field_count + 1;
		/* A step that some CPUs lack would have a false sum. */
		if (covers_interval(series) && series->end_ns > half_ns) {
			walk->earliest_ns = MAX(walk->earliest_ns, series->start_ns + half_ns);
			walk->latest_ns = MIN(walk->latest_ns, series->end_ns - half_ns);
		}
	}
	walk->left = WALKED_VALUES_MAX / values + 1;
}

/* The first time from this one on at which a step may end. */
static uint64_t due_from(const struct step_walk *walk, uint64_t time_ns)
{
	uint64_t step_ns = walk->step_ns;

	return time_ns + (walk->steps->due_ns % step_ns + step_ns - time_ns % step_ns) % step_ns;
}

/* Beyond `latest_ns` if there are no more ticks. */
static uint64_t find_end(const struct step_walk *walk)
{
	const struct steps *steps = walk->steps;
	uint64_t due_ns = due_from(walk, MAX(walk->start_ns + 1, walk->earliest_ns));
	uint64_t half_ns = walk->step_ns / 2, first_ns = UINT64_MAX;

	for (size_t i = 0; i < steps->series_count && first_ns > due_ns + half_ns; i++) {
		const struct series *series = &steps->series[i];
		size_t step = walk->cursors[i] + 1;

		while (step <= series->tick_count &&
		       series_time_ns(steps, series, step) + half_ns <= due_ns)
			step++;
		if (step <= series->tick_count)
			first_ns = MIN(first_ns, series_time_ns(steps, series, step));
	}
	return first_ns == UINT64_MAX ? first_ns : due_from(walk, MAX(due_ns, first_ns - half_ns));
}

void step_walk_span(const struct step_walk *walk, const struct series *series, uint64_t *start_ns,
		    uint64_t *end_ns)
{
	*start_ns = walk->is_first ? 0 : walk->start_ns;
	*end_ns = walk->is_last ? UINT64_MAX : walk->end_ns;
	*start_ns = MIN(MAX(*start_ns, series->start_ns), series->end_ns);
	*end_ns = MIN(MAX(*end_ns, series->start_ns), series->end_ns);
}

/* A time within one of a row's steps. */
struct cut {
	size_t step;
	double share; /* of that step, before the time */
	bool is_rough; /* the step is long, and neither of its ends is near */
};

static struct cut find_cut(const struct step_walk *walk, const struct series *series, size_t step,
			   uint64_t time_ns)
{
	uint64_t from_ns, to_ns;

	while (step < series->tick_count &&
	       series_time_ns(walk->steps, series, step + 1) <= time_ns)
		step++;
	from_ns = series_time_ns(walk->steps, series, step);
	to_ns = series_time_ns(walk->steps, series, step + 1);
	return (struct cut){
		step,
		to_ns > from_ns ? (double)(time_ns - from_ns) / (double)(to_ns - from_ns) : 0,
		to_ns - from_ns > walk->step_ns * 3 / 2 &&
			MIN(time_ns - from_ns, to_ns - time_ns) > walk->step_ns / 4,
	};
}

static uint64_t sum_at(const struct steps *steps, const struct series *series, struct cut cut,
		       size_t field, enum state *state)
{
	uint64_t before = series_sum(steps, series, cut.step, field);
	uint64_t count = series_sum(steps, series, cut.step + 1, field) - before;
	double part = (double)count * cut.share + 0.5;

	if (count && cut.is_rough)
		*state = state_worse(*state, STATE_SCALED);
	return before + (cut.share < 1 && part < (double)count ? (uint64_t)part : count);
}

/* False if the row has no part in the present step. */
static bool add_row(struct step_walk *walk, size_t index, struct block *block)
{
	const struct series *series = &walk->steps->series[index];
	const struct value *whole = block_values(series->block, series->row);
	struct row row = series->block->rows[series->row];
	uint64_t start_ns, end_ns;
	struct value *values;
	struct cut from, to;
	bool has_part;

	step_walk_span(walk, series, &start_ns, &end_ns);
	has_part = start_ns < end_ns || (walk->is_last && series->start_ns == series->end_ns);
	from = find_cut(walk, series, walk->cursors[index], start_ns);
	to = find_cut(walk, series, from.step, end_ns);
	if (end_ns == series->end_ns)
		to.share = 1;
	walk->cursors[index] = to.step;
	values = block_add_row(block, row.cpu, row.elapsed_ns ? end_ns - start_ns : 0);
	for (size_t i = 0; i < block->schema->field_count; i++) {
		enum state state = whole[i].state;

		if (!state_has_number(state)) {
			values[i].state = state;
		} else if (has_part) {
			values[i].count = sum_at(walk->steps, series, to, i, &state);
			values[i].count -= sum_at(walk->steps, series, from, i, &state);
			values[i].state = series->lost_start && !from.step ? STATE_PARTIAL : state;
		}
	}
	return has_part;
}

bool step_walk_next(struct step_walk *walk)
{
	const struct steps *steps = walk->steps;

	if (walk->is_last)
		return false;
	walk->start_ns = walk->end_ns;
	walk->is_first = walk->start_ns == steps->start_ns;
	walk->end_ns = find_end(walk);
	walk->is_last = walk->end_ns > walk->latest_ns || !--walk->left;
	if (walk->is_last)
		walk->end_ns = steps->start_ns + steps->record->elapsed_ns;
	record_clear(&walk->step);
	walk->step.elapsed_ns = walk->end_ns - walk->start_ns;
	for (size_t i = 0; i < steps->series_count;) {
		const struct block *whole = steps->series[i].block;
		struct block *block = record_add_block(&walk->step, whole->schema, whole->name);
		bool has_part = false;

		block->lower = whole->lower;
		while (block->row_count < whole->row_count)
			has_part |= add_row(walk, i++, block);
		walk->step.block_count -= !has_part;
	}
	return true;
}

void step_walk_free(struct step_walk *walk)
{
	record_free(&walk->step);
	free(walk->cursors);
}
