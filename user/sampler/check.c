/* `bpfsample check`: what this node can measure, found by trying it. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/bpf/loading.h"
#include "sampler/commands.h"
#include "sampler/jobs/layout.h"
#include "sampler/recorder.h"

#define TRIAL_NS (50 * NS_PER_MS)

struct verdict {
	struct checklist list;
	bool is_essential; /* counters or traffic need what is on this list */
	bool failed;
};

static void print_line(struct checklist *list, const char *ability, const char *finding,
		       const struct error *problem)
{
	struct verdict *verdict = (struct verdict *)list;
	const char *trouble = verdict->is_essential ? "FAIL" : "warn";
	AUTO_BUFFER struct buffer raw = { 0 }, line = { 0 };

	buffer_printf(&raw, "%-4s  %-14s %s", problem ? trouble : "ok", ability,
		      problem ? problem->cause : finding);
	if (problem && problem->cure[0])
		buffer_printf(&raw, "; %s", problem->cure);
	buffer_add_printable(&line, buffer_string(&raw));
	puts(buffer_string(&line));
	verdict->failed |= problem && verdict->is_essential;
}

static void check_cgroups(struct checklist *list)
{
	AUTO_FREE char *finding = NULL;
	struct job_layout layout;
	struct error err;
	enum job_tree tree;
	size_t jobs;

	if (job_layout_init(&layout, "", &err) < 0) {
		list->add(list, "cgroups", "", &err);
		return;
	}
	tree = job_layout_find_jobs(&layout, &jobs);
	finding = xasprintf("v%d is at %s, as --jobs needs; jobs of Slurm or PBS now: %zu",
			    tree == TREE_V2 ? 2 : 1, layout.trees[tree].mount, jobs);
	list->add(list, "cgroups", finding, NULL);
}

/* Only the tracer has those BPF programs, so it tries them, and prints what is wrong. */
static void check_uprobes(struct checklist *list)
{
	AUTO_FREE char *tracer = sibling_program("bpfsample-trace");
	struct error err = { .cause = "bpfsample-trace did not run; install it beside bpfsample" };
	int ends[2], status = -1;
	ssize_t length;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) == 0) {
		if ((pid = fork()) == 0) {
			dup2(ends[1], STDOUT_FILENO);
			execl(tracer, tracer, "check", NULL);
			_exit(EXIT_FAILURE);
		}
		close(ends[1]);
		length = read(ends[0], err.cause, sizeof(err.cause) - 1);
		if (length > 0)
			err.cause[length] = '\0';
		close(ends[0]);
		if (pid > 0)
			waitpid(pid, &status, 0);
	}
	list->add(list, "uprobes", "the programs of calls and mpitrace load", status ? &err : NULL);
}

int check_command(int argc, char **argv)
{
	static const struct option_spec options[] = {
		{ 'v', "verbose", NULL, "show libbpf's messages", option_flag, 0 },
		{ 0 },
	};
	static const struct command_spec command = {
		"bpfsample check",
		"Usage: bpfsample check [OPTION]...\n"
		"Try each of the sampler's abilities on this node, and give the cure for those that fail.",
		options,
		"FAIL means no counters or no traffic; warn leaves out something less.\nThe exit status is 0 without a FAIL.",
	};
	const struct settings settings = { .sources = { .interval_ns = DEFAULT_INTERVAL_NS,
							.choice.with = SOURCES_ALL } };
	struct recorder recorder = { .settings = &settings };
	struct verdict verdict = { .list.add = print_line, .is_essential = true };
	struct verdict warnings = { .list.add = print_line };
	struct checklist *list = &verdict.list;
	bool verbose = false;
	struct error err;

	options_parse_alone(&command, argc, argv, &verbose);
	loading_set_verbose(verbose);
	signal(SIGIO, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	print_line(list, "privilege", "may load BPF programs and count on all CPUs",
		   loading_check_privilege(&err) < 0 ? &err : NULL);
	print_line(list, "BTF", "the kernel describes its types",
		   loading_check_btf(&err) < 0 ? &err : NULL);
	if (recorder_open_sources(&recorder, &err) == 0) {
		recorder_sample(&recorder, monotonic_ns(), 0);
		usleep(TRIAL_NS / NS_PER_US);
		recorder_sample(&recorder, monotonic_ns(), 0);
		sources_check(recorder.sources, &warnings.list, list);
	} else {
		print_line(list, "sources", "", &err);
	}
	check_cgroups(&warnings.list);
	check_uprobes(&warnings.list);
	recorder_close(&recorder);
	return verdict.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
