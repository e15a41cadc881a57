/* The functions of the table in checks.c, and the words that they share. */
#pragma once

#include "report/diagnosis/checks.h"

/* checks_cpu.c */
check_function check_neighbour, check_oversubscribed, check_bad_pinning, check_throttled,
	check_steal, check_idle_cores;

/* checks_work.c */
check_function check_imbalance, check_mpi_wait, check_low_clock;

/* checks_memory.c */
check_function check_oom_kill, check_memory_growth, check_memory_limit, check_swapping;

/* checks_devices.c */
check_function check_io_wait, check_small_io, check_idle_gpu, check_link_errors;

#define LACKS_TASK_FIELDS \
	"the log has no figures of the job's tasks: it is from bpfsample 0.2.0, or `bpfsample check` on the node says why"
#define PAGE_BYTES 4096

/* Takes this host's measure. True if it is the worst finding so far, which the caller then words.
 */
bool finds(struct inquiry *inquiry, double measured);

/* Adds to the verdict's text. */
#define say(verdict, ...) buffer_printf(&(verdict)->text, __VA_ARGS__)

/* Ends the sentence, with the time of the check's loss unless that lasted throughout. */
void end_with_episode(const struct inquiry *inquiry);
