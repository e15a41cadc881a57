/* The logs under some paths, read a few records at a time from any moment, in both directions. */
#pragma once

#include "report/analysis/figures.h"
#include "report/read/reading.h"

/* A moment. Two of one boot compare by the monotonic clock, others by the wall clock. */
struct point {
	uint64_t wall_ms;
	uint64_t monotonic_ns; /* or 0 */
	const char *boot_id;
};

#define POINT_LAST ((struct point){ .wall_ms = UINT64_MAX })

/* A record that is kept, with what is worked out from it. */
struct frame {
	struct sample sample;
	struct record record;
	struct point start, end;
	struct real figures[FIGURES_MAX];
	char *alarms; /* or NULL */
	bool has_steps;
};

/* It owns them. All zero is valid. */
struct frames {
	struct frame **items;
	size_t count, capacity;
};

struct archive_host {
	const char *name; /* the catalog's */
	size_t first, count; /* its stretches in the plan's order */
};

/* One stretch being read, apart from the plan, which may change meanwhile. */
struct reader {
	struct archive *archive;
	const char *host;
	struct stream stream;
	struct feed feed;
	struct planned_file file;
	struct frames found;
	size_t found_max;
	bool keeps_latest; /* past found_max, the earliest are dropped and not the latest */
};

struct archive {
	struct string_list paths;
	struct catalog catalog;
	struct selection everything;
	struct plan plan;
	struct figures figures;
	struct archive_host *hosts; /* by name */
	size_t host_count, host_capacity;
	uint64_t first_ms, last_ms, interval_ms; /* of all hosts together */
	bool is_scanned; /* and nothing is known to have changed since */
	bool has_damage;
	struct reader tail;
};

/* -1 if a path cannot be read or is a pipe; the user has then been told. Close it in any case. */
int archive_open(struct archive *archive, struct string_list paths);
void archive_close(struct archive *archive);

/* Takes in what has changed in the files. */
void archive_scan(struct archive *archive);

enum direction { EARLIER = -1, LATER = 1 };

/* Adds about `wanted` of the host's records beyond `edge` to `out`, the nearest first. */
void archive_read(struct archive *archive, const char *host, struct point edge,
		  enum direction direction, size_t wanted, struct frames *out);

void archive_read_steps(struct archive *archive, const struct frame *frame, struct sink sink);

/* Adds the records that the file of `last` has gained after it. It stays open for the next call. */
void archive_follow(struct archive *archive, const struct frame *last, struct frames *out);
void archive_stop_following(struct archive *archive);

int point_compare(struct point a, struct point b);

void frame_free(struct frame *frame);
void frames_free(struct frames *frames);
