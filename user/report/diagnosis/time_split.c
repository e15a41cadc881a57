#include "report/diagnosis/time_split.h"

#include <math.h>

#include "lib/base/alloc.h"
#include "report/diagnosis/thresholds.h"

#define for_each_core(core, split)                        \
	for (struct core_split * (core) = (split)->cores; \
	     (core) && (core) < (split)->cores + (split)->core_count; (core)++)

static struct core_split *add_core(struct time_split *split, const struct node_interval *node,
				   int cpu, double run_s)
{
	struct core_split *core =
		ARRAY_APPEND(split->cores, split->core_count, split->core_capacity);
	double idle_s = node->cpus[cpu].idle_s, free_s = fmax(0, split->elapsed_s - run_s);

	*core = (struct core_split){ .cpu = cpu, .run_s = run_s, .others_s = NAN, .idle_s = NAN };
	if (is_known(idle_s)) {
		core->others_s = fmin(free_s, fmax(0, node->elapsed_s - idle_s - run_s));
		core->idle_s = free_s - core->others_s;
	}
	return core;
}

/* A job that may run anywhere has rows only for the CPUs that it ran on. */
static void add_unlisted_cores(struct time_split *split, const struct node_interval *node,
			       const struct block *listed)
{
	for (int cpu = 0; (size_t)cpu < node->cpu_limit; cpu++)
		if (is_known(node->cpus[cpu].idle_s) &&
		    (!listed || block_find_row(listed, cpu) == listed->row_count))
			add_core(split, node, cpu, 0)->is_usable = true;
}

static void list_cores(struct time_split *split, const struct node_interval *node,
		       const struct job_interval *job)
{
	const struct block *block = job->cpus.block;
	double allowed = view_get(job->row, Q_ALLOWED_CPUS);
	size_t online = 0;

	split->core_count = split->usable_count = 0;
	split->is_allocated = false;
	for (size_t row = 0; block && row < block->row_count; row++)
		split->is_allocated |= view_at(job->cpus, row, Q_ALLOCATED) > 0;
	for (size_t row = 0; block && row < block->row_count; row++) {
		double run_s = view_at(job->cpus, row, Q_CPU);
		int cpu = block->rows[row].cpu;
		struct core_split *core;

		if (!is_known(run_s) || (size_t)cpu >= node->cpu_limit)
			continue;
		core = add_core(split, node, cpu, run_s);
		core->wait_s = or_zero(view_at(job->cpus, row, Q_WAIT));
		/* Its tasks may have ended before their affinity was read. */
		core->is_usable = split->is_allocated ?
					  view_at(job->cpus, row, Q_ALLOCATED) > 0 :
					  view_at(job->cpus, row, Q_ALLOWED) > 0 ||
						  (view_has(job->cpus, Q_ALLOWED) &&
						   run_s > UNUSED_CORE * split->elapsed_s);
	}
	for (size_t cpu = 0; cpu < node->cpu_limit; cpu++)
		online += is_known(node->cpus[cpu].idle_s);
	if (!split->is_allocated && allowed >= (double)online) {
		for_each_core (core, split)
			core->is_usable = true;
		add_unlisted_cores(split, node, block);
	}
	for_each_core (core, split)
		split->usable_count += core->is_usable;
}

/* Whether the process that waited most could not use all the job's cores. False if unknown. */
static bool waits_pinned(const struct time_split *split, const struct job_interval *job)
{
	double most_s = 0, allowed = NAN;

	for (size_t i = 0; i < job->processes.count; i++) {
		struct view process = job->processes.items[i];

		if (view_get(process, Q_WAIT) > most_s) {
			most_s = view_get(process, Q_WAIT);
			allowed = view_get(process, Q_ALLOWED_CPUS);
		}
	}
	return allowed < (double)split->usable_count;
}

/* If some threads are known to be pinned, a core counts as unused although the rest use it a
 * little. */
