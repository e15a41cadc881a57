#include "trace/mpi/command.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/options.h"
#include "lib/bpf/loading.h"
#include "trace/mpi/compute.h"
#include "trace/mpi/job.h"
#include "trace/mpi/tracer.h"

#define BUFFER_MIB_MAX 2048

struct settings {
	const char *folder_path;
	struct tracer_settings tracer;
	bool joins, is_verbose;
};

static int parse_compute(void *target, const char *text, struct error *err)
{
	bool is_time = span_is_any_case(span_of(text), "time");

	if (!is_time && !span_is_any_case(span_of(text), "instructions"))
		return error_set(err, "write instructions or time", "'%s' is no unit of compute",
				 text);
	*(enum compute_unit *)target = is_time ? COMPUTE_TIME : COMPUTE_INSTRUCTIONS;
	return 0;
}

static int parse_buffer(void *target, const char *text, struct error *err)
{
	uint64_t mib;

	if (!span_to_u64(span_of(text), &mib) || !mib || mib > BUFFER_MIB_MAX || (mib & (mib - 1)))
		return error_set(err, "write a number of MiB, such as 256",
				 "'%s' is not a power of two from 1 to %d", text, BUFFER_MIB_MAX);
	*(uint32_t *)target = (uint32_t)mib << 20;
	return 0;
}

#define AT(member) offsetof(struct settings, member)

static const struct option_spec options[] = {
	{ 'o', "output", "DIR", "where rank-N.txt, index.txt and profile.txt go", option_string,
	  AT(folder_path) },
	{ 0, "compute", "UNIT",
	  "instructions, or time (CPU time in ns); the default\nis instructions if this machine counts them",
	  parse_compute, AT(tracer.compute_unit) },
	{ 0, "part", NULL, "COMMAND has only some of the job's ranks: keep\ntheir calls in DIR",
	  option_flag, AT(tracer.place.keeps_files) },
	{ 0, "join", NULL, "make the trace from the parts in DIR", option_flag, AT(joins) },
	{ 0, "buffer", "MIB",
	  "the kernel's buffer for calls; by default 1 for\neach CPU, and at least 32",
	  parse_buffer, AT(tracer.buffer_bytes) },
	{ 0, "verbose", NULL, "show libbpf's messages", option_flag, AT(is_verbose) },
	{ 0 },
};

static const struct command_spec command = {
	.name = "bpfsample mpitrace",
	.usage = "Usage: bpfsample mpitrace -o DIR [OPTION]... -- mpirun -n 4 ./app\n"
		 "       mpirun -n 64 bpfsample mpitrace -o DIR --part -- ./app\n"
		 "       bpfsample mpitrace -o DIR --join\n"
		 "Write a trace of an unmodified MPI program that SimGrid can replay, and print\n"
		 "a profile of its calls. Needs root, except with --join.",
	.options = options,
};

static int join(const struct folder *folder)
{
	struct recordings all = { 0 };
	bool is_written = false;
	struct error err;

	if (recordings_load(&all, folder, &err) < 0) {
		error_print(&err);
	} else {
		folder_remove_trace(folder);
		is_written = job_write(&all, folder);
	}
	for (size_t i = 0; is_written && i < all.count; i++)
		unlinkat(folder->fd, all.items[i].file_name, 0);
	recordings_free(&all);
	return is_written ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void report_part(const struct recordings *all)
{
	for (size_t i = 0; i < all->count; i++) {
		struct recording_summary summary = all->items[i].summary;

		if (!summary.failure.cause[0])
			continue;
		error_prefix(&summary.failure, "rank %u", summary.rank);
		error_print(&summary.failure);
	}
}

static int trace(const struct tracer_settings *settings, struct child *child)
{
	struct recordings all = { 0 };
	bool has_failed = false;
	struct error err;
	int status;

	if (tracer_run(settings, child, &all, &err) < 0) {
		error_print(&err);
		has_failed = true;
	} else if (settings->place.keeps_files) {
		report_part(&all);
	} else if (all.count) {
		has_failed = !job_write(&all, settings->place.folder);
	}
	recordings_free(&all);
	/* This ends a command that was never released. */
	fd_close(&child->gate_fd);
	status = child_wait(child);
	/* A part keeps the rank's status, or the launcher would end the job. --join will refuse. */
	return status || settings->place.keeps_files ? status : has_failed;
}

static int prepare(struct settings *settings, char **words, struct child *child, struct error *err)
{
	loading_set_verbose(settings->is_verbose);
	if (loading_check_privilege(err) < 0 || loading_check_btf(err) < 0 ||
	    compute_choose(&settings->tracer.compute_unit, err) < 0)
		return -1;
	return child_fork(child, words, err);
}

static char **parse(struct settings *settings, int argc, char **argv)
{
	struct arguments arguments = options_parse(&command, argc, argv, settings);
	bool has_command = arguments.after_dashes && arguments.after_dashes[0];

	if (arguments.operands.count)
		usage_error(&command, "put '--' before the command '%s'",
			    arguments.operands.items[0]);
	if (!settings->folder_path)
		usage_error(&command, "name a folder with -o");
	if (settings->joins && (has_command || settings->tracer.place.keeps_files))
		usage_error(&command, "--join takes neither a command nor --part");
	if (!settings->joins && !has_command)
		usage_error(&command, "give the job's command after '--'");
	return arguments.after_dashes;
}

int mpitrace_command(int argc, char **argv)
{
	struct folder folder;
	struct settings settings = { .tracer.place.folder = &folder };
	char **words = parse(&settings, argc, argv);
	struct child child = { 0 };
	struct error err;
	int status;

	if ((!settings.joins && prepare(&settings, words, &child, &err) < 0) ||
	    folder_open(&folder, settings.folder_path, &err) < 0) {
		error_print(&err);
		return EXIT_FAILURE;
	}
	/* After the fork, as the job must keep its own. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	status = settings.joins ? join(&folder) : trace(&settings.tracer, &child);
	folder_close(&folder);
	return status;
}
