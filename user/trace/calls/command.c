#include "trace/calls/command.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/options.h"
#include "lib/bpf/loading.h"
#include "lib/log/output_file.h"
#include "trace/calls/counting.h"
#include "trace/calls/lines.h"
#include "trace/calls/probe_plan.h"
#include "trace/uprobes/follow.h"
#include "trace/uprobes/locate.h"

struct calls_settings {
	uint64_t interval_ns, pid;
	const char *output;
	enum row_format format;
	enum failure_rule rule;
	bool verbose;
	struct arguments arguments;
};

struct session {
	struct calls_settings settings;
	struct functions functions;
	struct counting counting;
	struct child child;
	struct output_file output;
	uint64_t start_ms;
	bool has_reported, output_failed;
};

static int option_failure_rule(void *target, const char *text, struct error *err)
{
	static const char *const names[] = {
		[FAIL_NEGATIVE] = "negative", [FAIL_NONZERO] = "nonzero", [FAIL_NULL] = "null"
	};

	for (enum failure_rule rule = FAIL_NEGATIVE; rule <= FAIL_NULL; rule++)
		if (strcasecmp(text, names[rule]) == 0) {
			*(enum failure_rule *)target = rule;
			return 0;
		}
	return error_set(err, "use negative, nonzero or null", "there is no rule '%s'", text);
}

#define SETTING(member) offsetof(struct calls_settings, member)

static const struct option_spec options[] = {
	{ 'p', "pid", "PID", "a running process, until it ends or Ctrl-C", option_count,
	  SETTING(pid) },
	{ 'i', "interval", "TIME", "also print the figures so far this often", option_interval,
	  SETTING(interval_ns) },
	{ 'o', "output", "FILE", "write to FILE; default stdout", option_string, SETTING(output) },
	{ 0, "format", "FORMAT", "text (default), csv or json", option_row_format,
	  SETTING(format) },
	{ 0, "fail", "RULE", "which results are failures: negative or nonzero (an int), or null",
	  option_failure_rule, SETTING(rule) },
	{ 0, "verbose", NULL, "show why the kernel refuses a BPF program", option_flag,
	  SETTING(verbose) },
	{ 0 },
};

static const struct command_spec command = {
	.name = "bpfsample calls",
	.usage = "Usage: bpfsample calls [OPTIONS] BINARY:FUNCTION... (-p PID | -- COMMAND...)\n"
		 "Count and time calls of functions in a process, its threads and its children.\n"
		 "BINARY is a path or a library's name. FUNCTION may be a glob. Needs root.",
	.options = options,
	.epilogue =
		"Example: sudo bpfsample calls --fail negative libc:read './app:solve*' -- ./app",
};

static void parse_settings(struct calls_settings *settings, int argc, char **argv)
{
	struct arguments arguments = options_parse(&command, argc, argv, settings);

	if (!arguments.operands.count)
		usage_error(&command, "name at least one BINARY:FUNCTION");
	for (size_t i = 0; i < arguments.operands.count; i++) {
		const char *word = arguments.operands.items[i], *colon = strchr(word, ':');

		if (!colon || colon == word || !colon[1] || colon[1] == ':')
			usage_error(&command, "'%s' is not BINARY:FUNCTION, as in libc:read", word);
	}
	if (!settings->pid == !(arguments.after_dashes && arguments.after_dashes[0]))
		usage_error(&command, "give either -p PID or -- COMMAND");
	if (settings->pid > INT_MAX)
		usage_error(&command, "%" PRIu64 " is no process id", settings->pid);
	settings->arguments = arguments;
}

static int find_functions(struct session *session, const char *program, struct error *err)
{
	const struct string_list *words = &session->settings.arguments.operands;
	pid_t pid = (pid_t)session->settings.pid;

	if (pid && kill(pid, 0) < 0 && errno == ESRCH)
		return error_set(err, "check the id with ps", "there is no process %d", pid);
	session->functions =
		(struct functions){ .pid = pid,
				    .program = program,
				    .needs_results = session->settings.rule != FAIL_UNKNOWN };
	for (size_t i = 0; i < words->count; i++) {
		struct span rest = span_of(words->items[i]);
		AUTO_FREE char *binary = span_dup(span_take_until(&rest, ':'));

		if (functions_add(&session->functions, binary, rest.data, err) < 0)
			return -1;
	}
	for (size_t i = 0; i < session->functions.file_count; i++)
		probe_plan_finish(&session->functions.files[i]);
	return 0;
}

static bool checks_leaks(const struct binary *binary)
{
	for (size_t i = 0; i < binary->symbol_count; i++)
		if (fnmatch("__[al]san_init", binary->symbols[i].name, 0) == 0)
			return true;
	return false;
}

/* The check at exit wants to ptrace its own process, and fails the run if it cannot. */
static void turn_leak_check_off(void)
{
	const char *given = getenv("LSAN_OPTIONS");
	AUTO_FREE char *joined = xasprintf("%s:detect_leaks=0", given ? given : "");

	setenv("LSAN_OPTIONS", joined, 1);
}

static int fork_command(struct session *session, struct error *err)
{
	if (session->settings.pid)
		return 0;
	for (size_t i = 0; i < session->functions.file_count; i++)
		if (checks_leaks(&session->functions.files[i].binary))
			turn_leak_check_off();
	return child_fork(&session->child, session->settings.arguments.after_dashes, err);
}

