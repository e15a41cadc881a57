#include "trace/mpi/ranks.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "mpi.skel.h"
#include "trace/mpi/compute.h"
#include "trace/mpi/environment.h"
#include "trace/mpi/probe_plan.h"

/*
 * Watching slows a system call by some 10 us. The dynamic linker makes about 10 for a library. A
 * launcher's children get longer, as an interpreter loads MPI late.
 */
#define WATCHED_CALLS 4000
#define WATCHED_CALLS_OF_A_RANK 100000

struct known_file {
	bool is_examined, is_mpi;
	struct library library;
	struct probes probes;
};

static unsigned on_program(void *context, pid_t pid)
{
	uint32_t rank, world_size;

	return environment_read_rank(pid, FAMILY_UNKNOWN, &rank, &world_size) ?
		       WATCHED_CALLS_OF_A_RANK :
		       WATCHED_CALLS;
}

static struct known_file *examine(struct ranks *ranks, const char *path)
{
	struct known_file *file;
	struct binary binary;
	struct stat status;
	struct error ignored;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return NULL;
	file = index_item(&ranks->files,
			  KEY_OF(status.st_dev, status.st_ino, (uint64_t)status.st_mtime),
			  sizeof(*file));
	if (!file->is_examined && binary_open(&binary, path, &ignored) == 0) {
		file->is_mpi = library_take(&file->library, &binary);
		binary_close(&binary);
	}
	file->is_examined = true;
	return file;
}

static int add_probes(struct ranks *ranks, struct known_file *file, struct error *err)
{
	uint32_t first_plan = ranks->plan_count;

	if (file->probes.group_count)
		return 0;
	for (size_t i = 0; i < file->library.function_count; i++) {
		struct mpi_plan plan = file->library.functions[i].signature.plan;
		uint32_t index = ranks->plan_count++;

		plan.function = (uint16_t)i;
		if (bpf_map_update_elem(bpf_map__fd(ranks->skeleton->maps.plans), &index, &plan, 0))
			return error_set(err, NULL,
					 "the job's MPI libraries have over %d functions",
					 MPI_PLANS_MAX);
	}
	return probe_plan_add(&file->probes, &file->library, ranks->skeleton->progs.on_instruction,
			      first_plan, err);
}

static int add_process(struct ranks *ranks, const struct library *library, pid_t pid,
		       struct error *err)
{
	struct mpi_process told = { .slot = (uint32_t)ranks->count };
	struct traced_process *process;

	if (ranks->count == MPI_SLOTS_MAX)
		return error_set(err, "trace the job's mpirun alone",
				 "over %d processes have loaded MPI", MPI_SLOTS_MAX);
	process = ARRAY_APPEND(ranks->processes, ranks->count, ranks->capacity);
	process->library = library;
	environment_read_rank(pid, library->family, &process->rank, &process->world_size);
	told.world_size = process->world_size;
	process->counter_fd = compute_open(ranks->compute_unit, pid);
	if (process->counter_fd < 0 ||
	    bpf_map_update_elem(bpf_map__fd(ranks->skeleton->maps.counters), &told.slot,
				&process->counter_fd, 0) ||
	    bpf_map_update_elem(bpf_map__fd(ranks->skeleton->maps.processes), &pid, &told, 0))
		return error_set(err, NULL, "rank %u: cannot count what it computes: %s",
				 process->rank, strerror(errno));
	return 0;
}

static struct probes *on_code(void *context, pid_t pid, const char *path)
{
	struct ranks *ranks = context;
	struct known_file *file = ranks->failure.cause[0] ? NULL : examine(ranks, path);

	if (!file || !file->is_mpi || add_probes(ranks, file, &ranks->failure) < 0 ||
	    add_process(ranks, &file->library, pid, &ranks->failure) < 0)
		return NULL;
	return &file->probes;
}

void ranks_init(struct ranks *ranks, struct mpi_bpf *skeleton, enum compute_unit compute_unit)
{
	*ranks = (struct ranks){ .skeleton = skeleton,
				 .compute_unit = compute_unit,
				 .chooser = { ranks, on_program, on_code } };
}

static void close_file(void *value)
{
	struct known_file *file = value;

	probes_free(&file->probes);
	library_close(&file->library);
	free(file);
}

void ranks_free(struct ranks *ranks)
{
	for (size_t i = 0; i < ranks->count; i++)
		fd_close(&ranks->processes[i].counter_fd);
	free(ranks->processes);
	index_free(&ranks->files, close_file);
}
