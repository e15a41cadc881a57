#include "report/diagnosis/ranks.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/model/job.h"
#include "report/diagnosis/thresholds.h"

/* Beyond these, a job's processes that have ended with little CPU time are forgotten. */
#define PROCESSES_KEPT 1024
#define NAME_SHOWN_BYTES 24

static struct rank *rank_of(struct ranks *ranks, const struct record *rec, struct span name,
			    uint64_t pid)
{
	struct rank *rank = index_item(&ranks->processes, KEY_OF(pid), sizeof(*rank));

	/* The name of its last exec. */
	name.length = MIN(name.length, NAME_SHOWN_BYTES);
	if (rank->last_ms != rec->end_ms)
		snprintf(rank->label, sizeof(rank->label), "%.*s/%llu", SPAN_ARG(name),
			 (unsigned long long)pid);
	rank->pid = pid;
	rank->first_ms = rank->first_ms ?: rec->start_ms;
	rank->last_ms = rec->end_ms;
	return rank;
}

static double time_of(const struct rank *rank)
{
	return rank->cpu_s > 0 ? rank->cpu_s : rank->samples / PROFILE_HZ;
}

static struct rank *rank_at(const struct ranks *ranks, size_t i)
{
	return ranks->processes.entries[i]->item;
}

struct pruning {
	uint64_t now_ms;
	double least_s;
};

static bool is_pruned(void *item, void *context)
{
	const struct pruning *pruning = context;
	struct rank *rank = item;

	if (rank->last_ms == pruning->now_ms || time_of(rank) > pruning->least_s)
		return false;
	free(rank);
	return true;
}

static void prune(struct ranks *ranks, uint64_t now_ms)
{
	struct pruning pruning = { now_ms, 0 };

	/* At most PROCESSES_KEPT can have more than that share of the sum. */
	for (size_t i = 0; i < ranks->processes.count; i++)
		pruning.least_s += time_of(rank_at(ranks, i)) / PROCESSES_KEPT;
	index_remove_if(&ranks->processes, is_pruned, &pruning);
	ranks->prune_at = 2 * ranks->processes.count;
}

void ranks_add(struct ranks *ranks, const struct node_interval *node,
	       const struct job_interval *job)
{
	const struct record *rec = node->record;

	ranks->interval_ms = MAX(ranks->interval_ms, rec->elapsed_ns / 1000000);
	for (size_t i = 0; i < job->processes.count; i++) {
		struct view process = job->processes.items[i];
		struct span name = process_name_of(process.block->name);
		uint64_t pid = process_pid_of(process.block->name);
		struct rank *rank = pid ? rank_of(ranks, rec, name, pid) : NULL;

		if (!name.length)
			add_known(&ranks->unlisted_cpu_s, view_get(process, Q_CPU));
		if (!rank)
			continue;
		add_known(&rank->cpu_s, view_get(process, Q_CPU));
		add_known(&rank->wait_s, view_get(process, Q_WAIT));
		add_known(&rank->calls, view_get(process, Q_READS) + view_get(process, Q_WRITES));
		rank->peak_bytes = fmax(rank->peak_bytes, view_get(process, Q_RSS));
	}
	for (size_t i = 0; i < job->profile.count; i++) {
		const struct profile_row *row = &job->profile.items[i];
		struct rank *rank;

		ranks->samples += row->samples;
		if (!row->name.pid) {
			ranks->unlisted_samples += row->samples;
			continue;
		}
		rank = rank_of(ranks, rec, row->name.process, row->name.pid);
		rank->samples += row->samples;
		rank->mpi_samples += row->kind == BINARY_MPI ? row->samples : 0;
	}
	if (ranks->processes.count > MAX(ranks->prune_at, 2 * (size_t)PROCESSES_KEPT))
		prune(ranks, rec->end_ms);
}

void ranks_find_most(const struct ranks *ranks, size_t member, char label[RANK_LABEL_BYTES])
{
	struct spread spread = { 0 };

	for (size_t i = 0; i < ranks->processes.count; i++)
		spread_add(&spread, rank_at(ranks, i)->label,
			   *(const double *)((const char *)rank_at(ranks, i) + member), 0);
	span_copy(span_of(spread.most > spread.sum / 2 ? spread.busiest : ""), label,
		  RANK_LABEL_BYTES);
}

