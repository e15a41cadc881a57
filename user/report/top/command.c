#include "report/top/command.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "report/top/top.h"

#define SERVICE_FOLDER "/var/log/bpfsample"

struct settings {
	struct moment from;
};

static const struct option_spec options[] = {
	{ 'b', "from", "TIME", "start paused at this time, as 2024-05-01T14:05 or -2h",
	  option_moment, offsetof(struct settings, from) },
	{ 0 },
};

static const struct command_spec command = {
	.name = "bpfsample top",
	.usage =
		"Usage: bpfsample top [OPTIONS] [LOG|DIR]...\n"
		"       bpfsample top -- SAMPLER-OPTION...\n\n"
		"Shows a node as it is now, or any moment of a log. For many hosts it starts with a row each.",
	.options = options,
	.epilogue =
		"With no log, root gets a sampler of its own, with all sources each second. Other users follow\n"
		"the service's log in " SERVICE_FOLDER
		", or get a sampler of what needs no privilege.\n"
		"Press ? for the keys.",
};

/* The folder may be shared with other hosts. */
static bool open_service_log(struct top *top)
{
	static const char *folder = SERVICE_FOLDER;
	char host[NAME_MAX_BYTES + 1] = "";

	if (access(folder, R_OK | X_OK) < 0)
		return false;
	gethostname(host, sizeof(host) - 1);
	archive_open(&top->archive, (struct string_list){ &folder, 1 });
	top->history.host = catalog_keep_text(&top->archive.catalog, host);
	top_go_to(top, 0);
	if (top->history.frames.count && top_is_recent(top, top_time_ms(top)))
		return true;
	history_clear(&top->history);
	top->history.host = NULL;
	archive_close(&top->archive);
	return false;
}

static int open_logs(struct top *top, const struct arguments *arguments)
{
	struct string_list paths = arguments->operands;
	struct error err;

	if (!paths.count && !arguments->after_dashes && geteuid() != 0 && open_service_log(top))
		return 0;
	if (!paths.count) {
		if (own_sampler_start(&top->sampler, arguments->after_dashes, &err) < 0) {
			error_print(&err);
			return -1;
		}
		paths = (struct string_list){ (const char **)&top->sampler.folder, 1 };
		if (geteuid() != 0)
			error_format(
				&top->message, NULL,
				"No service's log is live. As root, top shows processes and counters too.");
	}
	if (archive_open(&top->archive, paths) < 0)
		return -1;
	if (top->archive.host_count == 1)
		top->history.host = top->archive.hosts->name;
	if (top->archive.host_count && !top->archive.last_ms) {
		notice("%s has no times, which top needs; use 'bpfsample report'", paths.items[0]);
		return -1;
	}
	return 0;
}

static uint64_t start_time_ms(const struct top *top, struct moment from)
{
	uint64_t last_ms = top->archive.last_ms;

	if (from.kind == MOMENT_BEFORE_LAST)
		return last_ms > from.ms ? last_ms - from.ms : 1;
	return from.kind == MOMENT_UNIX ? from.ms ?: 1 : 0;
}

/* -1 if its own sampler has ended before the first record. */
static int show_until_quit(struct top *top)
{
	for (bool has_changed = true;;) {
		int key;

		if (has_changed)
			top_draw(top);
		key = screen_key(top_wait_ms(top));
		if (key != PRESSED_NOTHING) {
			if (!top_take_key(top, key))
				return 0;
			has_changed = true;
			continue;
		}
		if (top->sampler.pid && !own_sampler_tend(&top->sampler)) {
			archive_scan(&top->archive);
			if (!top->archive.host_count)
				return -1;
			error_format(&top->message, NULL, "The sampler has ended");
			top_draw(top);
		}
		has_changed = top_advance(top);
	}
}

int top_command(int argc, char **argv)
{
	struct settings settings = { 0 };
	struct arguments arguments = options_parse(&command, argc, argv, &settings);
	AUTO_BUFFER struct buffer messages = { 0 };
	struct top top = { .history.archive = &top.archive };
	int result, stop_signal = 0;
	struct error err;

	if (arguments.operands.count && arguments.after_dashes)
		usage_error(&command, "give either logs, or options for a sampler after --");
	for (char **word = arguments.after_dashes; word && *word && strcmp(*word, "--") != 0;
	     word++)
		if (span_starts(span_of(*word), "-o") || span_starts(span_of(*word), "--out"))
			usage_error(&command,
				    "to keep a log, run the sampler apart and name its log here");
	result = open_logs(&top, &arguments);
	if (result == 0 && (result = screen_open(&err)) < 0)
		error_print(&err);
	if (result == 0) {
		top_go_to(&top, start_time_ms(&top, settings.from));
		result = show_until_quit(&top);
		stop_signal = screen_close();
	}
	own_sampler_stop(&top.sampler, top.sampler.pid ? NULL : &messages);
	fd_write_all(STDERR_FILENO, buffer_span(&messages));
	history_clear(&top.history);
	fleet_view_forget(&top.fleet);
	archive_close(&top.archive);
	free(arguments.operands.items);
	if (stop_signal && signal(stop_signal, SIG_DFL) != SIG_ERR)
		raise(stop_signal);
	return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
