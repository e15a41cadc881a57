/*
 * Does the least that a tool could, until it is killed. US is a period in microseconds.
 *   floor tracepoints NAME...       an empty tp_btf program on each
 *   floor tick|forced|timer CPU US  a cpu-clock event, a forced read or a bpf_timer, each empty
 *   floor copy TO FROM... US        appends files to another, again and again; FROM:N is the
 *                                   first N bytes
 *   floor stats                     has the kernel time all BPF programs
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "floor.skel.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/pmu/group.h"

static int must(int result, const char *what)
{
	if (result < 0)
		err(EXIT_FAILURE, "%s", what);
	return result;
}

static struct bpf_program *load(const char *name, const char *tracepoint)
{
	struct floor_bpf *bpf = floor_bpf__open();
	struct bpf_program *program;

	if (!bpf)
		err(EXIT_FAILURE, "open");
	program = bpf_object__find_program_by_name(bpf->obj, name);
	bpf_program__set_autoload(program, true);
	bpf_map__set_autocreate(bpf->maps.timers, program == bpf->progs.start_timer);
	if (tracepoint)
		must(bpf_program__set_attach_target(program, 0, tracepoint), tracepoint);
	must(floor_bpf__load(bpf), name);
	return program; /* NOLINT(clang-analyzer-unix.Malloc): needed until we are killed */
}

static void force_reads(int cpu, long period_us)
{
	int fd = bpf_program__fd(load("on_demand", NULL));

	for (;; usleep(period_us)) {
		LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

		must(bpf_prog_test_run_opts(fd, &options), "forced read");
	}
}

static void start_timer(int cpu, long period_us)
{
	struct __sk_buff context = { .mark = period_us };
	char packet[64] = "";
	LIBBPF_OPTS(bpf_test_run_opts, options, .data_in = packet, .data_size_in = sizeof(packet),
		    .ctx_in = &context, .ctx_size_in = sizeof(context));
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	must(sched_setaffinity(0, sizeof(only), &only), "affinity");
	must(bpf_prog_test_run_opts(bpf_program__fd(load("start_timer", NULL)), &options), "timer");
	if (options.retval)
		errx(EXIT_FAILURE, "this kernel has no pinned timers");
}

static void start_tick(int cpu, long period_us)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period_us * NS_PER_US,
		.pinned = 1,
	};

	must(event_open(&attr, cpu, -1), "cpu-clock");
}

static void copy(const char *to, char **from, int count, long period_us)
{
	int out = must(open(to, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0644), to);
	struct buffer text = { 0 }, all = { 0 };
	size_t limits[count];
	int in[count];

	for (int i = 0; i < count; i++) {
		char *limit = from[i], *path = strsep(&limit, ":");

		in[i] = must(open(path, O_RDONLY), path);
		limits[i] = limit ? strtoul(limit, NULL, 10) : SIZE_MAX;
	}
	for (;; usleep(period_us)) {
		buffer_clear(&all);
		for (int i = 0; i < count; i++) {
			must(file_reread_list(in[i], limits[i], &text), from[i]);
			buffer_add_span(&all, buffer_span(&text));
		}
		must(fd_write_all(out, buffer_span(&all)), to);
	}
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	int cpu = argc == 4 ? (int)strtol(argv[2], NULL, 10) : 0;
	long period_us = strtol(argv[argc - 1], NULL, 10);

	if (strcmp(mode, "tracepoints") == 0) {
		for (int i = 2; i < argc; i++)
			must(bpf_program__attach(load("on_tracepoint", argv[i])) ? 0 : -1, argv[i]);
	} else if (strcmp(mode, "stats") == 0) {
		must(bpf_enable_stats(BPF_STATS_RUN_TIME), mode);
	} else if (strcmp(mode, "tick") == 0 && argc == 4) {
		start_tick(cpu, period_us);
	} else if (strcmp(mode, "forced") == 0 && argc == 4) {
		force_reads(cpu, period_us);
	} else if (strcmp(mode, "timer") == 0 && argc == 4) {
		start_timer(cpu, period_us);
	} else if (strcmp(mode, "copy") == 0 && argc >= 5) {
		copy(argv[2], argv + 3, argc - 4, period_us);
	} else {
		errx(EXIT_FAILURE, "wrong usage; see the top of floor.c");
	}
	return pause();
}
