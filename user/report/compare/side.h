/* One of the two inputs of a comparison, summed for each host. */
#pragma once

#include <stdio.h>

#include "report/analysis/figure_rows.h"
#include "report/analysis/totals.h"
#include "report/read/periods.h"
#include "report/read/stream.h"

/* At how many places within its uncertainty the overlap is summed. */
#define MOVES 17
#define SHARE_DECIMALS 2

struct host_times {
	struct periods covered;
	uint64_t longest_ms; /* of its records */
	bool lacks_times; /* for some of its intervals */
	bool is_to_the_second; /* its start was rounded down */
	/* Once aligned with the other side. */
	uint64_t shift_ms;
	struct periods overlap; /* empty: it is taken whole */
	struct host_times *other;
	uint64_t earlier_ms, later_ms; /* how far the overlap may lie off; set on one side only */
	bool keeps_records_whole; /* its records are the longer ones, so they set the overlap */
	struct periods whole; /* its records that lie wholly in the overlap */
};

/* Set the first four; all else starts as zero. */
struct side {
	const char *path;
	const struct selection *selection;
	struct catalog *catalog;
	struct figure_rows *figures;
	FILE *spool; /* what came through a pipe, as it may be read again */
	struct totals totals;
	struct totals rounding; /* how far each may be off, for a tool that rounds */
	struct totals moved[MOVES]; /* over the overlap as it may also lie */
	struct totals inside; /* of records that belong to all of those, and are yet to be added */
	/* For a tool that gives CPU time as shares of the ticks: of how long, and of each CPU? */
	uint64_t shares_ns;
	bool has_cpu_shares;
	const struct side *imitated; /* the other side, if only that gives shares */
	struct totals window; /* records that make up less than one of its intervals */
	struct totals shares; /* CPU time as it would give it, with SHARE_DECIMALS more */
	struct index times; /* of struct host_times, by host */
	bool is_stale; /* it is to be read again, now that the other side is known */
	struct record part;
};

/* Sums all that the input holds. -1 if something was skipped; the user has then been told. */
int side_read(struct side *side);

/* Then their names do not matter. */
bool sides_have_one_host_each(const struct side sides[2]);

/*
 * Sums again what must be made alike: CPU time if one side has it as shares, and unless `whole`,
 * the hosts that both saw at the same time, over their overlap.
 */
void sides_align(struct side sides[2], bool whole);

/* All of a row of CPU time. */
double seconds_of_ticks(const struct schema *schema, const struct value *values);

void side_free(struct side *side);
