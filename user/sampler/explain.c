/*
 * `bpfsample explain -- COMMAND`. This process only starts the others and waits: the command, a
 * sampler beside it, and the reader. All of them end with it. Without --log the records go straight
 * to the reader, so a run of any length needs no disk space.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/log/output_file.h"
#include "sampler/commands.h"
#include "sampler/jobs/job_table.h"
#include "sampler/sampler.h"
#include "sampler/sources/sources.h"
#include "sampler/stand_in.h"

#define READER "bpfsample-report"
#define COMMAND_NAME_MAX 64

struct request {
	struct settings sampler;
	const char *log;
	const char *format;
	const char *output;
};

static int parse_log(void *target, const char *text, struct error *err)
{
	struct stat status;

	if (strcmp(text, "-") == 0 || (stat(text, &status) == 0 && !S_ISREG(status.st_mode)))
		return error_set(err, "name a file", "a log in '%s' could not be read again", text);
	return option_string(target, text, err);
}

/* The reader would refuse these two only after the command has run. */
static int parse_format(void *target, const char *text, struct error *err)
{
	static const char *const formats[] = { "text", "json", "html" };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (span_is_any_case(span_of(text), formats[i]))
			return option_string(target, formats[i], err);
	return error_set(err, "choose text, json or html", "there is no format '%s'", text);
}

static int parse_output(void *target, const char *text, struct error *err)
{
	AUTO_FREE char *folder = xstrdup(text);
	char *slash = strrchr(folder, '/');
	int is_new = option_string(target, text, err) < 0 ? -1 : output_file_check(text, err);

	if (slash)
		slash[1] = '\0';
	if (is_new == 1 && access(text, F_OK) < 0 && access(slash ? folder : ".", W_OK) < 0)
		return error_set(err, "choose a place that can be written", "cannot write %s: %s",
				 text, strerror(errno));
	return is_new < 0 ? -1 : 0;
}

#define AT(member) offsetof(struct request, member)

static const struct option_spec options[] = {
	{ 0, "log", "FILE", "keep the log: append to FILE; gzip if it ends in .gz", parse_log,
	  AT(log) },
	{ 'i', "interval", "TIME", "time between records; default 1s", option_interval,
	  AT(sampler.sources.interval_ns) },
	{ 0, "without", "SOURCES", "leave these sources out", option_sources,
	  AT(sampler.sources.choice.without) },
	{ 0, "format", "FORMAT", "text (the default), json or html", parse_format, AT(format) },
	{ 'o', "output", "FILE", "write to FILE, not to stdout after the command's output",
	  parse_output, AT(output) },
	{ 'v', "verbose", NULL, "show libbpf's messages", option_flag, AT(sampler.verbose) },
	{ 0 },
};

static const struct command_spec spec = {
	"bpfsample explain",
	"Usage: bpfsample explain [OPTION]... -- COMMAND...\n"
	"Run COMMAND, sample it and its descendants with every source, and say what slowed it.",
	options,
	"It needs root. Under sudo, COMMAND runs as the calling user. The exit status is COMMAND's.",
};

static char **parse_request(struct request *request, int argc, char **argv)
{
	struct arguments arguments = options_parse(&spec, argc, argv, request);
	struct error err;

	if (arguments.operands.count)
		usage_error(&spec, "unexpected '%s' (give logs to read, or a command after --)",
			    arguments.operands.items[0]);
	if (!arguments.after_dashes || !arguments.after_dashes[0])
		usage_error(&spec, "give a command to run after --");
	if (sources_check_choice(&request->sampler.sources.choice, &err) < 0)
		usage_error(&spec, "%s", err.cause);
	if (request->log && request->output && strcmp(request->log, request->output) == 0)
		usage_error(&spec, "--log and -o name the same file");
	return arguments.after_dashes;
}

/* The sampler does not return. It is in no process group that a terminal or a shell signals. */
static pid_t fork_sampler(struct settings *settings, const char *log, int stream[2])
{
	AUTO_BUFFER struct buffer pattern = { 0 };
	pid_t parent = getpid(), pid = fork();

	if (pid)
		return pid;
	signal(SIGTERM, SIG_DFL);
	child_die_with(parent, SIGTERM);
	setsid();
	if (!log) {
		dup2(stream[1], STDOUT_FILENO);
		close(stream[0]);
		close(stream[1]);
		exit(sampler_run(settings));
	}
	for (; *log; log++)
		buffer_add_repeated(&pattern, *log, *log == '%' ? 2 : 1);
	settings->log_pattern = buffer_string(&pattern);
	exit(sampler_run(settings));
}

static bool stop_sampler(pid_t pid)
{
	int status;

	kill(pid, SIGTERM);
	kill(pid, SIGCONT);
	return waitpid(pid, &status, 0) == pid && status == 0;
}

