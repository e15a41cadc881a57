/*
 * The time of one host that has been counted. A record's place is its boot and its monotonic
 * time, and the first record to claim a moment holds it. It shares nothing with other hosts.
 */
#pragma once

#include "lib/base/index.h"
#include "report/read/sample.h"

/* All zero is valid. */
struct host_timeline {
	struct index boots; /* by their ids */
	struct boot *boot; /* of the last sample placed */
	const struct boot *latest_boot; /* of the latest sample given */
	uint64_t latest_ms; /* that sample's end by the wall clock */
	uint64_t run_count;
	uint64_t given_run; /* the number of the last given sample's run */
	bool *goes_on_unselected; /* as in struct sample */
	bool is_unselected; /* what that flag is, or will be once the main thread has got so far */
	struct record part;
};

/* Call it for each sample read, selected or not. `source` differs for each opening of a file. */
void host_timeline_place(struct host_timeline *line, const struct sample *sample, uint64_t source);

/* True if the sample just placed comes after all that its boot has given, and there was some. */
bool host_timeline_is_next(const struct host_timeline *line);

/*
 * Gives the sink the sample just placed, or those parts of it whose time is not yet counted.
 * With `may_overlap` it is given whole. False if some of its time was counted before.
 */
bool host_timeline_give(struct host_timeline *line, struct sample *sample, bool may_overlap,
			const struct sink *sink);

/* For --follow: true while a run that started before this one is still giving records. */
bool host_timeline_is_held(const struct host_timeline *line, const char *boot_id,
			   uint64_t run_start_ns);

void host_timeline_free(struct host_timeline *line);
