#include "trace/mpi/compute.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/file.h"

/* Pinned, so that a counter that has lost its place fails to read instead of reading low. */
int compute_open(enum compute_unit unit, pid_t thread)
{
	bool is_time = unit == COMPUTE_TIME;
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = is_time ? PERF_TYPE_SOFTWARE : PERF_TYPE_HARDWARE,
		.config = is_time ? PERF_COUNT_SW_TASK_CLOCK : PERF_COUNT_HW_INSTRUCTIONS,
		.pinned = 1,
		.exclude_kernel = !is_time,
		.exclude_hv = !is_time,
	};

	return (int)syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool can_count(enum compute_unit unit)
{
	AUTO_CLOSE int fd = compute_open(unit, 0);

	return fd >= 0;
}

int compute_choose(enum compute_unit *unit, struct error *err)
{
	if (*unit == COMPUTE_ANY)
		*unit = can_count(COMPUTE_INSTRUCTIONS) ? COMPUTE_INSTRUCTIONS : COMPUTE_TIME;
	if (can_count(*unit))
		return 0;
	if (*unit == COMPUTE_INSTRUCTIONS)
		return error_set(err, "use --compute time",
				 "this machine cannot count instructions: %s", strerror(errno));
	return error_set(err, "see 'bpfsample check'", "cannot count CPU time: %s",
			 strerror(errno));
}
