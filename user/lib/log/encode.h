/* Headers and records as the text of the log. */
#pragma once

#include "lib/log/tables.h"
#include "lib/model/record.h"
#include "lib/model/snapshot.h"
#include "lib/model/steps.h"

/* A record with all that its text needs. */
struct log_entry {
	const struct run *run;
	const struct record *record;
	const struct snapshot *opening;
	const struct snapshot *closing;
	uint64_t sequence;
	/* By the monotonic clock. With the boot, the run's start is its identity. */
	uint64_t start_ns, run_start_ns;
	struct span index_line; /* see job_index.h; may be empty */
	const struct steps *steps; /* or NULL */
	uint64_t wall_offset_ns; /* for these: Unix less monotonic time */
};

/* Fails if a reader would refuse the run's header. */
int encode_check_run(const struct run *run, struct error *err);

/* `opening` holds the readings from which the next record counts. */
void encode_header(const struct run *run, const struct snapshot *opening, struct buffer *out);

/* `header_bytes_back` is how far before this record its header starts. `tables` may be NULL. */
void encode_record(const struct log_entry *entry, uint64_t header_bytes_back, struct tables *tables,
		   struct buffer *out);
