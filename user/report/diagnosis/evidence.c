#include "report/diagnosis/evidence.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/cpuset.h"
#include "lib/model/job.h"
#include "report/diagnosis/thresholds.h"

/* Memory grows steadily if it rises from each of these stretches to the next. */
#define GROWTH_STRETCHES 6
/* What one fault reads from swap, with the default vm.page-cluster. */
#define SWAP_READ_AHEAD_BYTES (8 * 4096)

struct evidence *evidence_new(const char *host)
{
	struct evidence *evidence = xcalloc(1, sizeof(*evidence));

	evidence->host = host;
	evidence->detail = xcalloc(1, sizeof(*evidence->detail));
	evidence->wait_s = evidence->swapped_bytes = evidence->last_swap_bytes = NAN;
	for (size_t i = 0; i < JOB_QUANTITIES; i++)
		evidence->job[i] = NAN;
	for (size_t kind = 0; kind < TIME_KINDS; kind++)
		evidence->losses[kind].seconds = NAN;
	return evidence;
}

static void add_cores(struct evidence *evidence, const struct node_interval *node,
		      const struct time_split *split)
{
	struct evidence_detail *detail = evidence->detail;

	for (size_t i = 0; i < split->core_count; i++) {
		const struct core_split *core = &split->cores[i];
		double mhz = node->cpus[core->cpu].clock_mhz;
		struct core_sums *sums;

		if ((size_t)core->cpu >= detail->core_capacity)
			detail->cores = array_reserve(detail->cores, &detail->core_capacity,
						      (size_t)core->cpu + 1, sizeof(*sums));
		sums = &detail->cores[core->cpu];
		sums->run_s += core->run_s;
		sums->wait_s += core->wait_s;
		evidence->has_clocks |= mhz > 0;
		for (size_t kind = 0; kind < TIME_KINDS; kind++)
			sums->lost_s[kind] += core->lost_s[kind];
		/* A core that is mostly idle is meant to run slowly. */
		if (mhz > 0 && core->run_s >= FULL_CORE * node->elapsed_s) {
			sums->clock_weight_s += core->run_s;
			sums->megacycles += mhz * core->run_s;
		}
	}
}

static void add_split(struct evidence *evidence, const struct time_split *split, uint64_t from_ms,
		      uint64_t to_ms)
{
	double capacity_s = (double)split->usable_count * split->elapsed_s;
	double wanted_s = split->run_s + or_zero(split->wait_s);

	evidence->elapsed_s += split->elapsed_s;
	evidence->run_s += split->run_s;
	add_known(&evidence->wait_s, split->wait_s);
	evidence->capacity_s += capacity_s;
	evidence->most_cores = MAX(evidence->most_cores, split->usable_count);
	evidence->is_allocated |= split->is_allocated;
	if (split->lost_s[TIME_CROWDED] > 0) {
		evidence->crowded_capacity_s += capacity_s;
		evidence->crowded_wanted_s += wanted_s;
	}
	for (size_t kind = 0; kind < TIME_KINDS; kind++) {
		struct loss *loss = &evidence->losses[kind];

		add_known(&loss->seconds, split->lost_s[kind]);
		for (size_t i = 0; i < ARRAY_SIZE(loss->episodes); i++) {
			struct episode *episode = &loss->episodes[i];

			if (!(split->lost_s[kind] >
			      (i ? HEAVY_LOSS : NOTICEABLE_LOSS) * split->elapsed_s))
				break;
			episode->from_ms = episode->from_ms ?: from_ms;
			episode->to_ms = to_ms;
			episode->seconds += split->lost_s[kind];
		}
	}
}

static void add_profile(struct evidence *evidence, const struct job_interval *job)
{
	for (size_t i = 0; i < job->profile.count; i++) {
		const struct profile_row *row = &job->profile.items[i];

		evidence->samples[row->kind] += row->samples;
		if (row->kind == BINARY_MPI)
			accuse(&evidence->detail->mpi_binaries, row->name.binary, NULL, 0,
			       row->samples);
	}
}

static void add_memory_point(struct memory_points *points, double at_s, double bytes)
{
	struct memory_point *items = points->items;

	points->stride = points->stride ?: 1;
	if (points->readings++ % points->stride) {
		if (bytes < items[points->count - 1].bytes)
			items[points->count - 1] = (struct memory_point){ at_s, bytes };
		return;
	}
	if (points->count == MEMORY_POINTS) {
		for (size_t i = 0; i < MEMORY_POINTS / 2; i++)
			items[i] = items[2 * i + (items[2 * i + 1].bytes < items[2 * i].bytes)];
		points->count /= 2;
		points->stride *= 2;
	}
	items[points->count++] = (struct memory_point){ at_s, bytes };
}

