/* Each host's latest state, with its counts summed since the start. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/index.h"
#include "report/read/sample.h"

/* A group, interface, port or the like. */
struct instance {
	const struct host *host;
	const struct run *run;
	struct block latest;
	struct block sum;
	uint64_t end_ms; /* of the last record that had it */
};

struct host {
	const char *name;
	struct index instances; /* by scope and name */
	uint64_t end_ms;
	uint64_t interval_ns; /* 0 if unknown */
	uint64_t heard_ns; /* when its latest record was read, by the monotonic clock */
	bool is_silent;
};

/* All zero is valid. */
struct latest {
	struct index hosts; /* of struct host */
	struct buffer key;
};

void latest_take(struct latest *latest, const struct sample *sample);

/* Sets `is_silent` for the hosts whose records have stopped. True if there was a new one. */
bool latest_note_silence(struct latest *latest);

void latest_free(struct latest *latest);
