/* The functions of the table in checks.c, and the words that they share. */
#pragma once

#include "report/diagnosis/checks.h"

/* checks_cpu.c */
double measure_wait(struct inquiry *inquiry);
double measure_own_wait(struct inquiry *inquiry);
double measure_throttled(struct inquiry *inquiry);
double measure_steal(struct inquiry *inquiry);
double measure_idle_cores(struct inquiry *inquiry);
double measure_imbalance(struct inquiry *inquiry);
double measure_mpi_wait(struct inquiry *inquiry);
double measure_low_clock(struct inquiry *inquiry);
void describe_neighbour(const struct inquiry *inquiry, struct verdict *verdict);
void describe_oversubscribed(const struct inquiry *inquiry, struct verdict *verdict);
void describe_bad_pinning(const struct inquiry *inquiry, struct verdict *verdict);
void describe_throttled(const struct inquiry *inquiry, struct verdict *verdict);
void describe_steal(const struct inquiry *inquiry, struct verdict *verdict);
void describe_idle_cores(const struct inquiry *inquiry, struct verdict *verdict);
void describe_imbalance(const struct inquiry *inquiry, struct verdict *verdict);
void describe_mpi_wait(const struct inquiry *inquiry, struct verdict *verdict);
void describe_low_clock(const struct inquiry *inquiry, struct verdict *verdict);

/* checks_memory.c */
double measure_oom_kill(struct inquiry *inquiry);
double measure_memory_growth(struct inquiry *inquiry);
double measure_memory_limit(struct inquiry *inquiry);
double measure_swapping(struct inquiry *inquiry);
void describe_oom_kill(const struct inquiry *inquiry, struct verdict *verdict);
void describe_memory_growth(const struct inquiry *inquiry, struct verdict *verdict);
void describe_memory_limit(const struct inquiry *inquiry, struct verdict *verdict);
void describe_swapping(const struct inquiry *inquiry, struct verdict *verdict);

/* checks_devices.c */
double measure_io_wait(struct inquiry *inquiry);
double measure_small_io(struct inquiry *inquiry);
double measure_idle_gpu(struct inquiry *inquiry);
double measure_link_errors(struct inquiry *inquiry);
void describe_io_wait(const struct inquiry *inquiry, struct verdict *verdict);
void describe_small_io(const struct inquiry *inquiry, struct verdict *verdict);
void describe_idle_gpu(const struct inquiry *inquiry, struct verdict *verdict);
void describe_link_errors(const struct inquiry *inquiry, struct verdict *verdict);

#define LACKS_TASK_FIELDS \
	"the log has no figures of the job's tasks: it is from bpfsample 0.2.0, or `bpfsample check` on the node says why"

/* For `return lacking(inquiry, ...)` in a measure. */
static inline double lacking(struct inquiry *inquiry, const char *what_and_cure)
{
	inquiry->lack = what_and_cure;
	return __builtin_nan("");
}

/* Adds `preposition` and the host's name, if the job had several. */
void add_host(struct buffer *out, const struct inquiry *inquiry, const char *preposition);

/* Ends the sentence, with the time of the check's loss unless that lasted throughout. */
void end_with_episode(const struct inquiry *inquiry, struct verdict *verdict);
