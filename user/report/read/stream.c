#include "report/read/stream.h"

#include <unistd.h>

#include "lib/base/threads.h"
#include "report/read/reading.h"

#define SPARE_DESCRIPTORS (32 + THREADS_MAX)

/* A folder may hold anything else too. */
static bool is_stray(const struct planned_file *file)
{
	return !file->is_named && (file->is_foreign || !file->size);
}

static uint64_t resolve(struct moment moment, uint64_t last_ms, uint64_t unset_ms)
{
	if (moment.kind == MOMENT_BEFORE_LAST)
		return last_ms > moment.ms ? last_ms - moment.ms : 0;
	return moment.kind == MOMENT_UNIX ? moment.ms : unset_ms;
}

static const struct planned_file *find_pipe(const struct plan *plan)
{
	for (size_t i = 0; i < plan->files.count; i++)
		if (plan_file(plan, i)->is_pipe)
			return plan_file(plan, i);
	return NULL;
}

static int set_window(struct feed *feed, struct plan *plan, struct error *err)
{
	const struct selection *selection = feed->stream->selection;
	const struct planned_file *pipe = find_pipe(plan);
	uint64_t last_ms = 0;

	if (selection->from.kind == MOMENT_BEFORE_LAST ||
	    selection->to.kind == MOMENT_BEFORE_LAST) {
		if (pipe)
			return error_set(err, "name the file, or give a date",
					 "cannot count back from the end of the pipe '%s'",
					 pipe->path);
		last_ms = plan_last_time(plan);
	}
	feed->from_ms = resolve(selection->from, last_ms, 0);
	feed->to_ms = resolve(selection->to, last_ms, UINT64_MAX);
	if (feed->from_ms > feed->to_ms)
		return error_set(err, "swap them", "--from is later than --to");
	return 0;
}

static int check_plan(const struct stream *stream, const struct plan *plan, struct error *err)
{
	const struct planned_file *output = plan_find_output(plan, stream->output_path);

	if (output && !is_stray(output))
		return error_set(err, "write the report to another file",
				 "the output %s is an input", stream->output_path ?: output->path);
	if (stream->follow && find_pipe(plan) && stream->paths.count > 1)
		return error_set(err, "follow either",
				 "cannot follow a pipe together with other inputs");
	return 0;
}

static void read_files(struct feed *feed, const struct plan *plan)
{
	const char *first_stray = NULL;
	size_t strays = 0;

	for (size_t i = fleet_read(feed, plan); i < plan->count; i++) {
		const struct planned_file *file = plan->order[i]->file;

		if (!is_stray(file))
			feed_read_stretch(feed, plan->order[i]);
		else if (!strays++)
			first_stray = file->path;
	}
	progress_end(&feed->progress);
	if (feed->stream->is_quiet)
		return;
	if (strays == 1)
		notice("left out %s, which is of no known kind", first_stray);
	else if (strays)
		notice("left out %zu files of no known kind, such as %s", strays, first_stray);
	if (strays == plan->files.count && !feed->failed) {
		notice(feed->stream->selection->labels.count ?
			       "found no log whose path has these labels" :
			       "found no log to read");
		feed->failed = true;
	}
}

static uint64_t total_bytes(const struct plan *plan)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < plan->files.count; i++)
		sum += is_stray(plan_file(plan, i)) ? 0 : plan_file(plan, i)->size;
	return sum;
}

int stream_read(struct stream *stream)
{
	struct plan plan = { .paths = &stream->paths,
			     .selection = stream->selection,
			     .catalog = stream->catalog,
			     .is_quiet = stream->is_quiet };
	struct feed feed = { .stream = stream,
			     .filter.selection = stream->selection,
			     .kept_fd_max = (int)sysconf(_SC_OPEN_MAX) - SPARE_DESCRIPTORS };
	struct error err;

	feed.failed = plan_scan(&plan) < 0;
	stream->host_count = plan_host_count(&plan);
	if (stream->host_count || !stream->follow)
		progress_start(&feed.progress, total_bytes(&plan));
	if (check_plan(stream, &plan, &err) < 0 || set_window(&feed, &plan, &err) < 0) {
		error_print(&err);
		feed.failed = true;
	} else if (stream->follow && !find_pipe(&plan)) {
		if (feed.failed)
			notice("--follow goes on, and reads it once it can");
		feed.failed = false;
		follow(&feed, &plan);
	} else {
		read_files(&feed, &plan);
	}
	feed_free(&feed);
	plan_free(&plan);
	return feed.failed ? -1 : 0;
}
