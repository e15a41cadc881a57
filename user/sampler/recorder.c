#include "sampler/recorder.h"

#include <sys/param.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/terminal.h"
#include "sampler/node/node.h"

/* A RoCE port takes some twenty firmware commands, which have been seen to need 130 ms. */
#define DEVICE_WAIT_MAX_NS (500 * NS_PER_MS)
/* Interfaces and jobs that come and go under ever new names must not grow our memory for good. */
#define TOTAL_BLOCKS_MAX 128
#define UNWRITTEN_BLOCKS_MAX 8192

int recorder_open_sources(struct recorder *recorder, struct error *err)
{
	const struct source_config *cfg = &recorder->settings->sources;

	run_add_fact(&recorder->run, "bpfsample.version", VERSION);
	if (cfg->root)
		run_add_fact(&recorder->run, "bpfsample.root", cfg->root);
	node_describe(&recorder->run);
	recorder->run.interval_ns = cfg->interval_ns;
	recorder->run.user_only = cfg->user_only;
	recorder->sources = sources_open(cfg, &recorder->run, err);
	return recorder->sources ? 0 : -1;
}

static bool shows_total(const struct recorder *recorder)
{
	return recorder->settings->log_pattern && !recorder->settings->no_tables;
}

static void add_to_total(struct recorder *recorder)
{
	for (size_t i = 0; i < recorder->latest.block_count; i++)
		if (tables_show(&recorder->latest.blocks[i]))
			record_add_later_block(&recorder->total, &recorder->latest.blocks[i]);
	if (recorder->total.block_count > TOTAL_BLOCKS_MAX) {
		recorder->total.block_count = TOTAL_BLOCKS_MAX;
		recorder->total_is_cut = true;
	}
}

void recorder_sample(struct recorder *recorder, uint64_t now_ns, uint64_t boundary_ns)
{
	struct sampling sample = {
		.now_ns = now_ns,
		.previous_ns = recorder->sampled_ns,
		.unlogged_ns = recorder->logged_ns,
		.boundary_ns = boundary_ns,
		.deadline_ns = now_ns + MIN(recorder->run.interval_ns / 2, DEVICE_WAIT_MAX_NS),
		.lost_records = recorder->lost_records,
		.record = &recorder->latest,
		.snapshot = recorder->sampled_ns ? &recorder->closing : &recorder->opening,
	};

	record_clear(&recorder->latest);
	sources_sample(recorder->sources, &sample);
	recorder->steps = sample.steps;
	recorder->lost_records = 0;
	recorder->sampled_ns = now_ns;
	if (!sample.previous_ns)
		recorder->started_ns = recorder->logged_ns = now_ns;
	else if (shows_total(recorder))
		add_to_total(recorder);
}

int recorder_open_log(struct recorder *recorder, uint64_t start_ms, struct error *err)
{
	recorder->writer = writer_new(recorder->settings->log_pattern,
				      !recorder->settings->no_tables, &recorder->run,
				      &recorder->opening, start_ms, err);
	return recorder->writer ? 0 : -1;
}

/* A header describes only the latest fields of a name, as of a port that has been replaced. */
static void drop_blocks_of_old_schemas(const struct run *run, struct record *rec)
{
	size_t kept = 0;

	for (size_t i = 0; i < rec->block_count; i++) {
		struct block block = rec->blocks[i];

		if (!schema_equal(block.schema,
				  run_find_schema(run, span_of(block.schema->scope), block.name)))
			continue;
		rec->blocks[i] = rec->blocks[kept];
		rec->blocks[kept++] = block;
	}
	rec->block_count = kept;
}

static void keep_unwritten(struct recorder *recorder)
{
	drop_blocks_of_old_schemas(&recorder->run, &recorder->unwritten);
	record_add_later(&recorder->unwritten, &recorder->latest);
	recorder->unwritten.block_count =
		MIN(recorder->unwritten.block_count, UNWRITTEN_BLOCKS_MAX);
}

enum write_result recorder_write(struct recorder *recorder, int64_t wall_offset_ns)
{
	bool is_behind = recorder->unwritten.block_count > 0;
	struct record *rec = is_behind ? &recorder->unwritten : &recorder->latest;
	struct snapshot spare = recorder->opening;
	enum write_result result;
	struct log_entry entry;

	if (is_behind)
		keep_unwritten(recorder);
	/* Both by the wall clock as it is now, so that a step never makes a length wrong. */
	rec->start_ms = (recorder->logged_ns + (uint64_t)wall_offset_ns) / NS_PER_MS;
	rec->end_ms = (recorder->sampled_ns + (uint64_t)wall_offset_ns) / NS_PER_MS;
	rec->elapsed_ns = recorder->sampled_ns - recorder->logged_ns;
	entry = (struct log_entry){ .run = &recorder->run,
				    .record = rec,
				    .opening = &recorder->opening,
				    .closing = &recorder->closing,
				    .sequence = recorder->sequence + 1,
				    .start_ns = recorder->logged_ns,
				    .run_start_ns = recorder->started_ns,
				    .steps = recorder->steps,
				    .wall_offset_ns = (uint64_t)wall_offset_ns };
	result = writer_write(recorder->writer, &entry);
	entry.steps = NULL; /* the terminal shows intervals */
	if (result == WRITE_DONE && !viewer_show(&recorder->viewer, &entry) &&
	    recorder->settings->ends_with_terminal)
		result = WRITE_HOPELESS;
	if (result != WRITE_DONE) {
		if (!is_behind)
			keep_unwritten(recorder);
		recorder->lost_records++;
		return result;
	}
	if (is_behind)
		record_free(&recorder->unwritten);
	recorder->opening = recorder->closing;
	recorder->closing = spare;
	recorder->logged_ns = recorder->sampled_ns;
	recorder->sequence++;
	return result;
}

void recorder_print_total(struct recorder *recorder)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct tables tables = { 0 };

	viewer_stop(&recorder->viewer);
	if (writer_is_on_stdout(recorder->writer))
		return;
	tables_add(&tables, &recorder->run, &recorder->total, &text);
	tables_free(&tables);
	box_fit(&text, terminal_size(STDOUT_FILENO).columns);
	fd_write_all(STDOUT_FILENO, buffer_span(&text));
	if (recorder->total_is_cut)
		notice("these tables leave some interfaces out; 'bpfsample report --total' has all");
}

void recorder_close(struct recorder *recorder)
{
	viewer_stop(&recorder->viewer);
	writer_free(recorder->writer);
	sources_close(recorder->sources);
	record_free(&recorder->latest);
	record_free(&recorder->unwritten);
	record_free(&recorder->total);
	snapshot_free(&recorder->opening);
	snapshot_free(&recorder->closing);
	run_clear(&recorder->run);
}
