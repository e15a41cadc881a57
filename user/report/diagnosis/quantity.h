/* The fields that findings rest on, read as plain numbers. */
#pragma once

#include "lib/base/index.h"
#include "lib/model/block.h"

enum quantity {
	/* Of a job, as counts. */
	Q_CPU,
	Q_SYSTEM,
	Q_WAIT,
	Q_THROTTLED,
	Q_IO_WAIT,
	Q_FILE_READ,
	Q_FILE_WRITTEN,
	Q_READS,
	Q_WRITES,
	Q_MAJOR_FAULTS,
	Q_OOM_KILLS,
	/* Of a job, as levels. */
	Q_QUOTA,
	Q_THREADS,
	Q_BLOCKED_THREADS,
	Q_RSS,
	Q_SWAP,
	Q_MEMORY_PEAK,
	Q_MEMORY_LIMIT,
	Q_ALLOWED_CPUS,
	Q_START,
	Q_END,
	JOB_QUANTITIES,
	/* Of other blocks. */
	Q_ALLOCATED = JOB_QUANTITIES,
	Q_ALLOWED,
	Q_JOB_NUMBER,
	Q_LAST_CPU,
	Q_KILLED,
	Q_SAMPLES,
	Q_IDLE,
	Q_IDLE_FOR_IO,
	Q_STEAL,
	Q_SWAPPED_IN,
	Q_SWAPPED_OUT,
	Q_SWAP_TOTAL,
	/* Of devices. */
	Q_READ_TIME,
	Q_WRITE_TIME,
	Q_METADATA_TIME,
	Q_BUSY,
	Q_HELD,
	Q_GPU_MEMORY,
	Q_XMIT_BYTES,
	Q_XMIT_WAIT,
	Q_LINK_DOWNED,
	Q_LINK_RECOVERIES,
	Q_INTEGRITY_ERRORS,
	Q_BUFFER_OVERRUNS,
	Q_SYMBOL_ERRORS,
	Q_RCV_ERRORS,
	Q_XMIT_DISCARDS,
	QUANTITIES,
	FIRST_LEVEL = Q_QUOTA,
	FIRST_LINK_ERROR = Q_LINK_DOWNED,
};

extern const char *const quantity_names[QUANTITIES];

/* A block, and where its quantities are. All zero stands for a block that the record lacks. */
struct view {
	const struct block *block;
	const short *fields;
};

/* `schemas` keeps the places for each schema. Its items are freed with free(). */
struct view view_of(struct index *schemas, const struct block *block);

static inline bool view_has(struct view view, enum quantity quantity)
{
	return view.block && view.fields[quantity] >= 0;
}

/* In the field's unit. NAN stands for "not known" here and in all evidence. */
double view_at(struct view view, size_t row, enum quantity quantity);

static inline double view_get(struct view view, enum quantity quantity)
{
	return view_at(view, 0, quantity);
}

static inline bool is_known(double number)
{
	return !__builtin_isnan(number);
}

static inline double or_zero(double number)
{
	return is_known(number) ? number : 0;
}

/* A sum is unknown until a number is added to it. */
static inline void add_known(double *sum, double number)
{
	if (is_known(number))
		*sum = or_zero(*sum) + number;
}

/* 0 where the whole is 0 or unknown. */
static inline double share_of(double part, double whole)
{
	return whole > 0 ? or_zero(part) / whole : 0;
}