/*
 * The kernel counts swapped pages for the node alone. They are the job's as far as its own swap
 * space changed, and, if it has some, as far as its major faults can have brought them back.
 */
static void add_swapping(struct evidence *evidence, const struct node_interval *node,
			 struct view row)
{
	double swap_bytes = view_get(row, Q_SWAP), in_bytes = view_get(node->memory, Q_SWAPPED_IN);
	double moved_bytes = fmax(0, swap_bytes - evidence->last_swap_bytes);

	if (view_get(node->memory, Q_SWAP_TOTAL) == 0)
		add_known(&evidence->swapped_bytes, 0);
	if (!is_known(swap_bytes))
		return;
	if (swap_bytes > 0 || evidence->last_swap_bytes > 0)
		moved_bytes += fmin(in_bytes,
				    or_zero(view_get(row, Q_MAJOR_FAULTS)) * SWAP_READ_AHEAD_BYTES);
	add_known(&evidence->swapped_bytes, moved_bytes);
	evidence->last_swap_bytes = swap_bytes;
}

static void add_victims(struct evidence *evidence, const struct job_interval *job)
{
	for (size_t i = 0; i < job->victims.count; i++) {
		double killed_s = view_get(job->victims.items[i], Q_KILLED);
		uint64_t time_ms = killed_s < 1e12 ? (uint64_t)(killed_s * 1000) : evidence->to_ms;

		if (evidence->victim_count++ && time_ms >= evidence->victim.time_ms)
			continue;
		span_copy(span_of(job->victims.items[i].block->name), evidence->victim.label,
			  sizeof(evidence->victim.label));
		evidence->victim.time_ms = time_ms;
	}
}

static void add_storage(struct evidence *evidence, const struct node_interval *node,
			double blocked_s)
{
	for (size_t i = 0; blocked_s > 0 && i < node->storage.count; i++) {
		struct view device = node->storage.items[i];
		double busy_s = or_zero(view_get(device, Q_READ_TIME)) +
				or_zero(view_get(device, Q_WRITE_TIME)) +
				or_zero(view_get(device, Q_METADATA_TIME));

		/* Weighted, so that what was busy only while the job did not wait is not named. */
		accuse(&evidence->detail->storage, span_of(device.block->name), NULL, 0,
		       busy_s * blocked_s / node->elapsed_s);
	}
}

static void add_ports(struct evidence *evidence, const struct node_interval *node)
{
	for (size_t i = 0; i < node->ports.count; i++) {
		struct view port = node->ports.items[i];
		struct port_sums *sums =
			index_item(&evidence->ports, span_of(port.block->name), sizeof(*sums));

		for (enum quantity q = Q_XMIT_BYTES; q < QUANTITIES; q++) {
			sums->counts[q - Q_XMIT_BYTES] += or_zero(view_get(port, q));
			evidence->has_ports |= q >= FIRST_LINK_ERROR && is_known(view_get(port, q));
		}
	}
}

static void add_gpu(struct evidence *evidence, const char *name, double busy_s, double elapsed_s)
{
	struct gpu_sums *sums;

	if (!is_known(busy_s + elapsed_s))
		return;
	sums = index_item(&evidence->gpus, span_of(name), sizeof(*sums));
	sums->busy_s += busy_s;
	sums->elapsed_s += elapsed_s;
}

/* Its GPUs are those that it holds. Where none is held, those of a host that it has to itself. */
static void add_gpus(struct evidence *evidence, const struct node_interval *node,
		     const struct job_interval *job, const struct time_split *split)
{
	bool is_alone = !node->is_command && !node->has_job_gpus && node->job_count == 1;
	bool has_host = split->is_allocated && split->usable_count == node->cpu_limit;

	for (size_t i = 0; i < job->gpus.count; i++) {
		struct view held = job->gpus.items[i];
		const char *slash = strrchr(held.block->name, '/');

		add_gpu(evidence, slash ? slash + 1 : held.block->name, view_get(held, Q_BUSY),
			view_get(held, Q_HELD));
	}
	for (size_t i = 0; i < node->gpus.count; i++) {
		struct view gpu = node->gpus.items[i];

		evidence->has_gpus |= is_known(view_get(gpu, Q_BUSY));
		if (is_alone && (has_host || view_get(gpu, Q_GPU_MEMORY) >= GPU_IN_USE_BYTES))
			add_gpu(evidence, gpu.block->name,
				view_get(gpu, Q_BUSY) * share_of(split->elapsed_s, node->elapsed_s),
				split->elapsed_s);
	}
}

