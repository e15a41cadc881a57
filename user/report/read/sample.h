/* A record with what is known about its origin: what inputs give and formats take. */
#pragma once

#include "lib/model/record.h"

struct sample {
	/* The run and the blocks' schemas belong to the catalog, and may be kept. */
	const struct run *run;
	/* Valid during the call alone. Its start_ms and end_ms are 0 where the input has no time.
	 */
	const struct record *record;
	/* The counts are totals since boot, read at end_ms. They are no interval, and never summed.
	 */
	bool since_boot;
	uint64_t sequence; /* its number in its run, from 1; 0 unless it is from our own log */
	size_t group_size; /* with --group-by, how many hosts it sums; else 0 */
	/* The next are set by the stream, and valid during the call alone. */
	const char *host; /* the run's host; with --group-by and in its totals, the group */
	const char *path;
};

/* Where samples go. */
struct sink {
	void (*take)(void *context, const struct sample *sample);
	/* Called when the inputs have nothing more for the moment. May be NULL. */
	void (*pause)(void *context);
	void *context;
};
