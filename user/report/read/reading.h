/* Reads the plan's stretches, and passes their selected samples on. Used by the stream alone. */
#pragma once

#include "report/read/input.h"
#include "report/read/plan.h"
#include "report/read/progress.h"
#include "report/read/relay.h"
#include "report/read/stream.h"
#include "report/read/timeline.h"

/* What the readings of one stream share. */
struct feed {
	struct stream *stream;
	uint64_t from_ms, to_ms;
	struct index timelines; /* of struct host_timeline, by group and host */
	struct filter filter;
	struct step_reader steps;
	struct progress progress;
	uint64_t done_bytes;
	uint64_t opened_count;
	int kept_fd_max; /* a file with a higher descriptor is closed between its turns */
	bool is_growing;
	bool has_caught_up; /* files opened from now on may repeat what was given */
	bool told_of_overlap, told_of_repeat, told_of_no_time;
	bool failed;
	/* Or NULL. Other hosts are strangers, and either they or these are left out. */
	const struct index *hosts;
	bool takes_strangers, has_met_stranger;
	/* NULL in the main thread. Samples go into the relay unless the stream has a sink. */
	struct relay *relay;
	struct feed *main;
};

/* An open file. It is kept between the file's stretches, and while --follow waits for more. */
struct reading {
	struct feed *feed;
	struct planned_file *file;
	struct input input;
	uint64_t source; /* see host_timeline_place */
	uint64_t next_position; /* of the stretch that it stands before */
	char last_bytes[32]; /* before the offset reached, to notice a file that was rewritten */
	/* Of its last sample. */
	const struct run *run;
	uint64_t run_start_ns;
	struct host_timeline *timeline;
};

void feed_free(struct feed *feed);

/* The timeline of a host in this file. */
struct host_timeline *feed_timeline(struct feed *feed, const struct planned_file *file,
				    const char *host);

/* Gives a selected sample, or its steps, to the stream's sink. */
void feed_give(void *feed, const struct sample *sample);

/* Reads what is selected of it, and marks it as done. */
void feed_read_stretch(struct feed *feed, struct stretch *stretch);

/* For a file whose last stretch was read: reads what it has gained. False if it was rewritten. */
bool reading_go_on(struct reading *reading);

/* Ends the file's reading, if it has one. */
void reading_close(struct planned_file *file);

/* Reads the start of the plan's order, if that is of many hosts. Returns how many stretches. */
size_t fleet_read(struct feed *feed, const struct plan *plan);

/* Follows the plan's files until SIGINT or SIGTERM. */
void follow(struct feed *feed, struct plan *plan);
