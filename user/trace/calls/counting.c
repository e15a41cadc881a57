#include "trace/calls/counting.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "calls.skel.h"
#include "lib/bpf/loading.h"

#define HISTOGRAMS_LIMIT_BYTES (64 << 20)
#define THREADS_AT_LEAST 2048
#define THREADS_PER_CPU 16

static int fill_reaches(const struct bpf_map *map, const struct functions *functions)
{
	const uint8_t present = 1;

	for (size_t i = 0; i < functions->count; i++) {
		const struct function *function = &functions->items[i];

		for (size_t j = 0; j < function->region_count; j++) {
			uint32_t key = reach_key(function->region_marks[j], (uint32_t)i);

			if (bpf_map__update_elem(map, &key, sizeof(key), &present, sizeof(present),
						 BPF_ANY) < 0)
				return -1;
		}
	}
	return 0;
}

static void configure(struct counting *counting, const struct functions *functions,
		      enum failure_rule rule)
{
	size_t count = functions->count, cpus = (size_t)MAX(libbpf_num_possible_cpus(), 1);
	size_t copies = MIN(cpus, HISTOGRAMS_LIMIT_BYTES / sizeof(struct call_histogram) / count);
	struct calls_bpf *skeleton = counting->skeleton;
	size_t reach_count = 1;

	for (size_t i = 0; i < count; i++)
		reach_count += functions->items[i].region_count;
	counting->function_count = count;
	counting->cpu_count = cpus;
	counting->histogram_copies = copies;
	skeleton->rodata->function_count = (__u32)count;
	skeleton->rodata->histogram_copies = (__u32)copies;
	skeleton->rodata->failure_rule = rule;
	skeleton->rodata->probes_are_links = probes_use_links();
	bpf_map__set_max_entries(skeleton->maps.stacks,
				 (__u32)MAX(THREADS_AT_LEAST, THREADS_PER_CPU * cpus));
	bpf_map__set_max_entries(skeleton->maps.reaches, (__u32)reach_count);
	bpf_map__set_max_entries(skeleton->maps.totals, (__u32)(cpus * count));
	bpf_map__set_max_entries(skeleton->maps.histograms, (__u32)(copies * count));
	probes_prepare(skeleton->progs.on_instruction);
}

int counting_open(struct counting *counting, const struct functions *functions,
		  enum failure_rule rule, struct error *err)
{
	struct calls_bpf *skeleton;

	if (loading_check_privilege(err) < 0 || loading_check_btf(err) < 0)
		return -1;
	skeleton = counting->skeleton = calls_bpf__open();
	if (skeleton)
		configure(counting, functions, rule);
	if (!skeleton || calls_bpf__load(skeleton) < 0 || calls_bpf__attach(skeleton) < 0 ||
	    fill_reaches(skeleton->maps.reaches, functions) < 0 ||
	    mapped_array_open(&counting->totals, skeleton->maps.totals) < 0 ||
	    mapped_array_open(&counting->histograms, skeleton->maps.histograms) < 0)
		return probes_loading_error(err, errno, "the programs that count calls");
	for (size_t file = 0; file < functions->file_count; file++)
		if (probes_add(&counting->probes, &functions->files[file].binary,
			       skeleton->progs.on_instruction, &functions->files[file].points,
			       err) < 0)
			return -1;
	return 0;
}

struct statistics counting_read(const struct counting *counting, size_t function, bool is_end)
{
	const struct call_histogram *histograms = counting->histograms.base;
	const struct call_totals *all_totals = counting->totals.base;
	struct call_histogram histogram = { 0 };
	struct call_totals totals = { 0 };

	/* In this order, a call that is in the histogram is in the least and greatest time too. */
	for (size_t copy = 0; copy < counting->histogram_copies; copy++)
		for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
			histogram.counts[i] +=
				histograms[copy * counting->function_count + function].counts[i];
	atomic_thread_fence(memory_order_acquire);
	for (size_t cpu = 0; cpu < counting->cpu_count; cpu++) {
		struct call_totals part = all_totals[cpu * counting->function_count + function];

		totals.entered += part.entered;
		totals.lost += part.lost;
		totals.failed += part.failed;
		totals.sum_ns += part.sum_ns;
		totals.max_ns = MAX(totals.max_ns, part.max_ns);
		totals.inverted_min_ns = MAX(totals.inverted_min_ns, part.inverted_min_ns);
	}
	return statistics_of(&totals, &histogram, is_end);
}

int counting_try(struct error *err)
{
	struct function function = { 0 };
	struct counting counting = { 0 };
	int result = counting_open(&counting, &(struct functions){ .items = &function, .count = 1 },
				   0, err);

	counting_close(&counting);
	return result;
}

void counting_close(struct counting *counting)
{
	probes_free(&counting->probes);
	mapped_array_close(&counting->totals);
	mapped_array_close(&counting->histograms);
	calls_bpf__destroy(counting->skeleton);
}
