#include "lib/model/steps.h"

#include <stdlib.h>

#include "lib/base/alloc.h"

static bool has_steps(const struct block *block)
{
	return block->schema->traits->has_steps && block->schema->field_count &&
	       !block->schema->precomputed_count;
}

void steps_begin(struct steps *steps, const struct record *rec, uint64_t start_ns)
{
	steps->record = rec;
	steps->start_ns = start_ns;
	if (steps->cpu_count)
		memset(steps->cpus, 0, steps->cpu_count * sizeof(*steps->cpus));
	steps->cpu_count = steps->time_count = steps->series_count = steps->sum_count = 0;
	steps->blocks = array_reserve(steps->blocks, &steps->block_capacity, rec->block_count + 1,
				      sizeof(*steps->blocks));
	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *block = &steps->blocks[i].block;

		steps->blocks[i] = (struct stepped_block){ rec->blocks[i], steps->series_count };
		for (size_t row = 0; has_steps(block) && row < block->row_count; row++)
			*ARRAY_APPEND(steps->series, steps->series_count, steps->series_capacity) =
				(struct series){ .block = block,
						 .row = row,
						 .start_ns = start_ns,
						 .end_ns = start_ns + rec->elapsed_ns,
						 .lost_start = true };
	}
}

void steps_free(struct steps *steps)
{
	free(steps->cpus);
	free(steps->times_ns);
	free(steps->series);
	free(steps->blocks);
	free(steps->sums);
}

struct step_ticks *steps_begin_cpu(struct steps *steps, int cpu)
{
	if ((size_t)cpu >= steps->cpu_count)
		steps->cpu_count = (size_t)cpu + 1;
	steps->cpus = array_reserve(steps->cpus, &steps->cpu_capacity, steps->cpu_count,
				    sizeof(*steps->cpus));
	steps->cpus[cpu] = (struct step_ticks){ .first = steps->time_count };
	return &steps->cpus[cpu];
}

void steps_add_tick(struct steps *steps, struct step_ticks *cpu, uint64_t time_ns)
{
	*ARRAY_APPEND(steps->times_ns, steps->time_count, steps->time_capacity) = time_ns;
	cpu->count++;
}

struct series *steps_find(const struct steps *steps, size_t block, int cpu)
{
	const struct block *found = &steps->blocks[block].block;
	size_t row = block_find_row(found, cpu);

	if (!has_steps(found) || row == found->row_count)
		return NULL;
	return &steps->series[steps->blocks[block].first_series + row];
}

/* The index of the CPU's first tick that is not before this time. */
static size_t first_tick_from(const struct steps *steps, struct step_ticks cpu, uint64_t time_ns)
{
	size_t low = cpu.first, high = cpu.first + cpu.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (steps->times_ns[middle] < time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void steps_place(struct steps *steps, struct series *series, uint64_t start_ns)
{
	struct row row = series->block->rows[series->row];
	struct step_ticks cpu = { 0 };
	uint64_t half_ns = steps->step_ns / 2;

	if ((size_t)row.cpu < steps->cpu_count)
		cpu = steps->cpus[row.cpu];
	series->start_ns = start_ns;
	series->end_ns = start_ns + row.elapsed_ns;
	series->first_tick = first_tick_from(steps, cpu, start_ns + half_ns);
	series->tick_count = 0;
	if (row.elapsed_ns > steps->step_ns)
		series->tick_count =
			first_tick_from(steps, cpu, series->end_ns - half_ns) - series->first_tick;
	series->is_placed = true;
	series->lost_start = cpu.lost && series->first_tick == cpu.first;
	series->first_sum = steps->sum_count;
	steps->sum_count += series->tick_count * series->block->schema->field_count;
	steps->sums = array_reserve(steps->sums, &steps->sum_capacity, steps->sum_count + 1,
				    sizeof(*steps->sums));
}

void series_values(const struct steps *steps, const struct series *series, size_t step,
		   struct value *values)
{
	const struct value *whole = block_values(series->block, series->row);

	for (size_t i = 0; i < series->block->schema->field_count; i++) {
		values[i] = whole[i];
		if (!state_has_number(whole[i].state))
			continue;
		values[i].count =
			series_sum(steps, series, step + 1, i) - series_sum(steps, series, step, i);
		if (!step && series->lost_start)
			values[i].state = STATE_PARTIAL;
	}
}