static int write_output(const struct session *session, struct span text, struct error *err)
{
	if (!session->has_reported && output_file_empty(&session->output, err) < 0)
		return -1;
	if (fd_write_all(session->output.fd, text) < 0)
		return error_set(err, NULL, "cannot write to %s: %s", session->output.name,
				 strerror(errno));
	return 0;
}

static void report(struct session *session, bool is_end)
{
	enum row_format format = session->settings.format;
	const struct functions *functions = &session->functions;
	AUTO_BUFFER struct buffer out = { 0 };
	struct calls_line line = { .start_ms = session->start_ms,
				   .end_ms = clock_ns(CLOCK_REALTIME) / NS_PER_MS,
				   .knows_failure = session->settings.rule != FAIL_UNKNOWN };
	struct error err;

	if (session->output_failed)
		return;
	calls_add_heading(&out, format, !session->has_reported);
	for (size_t i = 0; i < functions->count; i++) {
		line.binary = functions->files[functions->items[i].file].binary.path;
		line.function = functions->items[i].name;
		line.statistics = counting_read(&session->counting, i, is_end);
		calls_add_line(&out, format, &line);
	}
	if (write_output(session, buffer_span(&out), &err) < 0) {
		error_print(&err);
		session->output_failed = true;
	}
	session->has_reported = true;
}

static void explain_gaps(const struct session *session)
{
	const struct functions *functions = &session->functions;
	AUTO_FREE bool *was_called = xcalloc(functions->file_count, sizeof(bool));
	uint64_t lost = 0;

	for (size_t i = 0; i < functions->count; i++) {
		struct statistics statistics = counting_read(&session->counting, i, true);

		lost += statistics.lost;
		was_called[functions->items[i].file] |= statistics.timed || statistics.lost;
	}
	if (lost)
		notice("lost calls: %" PRIu64
		       ". They are in the totals, but have no time or result: "
		       "they never returned, ended with a jump into another file, or nested too deep",
		       lost);
	for (size_t i = 0; i < functions->file_count; i++)
		if (!was_called[i])
			notice("saw no call in %s; if there were some, they were inlined, or went to "
			       "another copy of that file",
			       functions->files[i].binary.path);
}

/* A command gets our stop signals and is counted to its end. */
static void report_until_end(struct session *session, const struct follower *follower)
{
	uint64_t interval_ns = session->settings.interval_ns, start_ns = monotonic_ns();
	struct signalfd_siginfo stop;

	while (session->child.pid || !session->output_failed) {
		uint64_t now_ns = monotonic_ns();
		uint64_t next_ns =
			interval_ns ? now_ns + interval_ns - (now_ns - start_ns) % interval_ns :
				      UINT64_MAX;
		enum follow_event event = follow_wait(follower, next_ns, &stop);

		if (event == FOLLOW_TIME)
			report(session, false);
		else if (event == FOLLOW_ENDED || !session->child.pid)
			return;
		/* What the terminal sends has reached the command already. */
		else if (stop.ssi_code != SI_KERNEL)
			kill(session->child.pid, (int)stop.ssi_signo);
	}
}

/* Gives the exit status, or -1. */
static int count_calls(struct session *session, struct error *err)
{
	pid_t pid = (pid_t)session->settings.pid;
	struct follower *follower;
	int status;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	session->start_ms = clock_ns(CLOCK_REALTIME) / NS_PER_MS;
	follower = follow_start(&session->counting.probes, NULL, pid ? NULL : &session->child, pid,
				err);
	if (!follower)
		return -1;
	if (!follow_has_run(follower)) {
		follow_stop(follower, err);
		return child_wait(&session->child);
	}
	if (pid)
		notice("counting calls in process %d until it ends; Ctrl-C stops earlier", pid);
	report_until_end(session, follower);
	status = follow_stop(follower, err);
	report(session, true);
	if (status < 0) {
		error_prefix(err, "the counts are too low");
		return -1;
	}
	explain_gaps(session);
	status = pid ? EXIT_SUCCESS : child_wait(&session->child);
	return session->output_failed && !status ? EXIT_FAILURE : status;
}

int calls_command(int argc, char **argv)
{
	struct session session = { .settings.format = ROW_TEXT };
	const struct calls_settings *settings = &session.settings;
	AUTO_FREE char *program = NULL;
	struct error err;
	int status = -1;

	parse_settings(&session.settings, argc, argv);
	loading_set_verbose(settings->verbose);
	program = settings->pid ? xasprintf("/proc/%" PRIu64 "/exe", settings->pid) :
				  locate_program(settings->arguments.after_dashes[0]);
	if (find_functions(&session, program, &err) == 0 && fork_command(&session, &err) == 0 &&
	    counting_open(&session.counting, &session.functions, settings->rule, &err) == 0 &&
	    output_file_open(&session.output, settings->output, OUTPUT_RESULT, &err) == 0)
		status = count_calls(&session, &err);
	if (status < 0)
		error_print(&err);
	counting_close(&session.counting);
	functions_free(&session.functions);
	free(settings->arguments.operands.items);
	return status < 0 ? EXIT_FAILURE : status;
}