static bool is_unused(const struct time_split *split, const struct core_split *core)
{
	double most = split->is_pinned ? SPARE_CORE : UNUSED_CORE;

	return core->is_usable && core->run_s + core->wait_s < most * split->elapsed_s;
}

/*
 * Each core's lost_s[kind] holds a claim. Grants them in proportion, up to `most_s`, and returns
 * their sum.
 */
static double grant(struct time_split *split, enum time_kind kind, double most_s)
{
	double claimed_s = 0, granted_s;

	for_each_core (core, split)
		claimed_s += core->lost_s[kind];
	granted_s = fmax(0, fmin(claimed_s, most_s));
	for_each_core (core, split)
		core->lost_s[kind] *= share_of(granted_s, claimed_s);
	return split->lost_s[kind] = granted_s;
}

static double blame_neighbours(struct time_split *split, double wait_s)
{
	double near_s = 0, far_s = 0, free_s = 0, far_share;

	/* First on the cores where it waited, then on others to which it could have moved. */
	for_each_core (core, split) {
		double others_s = or_zero(core->others_s);

		core->lost_s[TIME_NEIGHBOUR] = fmin(others_s, core->wait_s);
		near_s += core->lost_s[TIME_NEIGHBOUR];
		if (!(split->is_pinned && is_unused(split, core)))
			far_s += others_s - core->lost_s[TIME_NEIGHBOUR];
		free_s += others_s + or_zero(core->idle_s);
	}
	far_share = fmin(1, share_of(fmax(0, wait_s - near_s), far_s));
	for_each_core (core, split)
		if (!(split->is_pinned && is_unused(split, core)))
			core->lost_s[TIME_NEIGHBOUR] += far_share * (or_zero(core->others_s) -
								     core->lost_s[TIME_NEIGHBOUR]);
	/* What others ran while it was throttled, they did not take from it. */
	return grant(split, TIME_NEIGHBOUR,
		     fmin(wait_s, free_s - or_zero(split->lost_s[TIME_THROTTLED])));
}

/* Threads that can move leave a core part idle between bursts, which is no fault of pinning. */
static double blame_pinning(struct time_split *split, double wait_s)
{
	bool is_any_full = false, is_any_shared = false;

	for_each_core (core, split) {
		is_any_full |= core->run_s + core->lost_s[TIME_NEIGHBOUR] +
				       or_zero(split->lost_s[TIME_THROTTLED]) >=
			       FULL_CORE * split->elapsed_s;
		is_any_shared |= core->run_s >= wait_s / 2 && core->wait_s >= wait_s / 2;
	}
	for_each_core (core, split) {
		if (is_any_full && is_unused(split, core))
			core->lost_s[TIME_PINNING] = fmax(0, split->elapsed_s - core->run_s -
								     core->lost_s[TIME_NEIGHBOUR]);
		else if (split->is_pinned && is_any_shared && core->is_usable &&
			 core->idle_s > split->elapsed_s / 2 && core->wait_s < wait_s / 4)
			core->lost_s[TIME_PINNING] = core->idle_s;
	}
	return grant(split, TIME_PINNING, wait_s);
}

/* Returns the wait that no cause explains. */
static double share_out_wait(struct time_split *split, const struct job_interval *job)
{
	double left_s = split->wait_s - or_zero(split->lost_s[TIME_THROTTLED]);
	double capacity_s = (double)split->usable_count * split->elapsed_s;

	split->is_pinned = waits_pinned(split, job);
	left_s -= blame_neighbours(split, left_s);
	left_s -= blame_pinning(split, left_s);
	split->lost_s[TIME_CROWDED] = 0;
	if (capacity_s > 0 && split->run_s + split->wait_s >= THREADS_A_CORE * capacity_s)
		split->lost_s[TIME_CROWDED] = left_s;
	/* A wait is booked when it ends, so it may exceed what its unused cores explain. */
	else if (split->lost_s[TIME_PINNING] > left_s)
		split->lost_s[TIME_PINNING] += left_s;
	else
		return left_s;
	return 0;
}

