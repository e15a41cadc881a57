#include "sampler/sources/counters/tick.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/bpf/cpu_timers.h"
#include "lib/bpf/loading.h"
#include "lib/bpf/mapped.h"
#include "tick.skel.h"

#define CACHE_LINE_BYTES 64

struct tick {
	struct tick_bpf *bpf;
	struct tick_programs programs;
	struct mapped_array slots;
	size_t slot_bytes;
	size_t event_count;
	uint64_t interval_ns;
	bool reads_times;
	int cpu_limit;
	int timer_fds[];
};

static int load(struct tick *tick, bool reads_times)
{
	uint32_t cpus = (uint32_t)tick->cpu_limit;

	tick_bpf__destroy(tick->bpf);
	tick->bpf = tick_bpf__open();
	if (!tick->bpf)
		return -1;
	tick_use_programs(tick, NULL);
	tick->reads_times = reads_times;
	tick->bpf->rodata->reads_times = reads_times;
	tick->bpf->rodata->event_count = (uint32_t)tick->event_count;
	bpf_map__set_max_entries(tick->bpf->maps.counters, cpus * (uint32_t)tick->event_count);
	bpf_map__set_max_entries(tick->bpf->maps.timers, cpus);
	bpf_map__set_max_entries(tick->bpf->maps.slots, cpus * TICK_WRITERS);
	bpf_map__set_value_size(tick->bpf->maps.slots, (uint32_t)tick->slot_bytes);
	return tick_bpf__load(tick->bpf);
}

struct tick *tick_new(int cpu_limit, size_t event_count, uint64_t interval_ns, struct error *err)
{
	struct tick *tick = xcalloc(1, sizeof(*tick) + (size_t)cpu_limit * sizeof(int));

	tick->cpu_limit = cpu_limit;
	tick->event_count = event_count;
	tick->interval_ns = interval_ns;
	tick->slot_bytes = roundup(sizeof(struct tick_slot) +
					   event_count * sizeof(struct bpf_perf_event_value),
				   CACHE_LINE_BYTES);
	for (int cpu = 0; cpu < cpu_limit; cpu++)
		tick->timer_fds[cpu] = -1;
	/* Only loading tells: libbpf's probe says yes on kernels that refuse the helper. */
	if ((load(tick, true) < 0 && load(tick, false) < 0) ||
	    mapped_array_open(&tick->slots, tick->bpf->maps.slots) < 0) {
		loading_error(err, errno, "the BPF program that reads the counters");
		tick_free(tick);
		return NULL;
	}
	return tick;
}

void tick_free(struct tick *tick)
{
	if (!tick)
		return;
	for (int cpu = 0; cpu < tick->cpu_limit; cpu++)
		tick_stop(tick, cpu);
	mapped_array_close(&tick->slots);
	tick_bpf__destroy(tick->bpf);
	free(tick);
}

size_t tick_slot_bytes(const struct tick *tick)
{
	return tick->slot_bytes;
}

bool tick_reads_times(const struct tick *tick)
{
	return tick->reads_times;
}

int tick_share_maps(const struct tick *tick, struct bpf_map *counters, struct bpf_map *slots)
{
	return bpf_map__reuse_fd(counters, bpf_map__fd(tick->bpf->maps.counters)) ?:
		       bpf_map__reuse_fd(slots, bpf_map__fd(tick->bpf->maps.slots));
}

int tick_use_programs(struct tick *tick, const struct tick_programs *programs)
{
	const struct tick_programs own = { .on_tick = tick->bpf->progs.on_tick,
					   .on_demand = tick->bpf->progs.on_demand };
	int result = 0;

	tick->programs = programs ? *programs : own;
	/* A perf event keeps its first program for good. */
	for (int cpu = 0; cpu < tick->cpu_limit; cpu++) {
		if (tick->timer_fds[cpu] < 0)
			continue;
		tick_stop(tick, cpu);
		result |= tick_start(tick, cpu);
	}
	return result;
}

int tick_set_counter(struct tick *tick, int cpu, size_t event, int fd)
{
	uint32_t key = (uint32_t)((size_t)cpu * tick->event_count + event);
	int map_fd = bpf_map__fd(tick->bpf->maps.counters);

	return fd < 0 ? bpf_map_delete_elem(map_fd, &key) :
			bpf_map_update_elem(map_fd, &key, &fd, BPF_ANY);
}

int tick_start(struct tick *tick, int cpu)
{
	int *fd = &tick->timer_fds[cpu];

	*fd = cpu_timer_open(cpu, tick->interval_ns, tick->programs.on_tick);
	if (*fd >= 0 &&
	    bpf_map_update_elem(bpf_map__fd(tick->bpf->maps.timers), &cpu, fd, BPF_ANY) < 0)
		fd_close(fd);
	return *fd < 0 ? -1 : 0;
}

void tick_stop(struct tick *tick, int cpu)
{
	if (tick->timer_fds[cpu] < 0)
		return;
	/* The map lets go of an event only later, so stop it first. */
	ioctl(tick->timer_fds[cpu], PERF_EVENT_IOC_DISABLE, 0);
	bpf_map_delete_elem(bpf_map__fd(tick->bpf->maps.timers), &cpu);
	fd_close(&tick->timer_fds[cpu]);
	if (tick->programs.stopped)
		tick->programs.stopped(tick->programs.context, cpu);
}

void tick_restart(struct tick *tick, int cpu)
{
	ioctl(tick->timer_fds[cpu], PERF_EVENT_IOC_PERIOD, &tick->interval_ns);
}

/* The program's result, or -1 if the CPU is offline. */
static int run_on_cpu(const struct bpf_program *program, int cpu)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU,
		    .cpu = (uint32_t)cpu);

	return bpf_prog_test_run_opts(bpf_program__fd(program), &options) < 0 ? -1 :
										(int)options.retval;
}

/* Not by the timer's own times: where the scheduler's clock is unstable, they pause for a tick. */
bool tick_is_alive(const struct tick *tick, int cpu)
{
	return run_on_cpu(tick->bpf->progs.timer_is_alive, cpu) > 0;
}

static bool copy_slot(const struct tick *tick, int cpu, enum tick_writer writer,
		      struct tick_slot *reading)
{
	size_t index = (size_t)cpu * TICK_WRITERS + writer;
	uint64_t checksum;

	memcpy(reading, (const char *)tick->slots.base + index * tick->slot_bytes,
	       tick->slot_bytes);
	/* The checksum must be checked on the copy, not on the slot read again. */
	__asm__ volatile("" ::: "memory");
	checksum = reading->time_ns;
	for (size_t i = 0; i < tick->event_count; i++)
		checksum = tick_checksum_add(checksum, &reading->events[i]);
	return checksum == reading->checksum;
}

bool tick_latest(const struct tick *tick, int cpu, struct tick_slot *reading)
{
	return copy_slot(tick, cpu, TICK_TIMER, reading);
}

bool tick_force(const struct tick *tick, int cpu, struct tick_slot *reading)
{
	return run_on_cpu(tick->programs.on_demand, cpu) == 0 &&
	       copy_slot(tick, cpu, TICK_FORCED, reading);
}
