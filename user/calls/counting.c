#include "calls/counting.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "calls.skel.h"
#include "kernel/loading.h"

#define HISTOGRAMS_LIMIT_BYTES (64 << 20)
#define THREADS_AT_LEAST 2048
#define THREADS_PER_CPU 16
#define REGION_OFFSET_BITS 32

struct points {
	struct probe_point *items;
	size_t count, capacity;
};

/*
 * A return probe is the cheaper way to see a call end, and sees tail calls into other files end
 * too. But it replaces the return address, and the kernel nests no more than 64.
 */
static bool can_divert_return(const struct functions *functions, const struct function *function)
{
	const struct walk *walk = &function->walk;
	bool stays_within = walk->region_count == 1 && !walk->may_leave_unseen;

	/* What never returns, as _start, may have no return address to replace. */
	return functions->files[function->file].is_plain_program && walk->region_count &&
	       (walk->return_count || walk->may_leave_unseen) &&
	       !(walk->calls_itself && stays_within);
}

static uint64_t region_cookie(const struct function *function, uint64_t region_start)
{
	return ((uint64_t)function->file << REGION_OFFSET_BITS | (uint32_t)region_start)
	       << COOKIE_REGION_SHIFT;
}

static void add_point(struct points *points, uint64_t offset, uint64_t cookie)
{
	points->items = array_reserve(points->items, &points->capacity, points->count + 1,
				      sizeof(*points->items));
	points->items[points->count++] = (struct probe_point){ offset, cookie };
}

/* At one offset, an entry comes first. */
static int compare_points(const void *left, const void *right)
{
	const struct probe_point *a = left, *b = right;

	if (a->offset != b->offset)
		return a->offset < b->offset ? -1 : 1;
	return (int)(b->cookie & COOKIE_ENTERS) - (int)(a->cookie & COOKIE_ENTERS);
}

/* Functions share returns, and an empty function's entry is its return. */
static void merge_points(struct points *points)
{
	size_t kept = 1;

	if (!points->count)
		return;
	qsort(points->items, points->count, sizeof(*points->items), compare_points);
	for (size_t i = 1; i < points->count; i++)
		if (points->items[i].offset == points->items[kept - 1].offset)
			points->items[kept - 1].cookie |= points->items[i].cookie & COOKIE_RETURNS;
		else
			points->items[kept++] = points->items[i];
	points->count = kept;
}

static int add_probes(struct counting *counting, const struct functions *functions, size_t file,
		      struct error *err)
{
	const struct binary *binary = &functions->files[file].binary;
	struct points instructions = { 0 }, diverted = { 0 };
	int result;

	for (size_t i = 0; i < functions->count; i++) {
		const struct function *function = &functions->items[i];
		const struct walk *walk = &function->walk;
		uint64_t cookie = region_cookie(function, walk->regions[0].start) | COOKIE_ENTERS |
				  i;

		if (function->file != file)
			continue;
		if (can_divert_return(functions, function)) {
			cookie |= COOKIE_DIVERTS;
			add_point(&diverted, binary_offset_of(binary, walk->entry), i);
		}
		add_point(&instructions, binary_offset_of(binary, walk->entry), cookie);
		for (size_t j = 0; j < walk->return_count && !(cookie & COOKIE_DIVERTS); j++)
			add_point(&instructions, binary_offset_of(binary, walk->returns[j].address),
				  region_cookie(function, walk->returns[j].region_start) |
					  COOKIE_RETURNS);
	}
	merge_points(&instructions);
	merge_points(&diverted);
	result = probes_add(&counting->probes, binary, counting->skeleton->progs.on_diverted_return,
			    PROBE_RETURN, diverted.items, diverted.count, err);
	if (result == 0)
		result = probes_add(&counting->probes, binary,
				    counting->skeleton->progs.on_instruction, PROBE_INSTRUCTION,
				    instructions.items, instructions.count, err);
	free(instructions.items);
	free(diverted.items);
	return result;
}

static int fill_reaches(const struct bpf_map *map, const struct functions *functions)
{
	const uint8_t present = 1;

	for (size_t i = 0; i < functions->count; i++) {
		const struct function *function = &functions->items[i];

		for (size_t j = 0; j < function->walk.region_count; j++) {
			uint64_t key = reach_key(
				region_cookie(function, function->walk.regions[j].start), (__u32)i);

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
		reach_count += functions->items[i].walk.region_count;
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
	probes_prepare(skeleton->progs.on_diverted_return);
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
		return loading_error(err, errno, "the programs that count calls");
	for (size_t file = 0; file < functions->file_count; file++)
		if (add_probes(counting, functions, file, err) < 0)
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

void counting_close(struct counting *counting)
{
	probes_free(&counting->probes);
	mapped_array_close(&counting->totals);
	mapped_array_close(&counting->histograms);
	calls_bpf__destroy(counting->skeleton);
}
