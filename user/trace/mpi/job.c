#include "trace/mpi/job.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "trace/mpi/deadlock_check.h"
#include "trace/mpi/profile.h"
#include "trace/mpi/translate.h"

#define PRINTED_REFUSALS_MAX 8

struct job {
	struct recordings *all;
	const struct folder *folder;
	size_t refusal_count;
	size_t file_count; /* the ranks below this have a file that we created */
};

static void refuse(struct job *job, const struct error *refusal)
{
	if (job->refusal_count++ < PRINTED_REFUSALS_MAX)
		error_print(refusal);
}

static void refuse_rank(struct job *job, const struct recording *recording, struct error refusal)
{
	error_prefix(&refusal, "rank %u", recording->summary.rank);
	refuse(job, &refusal);
}

static int compare_ranks(const void *a, const void *b)
{
	return (int)((const struct recording *)a)->summary.rank -
	       (int)((const struct recording *)b)->summary.rank;
}

static int check_world(const struct recordings *all, struct error *err)
{
	const struct recording_summary *first = &all->items[0].summary;
	size_t present = 0;

	for (size_t i = 0; i < all->count; i++) {
		const struct recording_summary *summary = &all->items[i].summary;

		if (summary->world_size != first->world_size ||
		    (i && summary->rank == all->items[i - 1].summary.rank))
			return error_set(
				err,
				"trace one job into an empty folder, started by its library's mpirun or by srun",
				"rank %u: MPI_Init: the processes are not of one job",
				summary->rank);
		if (summary->compute_unit != first->compute_unit)
			return error_set(
				err, "give all of them the same --compute",
				"rank %u: its compute has another unit than that of rank %u",
				summary->rank, first->rank);
		present += summary->rank == i;
	}
	if (present < first->world_size)
		return error_set(err, "if it ran on another node, use --part and --join",
				 "rank %zu: MPI_Init: not seen, as for %zu of the %u ranks in all",
				 present, first->world_size - all->count, first->world_size);
	return 0;
}

/* The totals tell this much even where the records cannot be used. A spawn explains a second world.
 */
static void name_refused_function(struct job *job, const struct recording *recording)
{
	for (size_t i = 0; i < recording->summary.function_count; i++) {
		const struct function_total *called = &recording->functions[i];
		const char *lack = called->total.calls ? function_find(called->name)->refusal :
							 NULL;
		struct error refusal;

		if (lack) {
			error_format(&refusal, NULL, "MPI_%s: replay has no %s", called->name,
				     lack);
			refuse_rank(job, recording, refusal);
			return;
		}
	}
}

static bool check_recordings(struct job *job)
{
	struct recordings *all = job->all;
	struct error err;

	for (size_t i = 0; i < all->count; i++)
		if (all->items[i].summary.failure.cause[0])
			refuse_rank(job, &all->items[i], all->items[i].summary.failure);
	if (check_world(all, &err) < 0)
		refuse(job, &err);
	for (size_t i = 0; job->refusal_count && i < all->count; i++)
		name_refused_function(job, &all->items[i]);
	return !job->refusal_count;
}

static char *rank_file_name(size_t rank)
{
	return xasprintf("rank-%zu.txt", rank);
}

static void remove_ranks(struct job *job)
{
	while (job->file_count) {
		AUTO_FREE char *name = rank_file_name(--job->file_count);

		unlinkat(job->folder->fd, name, 0);
	}
}

static void write_rank(struct job *job, struct recording *recording, struct communicators *comms,
		       struct span *trace)
{
	AUTO_FREE char *name = rank_file_name(recording->summary.rank);
	AUTO_CLOSE int fd = -1;
	struct error err;
	int write_errno;

	if (!job->refusal_count && (fd = folder_create(job->folder, name, &err)) < 0)
		refuse(job, &err);
	job->file_count += fd >= 0;
	if (translate_rank(recording, comms, fd, &write_errno, &err) < 0) {
		refuse_rank(job, recording, err);
	} else if (fd >= 0 && (write_errno || fsync(fd) < 0 || file_map(fd, trace) < 0)) {
		folder_write_error(job->folder, name, write_errno ? write_errno : errno, &err);
		refuse(job, &err);
	}
}

static void write_ranks(struct job *job)
{
	struct recordings *all = job->all;
	AUTO_FREE struct span *traces = xcalloc(all->count, sizeof(*traces));
	struct communicators comms;
	struct error err;

	communicators_init(&comms, all->count);
	for (size_t i = 0; i < all->count; i++)
		translate_collect_members(&all->items[i], &comms);
	communicators_settle(&comms);
	for (size_t i = 0; i < all->count; i++)
		write_rank(job, &all->items[i], &comms, &traces[i]);
	communicators_free(&comms);
	if (!job->refusal_count && check_for_deadlock(traces, all->count, &err) < 0)
		refuse(job, &err);
	for (size_t i = 0; i < all->count; i++)
		file_unmap(&traces[i]);
}

static void write_profile(struct job *job)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct error err;

	profile_format(job->all, &text);
	fd_write_all(STDOUT_FILENO, buffer_span(&text));
	if (folder_write(job->folder, PROFILE_NAME, buffer_span(&text), &err) < 0)
		refuse(job, &err);
}

static void write_index(struct job *job)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct error err;

	for (size_t rank = 0; rank < job->all->count; rank++)
		buffer_printf(&text, "%s/rank-%zu.txt\n", job->folder->path, rank);
	if (folder_write(job->folder, INDEX_NAME, buffer_span(&text), &err) < 0)
		refuse(job, &err);
}

bool job_write(struct recordings *all, const struct folder *folder)
{
	struct job job = { .all = all, .folder = folder };

	qsort(all->items, all->count, sizeof(*all->items), compare_ranks);
	if (check_recordings(&job))
		write_ranks(&job);
	if (job.refusal_count)
		remove_ranks(&job);
	write_profile(&job);
	if (!job.refusal_count)
		write_index(&job);
	if (!job.refusal_count)
		return true;
	remove_ranks(&job);
	if (job.refusal_count > PRINTED_REFUSALS_MAX)
		notice("and %zu more", job.refusal_count - PRINTED_REFUSALS_MAX);
	notice("no trace was written to %s", folder->path);
	return false;
}
