#include "lib/bpf/cpu_timers.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/pmu/group.h"

int cpu_timer_open(int cpu, uint64_t period_ns, const struct bpf_program *program)
{
	/* Pinned, or it would lose its phase whenever the kernel rotates multiplexed events. */
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period_ns,
		.pinned = 1,
	};
	int fd = event_open(&attr, cpu, -1);

	if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) < 0)
		fd_close(&fd);
	return fd;
}

static int start_timer(struct cpu_timers *timers, int cpu)
{
	struct cpu_timer *timer = &timers->items[cpu];

	fd_close(&timer->fd);
	timer->fd = cpu_timer_open(cpu, timers->period_ns, timers->program);
	timer->alive_ns = monotonic_ns();
	timer->wants_phase = timer->fd >= 0;
	timers->wants_phase |= timer->wants_phase;
	return timer->fd;
}

int cpu_timers_start(struct cpu_timers *timers, const char *purpose, struct error *err)
{
	struct cpuset online;

	cpuset_read(CPUS_ONLINE_PATH, &online);
	timers->items = xcalloc((size_t)cpuset_limit(&timers->cpus), sizeof(*timers->items));
	cpuset_for_each (cpu, &timers->cpus)
		timers->items[cpu].fd = -1;
	cpuset_for_each (cpu, &timers->cpus)
		if (cpuset_has(&online, cpu) && start_timer(timers, cpu) < 0)
			return error_set(err,
					 errno == EMFILE ? "raise the limit with 'ulimit -n'" :
							   "run it as root on the host",
					 "cannot start the timer of %s on CPU %d: %s", purpose, cpu,
					 strerror(errno));
	return 0;
}

void cpu_timers_stop(struct cpu_timers *timers)
{
	cpuset_for_each (cpu, &timers->cpus)
		if (timers->items)
			fd_close(&timers->items[cpu].fd);
	free(timers->items);
}

/*
 * A CPU that goes offline silently loses its timer. One that is idle for some hundred ticks only
 * has it throttled until it next works, and there the timer's count still rises.
 */
static bool is_only_throttled(const struct cpu_timer *timer)
{
	uint64_t first, second;

	return read(timer->fd, &first, sizeof(first)) > 0 &&
	       read(timer->fd, &second, sizeof(second)) > 0 && second > first;
}

bool cpu_timers_revive(struct cpu_timers *timers, uint64_t now_ns, uint64_t silence_ns)
{
	bool knows_online = false, all_lived = true;
	struct cpuset online;

	cpuset_for_each (cpu, &timers->cpus) {
		if (timers->items[cpu].alive_ns + silence_ns > now_ns)
			continue;
		if (!knows_online)
			cpuset_read(CPUS_ONLINE_PATH, &online);
		knows_online = true;
		if (!cpuset_has(&online, cpu))
			continue;
		all_lived &= is_only_throttled(&timers->items[cpu]);
		start_timer(timers, cpu);
	}
	return all_lived;
}

void cpu_timers_set_phase(struct cpu_timers *timers)
{
	cpuset_for_each (cpu, &timers->cpus) {
		if (timers->items[cpu].wants_phase)
			ioctl(timers->items[cpu].fd, PERF_EVENT_IOC_PERIOD, &timers->period_ns);
		timers->items[cpu].wants_phase = false;
	}
	timers->wants_phase = false;
}