/* It reads the kept log, or else `stream_fd` while the command runs. */
static pid_t fork_reader(const struct request *request, const char *job, int stream_fd,
			 const sigset_t *mask)
{
	const char *log = request->log;
	/* A name must not pass for an option. */
	AUTO_FREE char *path = xasprintf("%s%s", log && log[0] != '/' ? "./" : "", log ?: "-");
	const char *argv[] = { "bpfsample",
			       "explain",
			       "--job",
			       job,
			       "--format",
			       request->format,
			       path,
			       request->output ? "-o" : NULL,
			       request->output,
			       NULL };
	pid_t parent = getpid(), pid = fork();

	if (pid < 0)
		notice("cannot start " READER ": %s", strerror(errno));
	if (pid)
		return pid;
	child_die_with(parent, SIGKILL);
	sigprocmask(SIG_SETMASK, mask, NULL);
	if (!log) {
		/* Out of reach of the signals that are meant for the command. */
		setpgid(0, 0);
		signal(SIGTTOU, SIG_IGN);
		dup2(stream_fd, STDIN_FILENO);
	}
	_exit(sibling_exec(READER, (char **)argv));
}

/* Gives a status as waitpid does: the command's, unless that is 0 and we have failed. */
static int supervise(struct request *request, struct job_command *job, struct error *err)
{
	int stream[2] = { -1, -1 }, status;
	pid_t sampler = -1, reader = 0;
	struct stand_in stand_in;
	bool is_whole;

	/* Not a pipe: we hold the writing end too, and so choose when the reader sees its end. */
	if (request->log || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, stream) == 0)
		sampler = fork_sampler(&request->sampler, request->log, stream);
	/* If the sampler cannot start, the command now ends without having run. */
	fd_close(&job->child.gate_fd);
	if (sampler > 0 && !request->log)
		reader = fork_reader(request, job->id, stream[0], NULL);
	fd_close(&stream[0]);
	if (sampler < 0 || stand_in_start(&stand_in) < 0) {
		fd_close(&stream[1]);
		return error_set(err, "raise the limits on processes and open files",
				 "cannot start the sampler: %s", strerror(errno));
	}
	status = stand_in_wait(&stand_in, job->child.pid);
	is_whole = stop_sampler(sampler);
	if (*job->child.has_run) {
		if (!is_whole)
			notice("the sampler has failed, so the end of the command may be missing");
		stand_in_forget(&stand_in);
		if (request->log)
			reader = fork_reader(request, job->id, -1, &stand_in.mask_before);
		else
			shutdown(stream[1], SHUT_WR);
		is_whole &= reader > 0 && stand_in_wait(&stand_in, reader) == 0;
	} else if (reader > 0) {
		kill(reader, SIGKILL);
		waitpid(reader, NULL, 0);
	}
	fd_close(&stream[1]);
	stand_in_stop(&stand_in);
	return status || is_whole ? status : W_EXITCODE(EXIT_FAILURE, 0);
}

static int run(struct request *request, char **command, struct error *err)
{
	struct job_command job = { .child.dies_with_us = true };
	AUTO_FREE char *id = NULL;
	int status;

	fd_fill_standard();
	sched_getaffinity(0, sizeof(job.cpus), (cpu_set_t *)&job.cpus);
	if (child_fork(&job.child, command, err) < 0)
		return -1;
	/* Whoever writes to the command must see it close its input. */
	close(STDIN_FILENO);
	fd_fill_standard();
	id = xasprintf("%.*s.%d", COMMAND_NAME_MAX, basename(command[0]), job.child.pid);
	job.id = id;
	request->sampler.sources.command = &job;
	status = supervise(request, &job, err);
	request->sampler.sources.command = NULL;
	return status;
}

static bool names_command(char **argv)
{
	for (; *argv; argv++)
		if (strcmp(*argv, "--") == 0 || span_starts(span_of(*argv), "--log"))
			return true;
	return false;
}

int explain_or_run(int argc, char **argv)
{
	struct request request = {
		.sampler = { .sources.interval_ns = NS_PER_S,
			     .sources.choice.with = SOURCES_ALL | sources_named(span_of("jobs")),
			     /* Most nodes have none, and the findings say that none was read. */
			     .sources.choice.unannounced = sources_named(span_of("gpu")),
			     .no_tables = true },
		.format = "text",
	};
	struct error err;
	int status;

	/* The reader takes the whole command line, which starts one word earlier. */
	if (!names_command(argv))
		return sibling_exec(READER, argv - 1);
	status = run(&request, parse_request(&request, argc, argv), &err);
	if (status >= 0)
		return stand_in_end_as(status);
	error_print(&err);
	return EXIT_FAILURE;
}