void evidence_add(struct evidence *evidence, const struct node_interval *node,
		  const struct job_interval *job, const struct time_split *split)
{
	uint64_t from_ms, to_ms;

	job_interval_times(node, job, &from_ms, &to_ms);
	evidence->is_command = node->is_command;
	evidence->from_ms = evidence->from_ms ?: from_ms;
	evidence->to_ms = MAX(evidence->to_ms, to_ms);
	for (enum quantity q = 0; q < FIRST_LEVEL; q++)
		add_known(&evidence->job[q], view_get(job->row, q));
	for (enum quantity q = FIRST_LEVEL; q < JOB_QUANTITIES; q++)
		evidence->job[q] = fmax(evidence->job[q], view_get(job->row, q));
	add_victims(evidence, job);
	add_swapping(evidence, node, job->row);
	add_ports(evidence, node);
	if (!evidence->detail || !split)
		return;
	add_split(evidence, split, from_ms, to_ms);
	add_cores(evidence, node, split);
	accuse_neighbours(&evidence->detail->neighbours, node, job, split);
	/* A device books a call when it ends, which may be just after the job's long wait. */
	add_storage(evidence, node,
		    fmax(split->lost_s[TIME_BLOCKED], split->was_blocked * split->elapsed_s));
	add_gpus(evidence, node, job, split);
	evidence->has_processes |= node->processes.count > 0;
	evidence->has_profile |= node->has_profile;
	ranks_add(&evidence->detail->ranks, node, job);
	add_profile(evidence, job);
	if (view_get(job->row, Q_RSS) > 0)
		add_memory_point(&evidence->detail->memory, evidence->elapsed_s,
				 view_get(job->row, Q_RSS) + or_zero(view_get(job->row, Q_SWAP)));
}

static void locate_loss(struct loss *loss, const struct evidence_detail *detail,
			enum time_kind kind)
{
	AUTO_BUFFER struct buffer list = { 0 };
	struct cpuset cores = { 0 };

	loss->worst_core_s = 0;
	for (size_t cpu = 0; cpu < detail->core_capacity; cpu++)
		loss->worst_core_s = fmax(loss->worst_core_s, detail->cores[cpu].lost_s[kind]);
	if (!(loss->worst_core_s > 0))
		return;
	for (size_t cpu = 0; cpu < detail->core_capacity; cpu++)
		if (detail->cores[cpu].lost_s[kind] >= loss->worst_core_s / 3)
			cpuset_add(&cores, (int)cpu);
	cpuset_format(&cores, &list);
	free(loss->cores);
	loss->cores =
		xasprintf("core%s %s", cpuset_count(&cores) > 1 ? "s" : "", buffer_string(&list));
}

static int find_shared_core(const struct evidence_detail *detail)
{
	const struct core_sums *cores = detail->cores;
	size_t most = 0;

	for (size_t cpu = 1; cpu < detail->core_capacity; cpu++)
		if (cores[cpu].run_s + cores[cpu].wait_s > cores[most].run_s + cores[most].wait_s)
			most = cpu;
	return (int)most;
}

/* For the threads of one process, or where processes were not logged. */
static struct balance compare_cores(const struct evidence *evidence)
{
	const struct evidence_detail *detail = evidence->detail;
	struct balance balance = { .of_job = 1 };

	for (size_t cpu = 0; cpu < detail->core_capacity; cpu++) {
		const struct core_sums *core = &detail->cores[cpu];
		char label[RANK_LABEL_BYTES];

		if (core->run_s < UNUSED_CORE * evidence->elapsed_s)
			continue;
		snprintf(label, sizeof(label), "core %zu", cpu);
		spread_add(&balance.work, label, core->run_s, 0);
		spread_add(&balance.demand, label, core->run_s + core->lost_s[TIME_NEIGHBOUR], 0);
	}
	/* Threads that move about make cores uneven too, but fill none. */
	if (balance.work.most < FULL_CORE * evidence->elapsed_s ||
	    balance.work.sum < THREADS_A_CORE * evidence->elapsed_s)
		return (struct balance){ 0 };
	return balance;
}