/* The hypervisor takes from whoever runs. */
static void count_steal(struct time_split *split, const struct node_interval *node)
{
	for_each_core (core, split) {
		const struct cpu_interval *cpu = &node->cpus[core->cpu];
		double stolen_s = cpu->steal_s *
				  fmin(1, share_of(core->run_s, node->elapsed_s - cpu->idle_s));

		core->lost_s[TIME_STEAL] = is_known(stolen_s) ? fmin(stolen_s, core->run_s) : 0;
		if (is_known(stolen_s))
			add_known(&split->lost_s[TIME_STEAL], core->lost_s[TIME_STEAL]);
	}
}

static void count_idle(struct time_split *split, double unexplained_s)
{
	double idle_s = NAN;

	for_each_core (core, split) {
		if (!core->is_usable)
			continue;
		core->lost_s[TIME_IDLE] = or_zero(core->idle_s);
		add_known(&idle_s, core->idle_s);
	}
	/* A limit that the log does not show leaves cores idle while threads wait. */
	if (is_known(split->lost_s[TIME_THROTTLED]))
		unexplained_s = split->lost_s[TIME_THROTTLED];
	if (is_known(idle_s))
		grant(split, TIME_IDLE,
		      idle_s - unexplained_s - or_zero(split->lost_s[TIME_PINNING]) -
			      or_zero(split->lost_s[TIME_BLOCKED]));
}

/*
 * A call to a network file system sleeps in state D, which the kernel need not count as I/O wait.
 * That state is seen only at each record's end and has other uses, so it must be seen twice
 * running.
 */
static double blocked_s(const struct time_split *split, struct view row, double blocked_before)
{
	double threads = fmin(or_zero(view_get(row, Q_BLOCKED_THREADS)), blocked_before);
	double io_wait_s = view_get(row, Q_IO_WAIT);

	return io_wait_s < COUNTED_SLEEP * threads * split->elapsed_s ? threads * split->elapsed_s :
									io_wait_s;
}

/* Throttled time is a part of the wait, but the kernel may book it an interval earlier. */
static void align_wait(struct time_split *split, struct split_carry *carry)
{
	double throttled_s = split->lost_s[TIME_THROTTLED];
	double wait_s = or_zero(split->wait_s) - carry->early_wait_s;

	if (!is_known(throttled_s))
		return;
	carry->early_wait_s = fmin(throttled_s, fmax(0, throttled_s - wait_s));
	split->wait_s = fmax(wait_s, throttled_s);
}

bool time_split_make(struct time_split *split, const struct node_interval *node,
		     const struct job_interval *job, struct split_carry *carry)
{
	double unexplained_s = 0;
	bool has_idle_times = false;

	split->elapsed_s = (double)job->row.block->rows[0].elapsed_ns / 1e9;
	split->run_s = view_get(job->row, Q_CPU);
	split->wait_s = view_get(job->row, Q_WAIT);
	if (!is_known(split->run_s) || !(split->elapsed_s > 0))
		return false;
	for (size_t kind = 0; kind < TIME_KINDS; kind++)
		split->lost_s[kind] = NAN;
	split->lost_s[TIME_BLOCKED] = blocked_s(split, job->row, carry->blocked_threads);
	split->was_blocked = carry->blocked_threads > 0;
	carry->blocked_threads = or_zero(view_get(job->row, Q_BLOCKED_THREADS));
	split->lost_s[TIME_THROTTLED] = view_get(job->row, Q_THROTTLED);
	/* A command's is that of the whole cgroup around it, which may have held others back. */
	if (node->is_command && split->wait_s < OWN_THROTTLING * split->lost_s[TIME_THROTTLED])
		split->lost_s[TIME_THROTTLED] = split->wait_s;
	align_wait(split, carry);
	list_cores(split, node, job);
	for_each_core (core, split)
		has_idle_times |= is_known(core->idle_s);
	if (has_idle_times && is_known(view_get(job->row, Q_WAIT)))
		unexplained_s = share_out_wait(split, job);
	count_steal(split, node);
	count_idle(split, unexplained_s);
	return true;
}
