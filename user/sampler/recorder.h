/* Turns samples into records of the log, and loses no count while the log cannot be written. */
#pragma once

#include "sampler/settings.h"
#include "sampler/sources/sources.h"
#include "sampler/viewer.h"
#include "sampler/writer/writer.h"

/* All zero but `settings` is valid to close. */
struct recorder {
	const struct settings *settings;
	struct run run;
	struct sources *sources;
	struct writer *writer;
	struct viewer viewer;
	struct record latest;
	const struct steps *steps; /* of `latest`; NULL without --fine */
	struct record unwritten; /* all since the log's end, while writing fails */
	struct record total; /* for the tables at the end */
	bool total_is_cut;
	struct snapshot opening; /* as at the log's end */
	struct snapshot closing;
	uint64_t sampled_ns;
	uint64_t started_ns;
	uint64_t logged_ns;
	uint64_t sequence;
	uint64_t lost_records; /* not yet in any record */
};

int recorder_open_sources(struct recorder *recorder, struct error *err);

/* Reads all sources; the first call makes no record. `boundary_ns` is as in struct sampling. */
void recorder_sample(struct recorder *recorder, uint64_t now_ns, uint64_t boundary_ns);

/* Follows the first sample. */
int recorder_open_log(struct recorder *recorder, uint64_t start_ms, struct error *err);

/* Logs all that has been sampled. `wall_offset_ns` turns monotonic into Unix time. */
enum write_result recorder_write(struct recorder *recorder, int64_t wall_offset_ns);

/* After the last line, prints the whole run's tables, unless the log is on stdout or has none. */
void recorder_print_total(struct recorder *recorder);

void recorder_close(struct recorder *recorder);
