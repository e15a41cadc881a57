#include "trace/mpi/profile.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"

#define RANK_ROW "%-5s %-26s %10s %14s %14s %14s\n"
#define FUNCTION_ROW "%-26s %10s %9s %11s %11s %11s\n"
/* From this share of the run on, the profile shows more of the probes than a user expects. */
#define DISTURBING_SHARE 0.05

/* Over all ranks. One that never called it has spent no time there. */
struct function_sum {
	const char *name;
	uint64_t calls, sum_ns, least_ns, most_ns;
	size_t rank_count;
	bool is_untimed;
};

struct job_sum {
	struct function_sum *functions; /* by falling time */
	size_t function_count, function_capacity;
	uint64_t calls, run_ns, mpi_ns, probes_ns;
	bool lacks_cost;
};

struct text {
	char chars[NUMBER_MAX + 1];
};

/* A dash for a negative number, which means unknown. */
static struct text text_of(int64_t number, unsigned decimals)
{
	struct text text = { { '-' } };

	if (number >= 0 && decimals)
		format_decimal(text.chars, (uint64_t)number, decimals);
	else if (number >= 0)
		format_u64(text.chars, (uint64_t)number);
	return text;
}

static const char *function_name(struct buffer *name, const char *without_prefix)
{
	buffer_clear(name);
	buffer_add(name, "MPI_");
	buffer_add_printable(name, without_prefix);
	return buffer_string(name);
}

static struct function_sum *find_function(struct job_sum *job, const char *name)
{
	struct function_sum *sum = job->functions;

	for (size_t i = 0; i < job->function_count; i++)
		if (strcmp(sum[i].name, name) == 0)
			return &sum[i];
	sum = ARRAY_APPEND(job->functions, job->function_count, job->function_capacity);
	*sum = (struct function_sum){ .name = name, .least_ns = UINT64_MAX };
	return sum;
}

static void add_to_job(struct job_sum *job, const struct recording *rank)
{
	uint64_t first_ns = UINT64_MAX, last_ns = 0;

	for (size_t i = 0; i < rank->summary.function_count; i++) {
		const struct function_total *function = &rank->functions[i];
		const struct mpi_total *total = &function->total;
		uint64_t time_ns = total->time_ns < MPI_TIME_UNKNOWN ? total->time_ns : 0;
		struct function_sum *sum;

		if (!total->calls)
			continue;
		sum = find_function(job, function->name);
		sum->is_untimed |= total->time_ns >= MPI_TIME_UNKNOWN;
		sum->calls += total->calls;
		sum->sum_ns += time_ns;
		sum->least_ns = MIN(sum->least_ns, time_ns);
		sum->most_ns = MAX(sum->most_ns, time_ns);
		sum->rank_count++;
		job->calls += total->calls;
		job->mpi_ns += time_ns;
		job->probes_ns += total->calls * function->probe_ns;
		job->lacks_cost |= !function->probe_ns;
		first_ns = MIN(first_ns, total->first_ns);
		last_ns = MAX(last_ns, total->last_ns);
	}
	job->run_ns += last_ns - MIN(first_ns, last_ns);
}

static int compare_sums(const void *left, const void *right)
{
	const struct function_sum *a = left, *b = right;

	return (a->sum_ns < b->sum_ns) - (a->sum_ns > b->sum_ns) ?: strcmp(a->name, b->name);
}

static double share_of_run(const struct job_sum *job, uint64_t ns)
{
	return job->run_ns ? (double)ns / (double)job->run_ns : 0;
}