void spread_add(struct spread *spread, const char *label, double amount, double noise)
{
	spread->count++;
	spread->sum += amount;
	if (amount <= spread->most)
		return;
	spread->most = amount;
	spread->noise = noise;
	span_copy(span_of(label), spread->busiest, sizeof(spread->busiest));
}

/* Ranks start together, and run one program unless they use MPI. A launcher hardly runs. */
static bool is_peer(const struct ranks *ranks, const struct rank *rank, const struct rank *leader)
{
	double apart_ms = fabs((double)rank->first_ms - (double)leader->first_ms);

	return apart_ms <= fmax(1.5 * (double)ranks->interval_ms,
				0.1 * (double)(leader->last_ms - leader->first_ms)) &&
	       time_of(rank) >= IDLE_RANK * time_of(leader) &&
	       (span_equals(process_name_of(rank->label), process_name_of(leader->label)) ||
		(rank->mpi_samples > 0 && leader->mpi_samples > 0));
}

static double demand_of(const struct rank *rank)
{
	return time_of(rank) + rank->wait_s;
}

/*
 * Outside MPI, the oldest of three or more is taken for their parent if it also wanted to run
 * least. Waits count, or a neighbour that holds the workers back would make their parent seem one
 * of them.
 */
static void mark_members(struct ranks *ranks, const struct rank *leader)
{
	struct rank *oldest = NULL, *idlest = NULL;
	size_t count = 0;

	for (size_t i = 0; i < ranks->processes.count; i++) {
		struct rank *rank = rank_at(ranks, i);

		rank->is_member = is_peer(ranks, rank, leader);
		if (!rank->is_member)
			continue;
		count++;
		oldest = oldest && oldest->pid < rank->pid ? oldest : rank;
		idlest = idlest && demand_of(idlest) < demand_of(rank) ? idlest : rank;
	}
	if (count > 2 && oldest == idlest && !oldest->mpi_samples &&
	    time_of(oldest) < demand_of(leader) / 4 && demand_of(oldest) < 0.6 * demand_of(leader))
		oldest->is_member = false;
}

struct balance ranks_compare(struct ranks *ranks, double job_cpu_s)
{
	/* A rank that has no row in some records would seem to have worked less. */
	bool has_times = ranks->unlisted_cpu_s <= UNLISTED_SHARE * job_cpu_s;
	bool has_samples = ranks->samples > 0 &&
			   ranks->unlisted_samples <= UNLISTED_SHARE * ranks->samples;
	const struct rank *leader = NULL;
	struct balance balance = { 0 };

	for (size_t i = 0; i < ranks->processes.count; i++)
		if (!leader || time_of(rank_at(ranks, i)) > time_of(leader))
			leader = rank_at(ranks, i);
	if (!leader || !((has_times && leader->cpu_s > 0) || has_samples))
		return balance;
	mark_members(ranks, leader);
	for (size_t i = 0; i < ranks->processes.count; i++) {
		struct rank *rank = rank_at(ranks, i);
		double cpu_s = has_times ? time_of(rank) : rank->samples / PROFILE_HZ;
		/* Laplace's estimate, so that a share of 0 or 1 has a standard error too. */
		double inside = (rank->mpi_samples + 1) / (rank->samples + 2);

		if (!rank->is_member)
			continue;
		rank->mpi_s = cpu_s * share_of(rank->mpi_samples, rank->samples);
		rank->work_s = cpu_s - rank->mpi_s;
		balance.has_mpi |= rank->mpi_samples > 0;
		balance.of_job += share_of(cpu_s, job_cpu_s);
		spread_add(&balance.work, rank->label, rank->work_s,
			   rank->samples > 0 ? cpu_s * sqrt(inside * (1 - inside) / rank->samples) :
					       0);
		spread_add(&balance.demand, rank->label, cpu_s + rank->wait_s, 0);
	}
	if (balance.of_job >= (balance.has_mpi ? MPI_RANKS_OF_JOB : RANKS_OF_JOB))
		return balance;
	for (size_t i = 0; i < ranks->processes.count; i++)
		rank_at(ranks, i)->is_member = false;
	return (struct balance){ 0 };
}
