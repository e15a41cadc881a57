#include "sampler/sources/jobs/tracker.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/param.h>

#include "jobs.skel.h"
#include "lib/base/alloc.h"
#include "lib/bpf/loading.h"

#define CACHE_LINE_BYTES 64
#define ACCUMULATORS_MIN 8192
#define ACCUMULATORS_PER_CPU 128

static int load(struct tracker *tracker, const struct tick *tick)
{
	struct jobs_bpf *bpf = tracker->bpf = jobs_bpf__open();

	if (!bpf)
		return -1;
	bpf->rodata->event_count = (uint32_t)tracker->event_count;
	bpf->rodata->reads_times = tick_reads_times(tick);
	for (size_t i = 0; i < tracker->event_count; i++)
		bpf->rodata->is_shared_out[i] = tracker->events[i].field &&
						!tracker->events[i].is_clock;
	bpf_map__set_max_entries(bpf->maps.cpus, (uint32_t)tracker->cpu_limit);
	bpf_map__set_value_size(bpf->maps.cpus, (uint32_t)tracker->cpu_bytes);
	bpf_map__set_max_entries(bpf->maps.accumulators, tracker->accumulator_limit);
	bpf_map__set_value_size(bpf->maps.accumulators, (uint32_t)tracker->accumulator_bytes);
	bpf_map__set_value_size(bpf->maps.spares, (uint32_t)tracker->accumulator_bytes);
	if (tick_share_maps(tick, bpf->maps.counters, bpf->maps.slots) < 0 ||
	    cgroup_watch_share(&tracker->table->watch, bpf->obj, &bpf->rodata->job_rule) < 0 ||
	    (tracker->tasks && task_watch_share_io_waits(tracker->tasks, bpf->maps.io_waits) < 0))
		return -1;
	return jobs_bpf__load(bpf);
}

/* Nothing is counted there until the CPU's next reading. */
static void stop_cpu(void *context, int cpu)
{
	struct tracker *tracker = context;
	AUTO_FREE void *zeros = xcalloc(1, tracker->cpu_bytes);

	bpf_map_update_elem(bpf_map__fd(tracker->bpf->maps.cpus), &cpu, zeros, BPF_ANY);
}

int tracker_start(struct tracker *tracker, struct tick *tick, struct error *err)
{
	size_t count_bytes = tracker->event_count * sizeof(uint64_t);
	uint32_t limit = (uint32_t)MAX(ACCUMULATORS_MIN, ACCUMULATORS_PER_CPU * tracker->cpu_limit);

	tracker->accumulator_bytes = sizeof(struct job_accumulator) + count_bytes;
	tracker->cpu_bytes = roundup(sizeof(struct job_cpu) + count_bytes, CACHE_LINE_BYTES);
	tracker->accumulator_limit = limit;
	tracker->keys = xreallocarray(NULL, limit, sizeof(*tracker->keys));
	tracker->accumulators = xreallocarray(NULL, limit, tracker->accumulator_bytes);
	tracker->entries = xreallocarray(NULL, limit, sizeof(*tracker->entries));
	if (load(tracker, tick) == 0 && jobs_bpf__attach(tracker->bpf) == 0) {
		const struct tick_programs ours = { tracker->bpf->progs.on_job_tick,
						    tracker->bpf->progs.on_job_demand, stop_cpu,
						    tracker };

		tracker->tick = tick;
		if (tick_use_programs(tick, &ours) == 0)
			return 0;
	}
	return loading_error(err, errno, "the BPF programs that follow jobs");
}

void tracker_stop(struct tracker *tracker)
{
	if (tracker->tick)
		tick_use_programs(tracker->tick, NULL);
	jobs_bpf__destroy(tracker->bpf);
	free(tracker->keys);
	free(tracker->accumulators);
	free(tracker->entries);
}

bool tracker_has_timed_all_waits(struct tracker *tracker)
{
	uint64_t before = tracker->untimed_io_waits;

	tracker->untimed_io_waits = tracker->bpf->bss->untimed_io_waits;
	return tracker->untimed_io_waits == before;
}

void tracker_follow_moved_tasks(const struct tracker *tracker)
{
	/* It fails on an offline CPU, where no task runs. */
	for (int cpu = 0; cpu < tracker->cpu_limit; cpu++) {
		LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU,
			    .cpu = (uint32_t)cpu);

		bpf_prog_test_run_opts(bpf_program__fd(tracker->bpf->progs.after_move), &options);
	}
}

static int compare_entries(const void *left, const void *right)
{
	const struct job_accumulator_key *a = left, *b = right;

	if (a->cpu != b->cpu)
		return a->cpu < b->cpu ? -1 : 1;
	return (a->job > b->job) - (a->job < b->job);
}

size_t tracker_take_accumulators(struct tracker *tracker, const uint64_t *closed_ns)
{
	int fd = bpf_map__fd(tracker->bpf->maps.accumulators);
	uint32_t count = tracker->accumulator_limit, closed = 0, deleted, position;

	/* ENOENT says that this was all. */
	if (bpf_map_lookup_batch(fd, NULL, &position, tracker->keys, tracker->accumulators, &count,
				 NULL) < 0 &&
	    errno != ENOENT)
		count = 0;
	for (uint32_t i = 0; i < count; i++) {
		struct job_accumulator_key key = tracker->keys[i];

		if (key.since_ns >= closed_ns[key.cpu])
			continue;
		tracker->entries[closed] = (struct accumulator_entry){
			key, (const struct job_accumulator *)(tracker->accumulators +
							      i * tracker->accumulator_bytes)
		};
		tracker->keys[closed++] = key;
	}
	deleted = closed;
	bpf_map_delete_batch(fd, tracker->keys, &deleted, NULL);
	qsort(tracker->entries, closed, sizeof(*tracker->entries), compare_entries);
	return closed;
}