static void add_shares(const struct job_sum *job, size_t rank_count, struct buffer *out)
{
	double probes = MIN(share_of_run(job, job->probes_ns), 1);

	buffer_printf(out, "Run: %.3f s a rank, from its first call to its last; %.1f%% in MPI\n",
		      (double)job->run_ns / 1e9 / (double)rank_count,
		      100 * share_of_run(job, job->mpi_ns));
	if (job->lacks_cost) {
		buffer_add(out, "Probes: their cost could not be measured\n");
		return;
	}
	buffer_printf(out, "Probes: at least %.*f%% of the run, at %.1f us a call\n",
		      probes < 0.001 ? 4 : 1, 100 * probes,
		      (double)job->probes_ns / 1e3 / (double)MAX(job->calls, 1));
	if (probes >= DISTURBING_SHARE)
		buffer_add(
			out,
			"Tracing has slowed this job. 'bpfsample explain -- COMMAND' shows its time in MPI undisturbed.\n");
}

static void add_functions(const struct job_sum *job, size_t rank_count, struct buffer *out)
{
	AUTO_BUFFER struct buffer name = { 0 };

	buffer_printf(out, "\n" FUNCTION_ROW, "Function", "Calls", "Run [%]", "Least [s]",
		      "Mean [s]", "Most [s]");
	for (size_t i = 0; i < job->function_count; i++) {
		const struct function_sum *sum = &job->functions[i];
		uint64_t least_ns = sum->rank_count < rank_count ? 0 : sum->least_ns;
		int64_t cells[] = { (int64_t)(1000 * share_of_run(job, sum->sum_ns) + 0.5),
				    (int64_t)(least_ns / 1000),
				    (int64_t)(sum->sum_ns / rank_count / 1000),
				    (int64_t)(sum->most_ns / 1000) };

		for (size_t j = 0; sum->is_untimed && j < ARRAY_SIZE(cells); j++)
			cells[j] = -1;
		buffer_printf(out, FUNCTION_ROW, function_name(&name, sum->name),
			      text_of((int64_t)sum->calls, 0).chars, text_of(cells[0], 1).chars,
			      text_of(cells[1], 6).chars, text_of(cells[2], 6).chars,
			      text_of(cells[3], 6).chars);
	}
}

/* An unknown time is negative here, and so comes last. */
static int compare_totals(const void *left, const void *right)
{
	const struct function_total *a = left, *b = right;
	int64_t a_ns = (int64_t)a->total.time_ns, b_ns = (int64_t)b->total.time_ns;

	return (a_ns < b_ns) - (a_ns > b_ns) ?: strcmp(a->name, b->name);
}

static void add_rank(struct recording *rank, struct buffer *out)
{
	AUTO_BUFFER struct buffer name = { 0 };

	qsort(rank->functions, rank->summary.function_count, sizeof(*rank->functions),
	      compare_totals);
	for (size_t i = 0; i < rank->summary.function_count; i++) {
		const struct function_total *function = &rank->functions[i];

		if (function->total.calls)
			buffer_printf(out, RANK_ROW, text_of(rank->summary.rank, 0).chars,
				      function_name(&name, function->name),
				      text_of((int64_t)function->total.calls, 0).chars,
				      text_of(function->volume.send_bytes, 0).chars,
				      text_of(function->volume.receive_bytes, 0).chars,
				      text_of((int64_t)function->total.time_ns, 9).chars);
	}
}

void profile_format(struct recordings *all, struct buffer *out)
{
	const struct recording_summary *first = &all->items[0].summary;
	struct job_sum job = { 0 };

	buffer_printf(out, "Library: %s\nRanks: %u\nCompute: %s\n", mpi_abis[first->family].name,
		      first->world_size,
		      first->compute_unit == COMPUTE_TIME ? "CPU time in ns" : "instructions");
	for (size_t i = 0; i < all->count; i++)
		add_to_job(&job, &all->items[i]);
	if (job.function_count)
		qsort(job.functions, job.function_count, sizeof(*job.functions), compare_sums);
	add_shares(&job, all->count, out);
	add_functions(&job, all->count, out);
	free(job.functions);
	buffer_printf(out, "\n" RANK_ROW, "Rank", "Function", "Calls", "Send [B]", "Receive [B]",
		      "Time [s]");
	for (size_t i = 0; i < all->count; i++)
		add_rank(&all->items[i], out);
}