/* The first quarter is left out: every program grows as it starts. */
static struct growth find_growth(const struct memory_points *points)
{
	size_t first = points->count / 4, count = points->count - first;
	struct memory_point lows[GROWTH_STRETCHES];
	struct growth growth = { .is_steady = true };

	if (count < GROWTH_STRETCHES)
		return (struct growth){ 0 };
	for (size_t s = 0; s < GROWTH_STRETCHES; s++) {
		size_t from = first + s * count / GROWTH_STRETCHES,
		       to = first + (s + 1) * count / GROWTH_STRETCHES;

		lows[s] = points->items[from];
		for (size_t i = from + 1; i < to; i++)
			if (points->items[i].bytes < lows[s].bytes)
				lows[s] = points->items[i];
	}
	growth.from_bytes = lows[0].bytes;
	growth.to_bytes = lows[GROWTH_STRETCHES - 1].bytes;
	growth.seconds = lows[GROWTH_STRETCHES - 1].at_s - lows[0].at_s;
	for (size_t s = 1; s < GROWTH_STRETCHES; s++)
		growth.is_steady &=
			lows[s].bytes - lows[s - 1].bytes >
			fabs(growth.to_bytes - growth.from_bytes) / (5 * GROWTH_STRETCHES);
	return growth;
}

static struct clock find_clock(const struct evidence *evidence)
{
	const struct evidence_detail *detail = evidence->detail;
	struct clock clock = { .slowest_mhz = INFINITY };
	double megacycles = 0;

	for (size_t cpu = 0; cpu < detail->core_capacity; cpu++) {
		const struct core_sums *core = &detail->cores[cpu];

		if (!(core->clock_weight_s > WHOLE_CORE * evidence->elapsed_s))
			continue;
		clock.weight_s += core->clock_weight_s;
		megacycles += core->megacycles;
		if (core->megacycles / core->clock_weight_s < clock.slowest_mhz) {
			clock.slowest_mhz = core->megacycles / core->clock_weight_s;
			clock.slowest_cpu = (int)cpu;
		}
	}
	clock.mhz = clock.weight_s > 0 ? megacycles / clock.weight_s : NAN;
	return clock;
}

void evidence_settle(struct evidence *evidence)
{
	struct evidence_detail *detail = evidence->detail;

	if (!detail)
		return;
	choose_suspect(&evidence->neighbour, &detail->neighbours);
	choose_suspect(&evidence->storage, &detail->storage);
	choose_suspect(&evidence->mpi_binary, &detail->mpi_binaries);
	for (enum time_kind kind = 0; kind < TIME_KINDS; kind++)
		locate_loss(&evidence->losses[kind], detail, kind);
	evidence->ranks = ranks_compare(&detail->ranks, evidence->run_s);
	evidence->cores = compare_cores(evidence);
	evidence->shared_core = find_shared_core(detail);
	ranks_find_most(&detail->ranks, offsetof(struct rank, peak_bytes), evidence->largest);
	ranks_find_most(&detail->ranks, offsetof(struct rank, calls), evidence->caller);
	evidence->growth = find_growth(&detail->memory);
	evidence->clock = find_clock(evidence);
}

static void free_detail(struct evidence *evidence)
{
	struct evidence_detail *detail = evidence->detail;

	if (!detail)
		return;
	free(detail->cores);
	index_free(&detail->ranks.processes, free);
	index_free(&detail->neighbours, suspect_free);
	index_free(&detail->storage, suspect_free);
	index_free(&detail->mpi_binaries, suspect_free);
	free(detail);
	evidence->detail = NULL;
}

void evidence_close(struct evidence *evidence)
{
	evidence_settle(evidence);
	free_detail(evidence);
}

void evidence_free(void *item)
{
	struct evidence *evidence = item;

	free_detail(evidence);
	suspect_clear(&evidence->neighbour);
	suspect_clear(&evidence->storage);
	suspect_clear(&evidence->mpi_binary);
	for (size_t kind = 0; kind < TIME_KINDS; kind++)
		free(evidence->losses[kind].cores);
	index_free(&evidence->ports, free);
	index_free(&evidence->gpus, free);
	free(evidence);
}
