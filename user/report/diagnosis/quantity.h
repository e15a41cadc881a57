/* The fields that findings rest on, read as plain numbers. */
#pragma once

#include "lib/base/index.h"
#include "lib/model/block.h"

/* Each with the name of its field. */
#define QUANTITY_LIST(X)                                     \
	/* Of a job, as counts. */                           \
	X(Q_CPU, JOB_CPU_TIME)                               \
	X(Q_SYSTEM, TASK_SYSTEM_TIME)                        \
	X(Q_WAIT, TASK_WAIT)                                 \
	X(Q_THROTTLED, JOB_THROTTLED)                        \
	X(Q_IO_WAIT, TASK_IO_WAIT)                           \
	X(Q_FILE_READ, JOB_FILE_READ)                        \
	X(Q_FILE_WRITTEN, JOB_FILE_WRITTEN)                  \
	X(Q_READS, TASK_READS)                               \
	X(Q_WRITES, TASK_WRITES)                             \
	X(Q_MAJOR_FAULTS, TASK_MAJOR_FAULTS)                 \
	X(Q_OOM_KILLS, TASK_OOM_KILLS)                       \
	/* Of a job, as levels. */                           \
	X(Q_QUOTA, JOB_CPU_QUOTA)                            \
	X(Q_BLOCKED_THREADS, TASK_BLOCKED_THREADS)           \
	X(Q_RSS, TASK_RSS)                                   \
	X(Q_SWAP, TASK_SWAP)                                 \
	X(Q_MEMORY_PEAK, JOB_MEMORY_PEAK)                    \
	X(Q_MEMORY_LIMIT, JOB_MEMORY_LIMIT)                  \
	X(Q_ALLOWED_CPUS, TASK_ALLOWED_CPUS)                 \
	X(Q_START, JOB_START)                                \
	X(Q_END, JOB_END)                                    \
	/* Of other blocks. */                               \
	X(Q_ALLOCATED, JOB_CPU_ALLOCATED)                    \
	X(Q_ALLOWED, JOB_CPU_ALLOWED)                        \
	X(Q_JOB_NUMBER, JOB_NUMBER)                          \
	X(Q_LAST_CPU, PROCESS_LAST_CPU)                      \
	X(Q_KILLED, VICTIM_TIME)                             \
	X(Q_SAMPLES, PROFILE_SAMPLES)                        \
	X(Q_IDLE, "idle_s")                                  \
	X(Q_IDLE_FOR_IO, "iowait_s")                         \
	X(Q_STEAL, "steal_s")                                \
	X(Q_SWAPPED_IN, "swap_in_bytes")                     \
	X(Q_SWAP_TOTAL, "swap_total_bytes")                  \
	/* Of devices. */                                    \
	X(Q_READ_TIME, "read_s")                             \
	X(Q_WRITE_TIME, "write_s")                           \
	X(Q_METADATA_TIME, "metadata_s")                     \
	X(Q_BUSY, GPU_BUSY)                                  \
	X(Q_HELD, JOB_GPU_HELD)                              \
	X(Q_GPU_MEMORY, GPU_MEMORY)                          \
	X(Q_XMIT_BYTES, "xmit_bytes")                        \
	X(Q_XMIT_WAIT, "xmit_wait")                          \
	X(Q_LINK_DOWNED, "link_downed")                      \
	X(Q_LINK_RECOVERIES, "link_error_recoveries")        \
	X(Q_INTEGRITY_ERRORS, "local_link_integrity_errors") \
	X(Q_BUFFER_OVERRUNS, "excessive_buffer_overruns")    \
	X(Q_SYMBOL_ERRORS, "symbol_errors")                  \
	X(Q_RCV_ERRORS, "rcv_errors")                        \
	X(Q_XMIT_DISCARDS, "xmit_discards")

#define QUANTITY_ID(id, name) id,

enum quantity {
	QUANTITY_LIST(QUANTITY_ID) QUANTITIES,
	JOB_QUANTITIES = Q_ALLOCATED,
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
