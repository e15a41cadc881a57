/* What a client has counted for one superblock since it was mounted, or last cleared. */
#pragma once

#include "lib/model/value.h"

/* Times are in microseconds. */
enum fs_count {
	COUNT_READ_BYTES,
	COUNT_WRITE_BYTES,
	COUNT_READS,
	COUNT_WRITES,
	COUNT_METADATA_OPS,
	COUNT_READ_TIME,
	COUNT_WRITE_TIME,
	COUNT_METADATA_TIME,
	COUNT_RETRANSMISSIONS,
	COUNT_TIMEOUTS,
	FS_COUNTS,
};

#define AGE_UNKNOWN UINT64_MAX

struct fs_totals {
	struct value counts[FS_COUNTS]; /* ok or missing */
	uint64_t age_s; /* of the superblock */
	uint64_t epoch; /* changes when the counts are cleared; 0 where the client does not say */
};
