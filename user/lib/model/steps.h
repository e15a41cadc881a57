/*
 * The fine steps of one record. Each CPU has its own ticks, which divide each of its rows into
 * steps whose counts add up to the row's. Times are of the monotonic clock.
 */
#pragma once

#include "lib/model/record.h"

/* Of all rows' steps in a record, a value for each field. */
#define STEP_VALUES_MAX (1 << 22)

struct step_ticks {
	size_t first, count; /* among the times of struct steps */
	uint64_t lost; /* so many before the first were overwritten in the kernel's ring */
};

/* The steps of one row: one more than its ticks. Until it is placed, it has the record's times. */
struct series {
	const struct block *block;
	size_t row;
	uint64_t start_ns, end_ns;
	size_t first_tick, tick_count; /* among the times of struct steps */
	size_t first_sum; /* among its sums */
	bool is_placed; /* by steps_place(); otherwise all its steps are lost */
	bool lost_start; /* its first step stands for steps that were lost */
};

struct stepped_block {
	struct block block; /* shares its rows with the record's, which moves when that grows */
	size_t first_series;
};

/* All zero is valid. It keeps its memory from record to record. */
struct steps {
	const struct record *record;
	uint64_t start_ns; /* of the record */
	uint64_t step_ns;
	uint64_t due_ns; /* any time at which the ticks were due */
	struct step_ticks *cpus; /* by number */
	uint64_t *times_ns; /* whole microseconds */
	struct series *series; /* in the order of the record's rows */
	struct stepped_block *blocks; /* by their places in the record */
	uint64_t *sums;
	size_t cpu_count, time_count, series_count, sum_count;
	size_t cpu_capacity, time_capacity, series_capacity, block_capacity, sum_capacity;
};

/* Gives each row of a scope that has steps one step. Later blocks of the record get none. */
void steps_begin(struct steps *steps, const struct record *rec, uint64_t start_ns);
void steps_free(struct steps *steps);

/* A CPU's ticks are added together, by rising time, before any of its rows is placed. */
struct step_ticks *steps_begin_cpu(struct steps *steps, int cpu);
void steps_add_tick(struct steps *steps, struct step_ticks *cpu, uint64_t time_ns);

/* NULL if the block has no row for the CPU, or is of a scope without steps. */
struct series *steps_find(const struct steps *steps, size_t block, int cpu);

/*
 * Divides the row, which starts then, at its CPU's ticks, but for those within half a step of its
 * ends. The caller then fills in series_sums() for each of these ticks.
 */
void steps_place(struct steps *steps, struct series *series, uint64_t start_ns);

/* For each field, the count from the row's start up to this one of its ticks. */
static inline uint64_t *series_sums(const struct steps *steps, const struct series *series,
				    size_t tick)
{
	return steps->sums + series->first_sum + tick * series->block->schema->field_count;
}

/* When a step starts. After the last step comes the row's end. */
static inline uint64_t series_time_ns(const struct steps *steps, const struct series *series,
				      size_t step)
{
	if (step > series->tick_count)
		return series->end_ns;
	return step ? steps->times_ns[series->first_tick + step - 1] : series->start_ns;
}

/* A field's count up to that time. */
static inline uint64_t series_sum(const struct steps *steps, const struct series *series,
				  size_t step, size_t field)
{
	if (step > series->tick_count)
		return block_values(series->block, series->row)[field].count;
	return step ? series_sums(steps, series, step - 1)[field] : 0;
}

/* One step's values. They have the row's states, and are partial where steps were lost. */
void series_values(const struct steps *steps, const struct series *series, size_t step,
		   struct value *values);
