/* Writing one rank's file of SimGrid actions. */
#pragma once

#include <stdint.h>

#include "lib/base/buffer.h"

/* From this size on, a send ends in replay only once it is received. */
#define REPLAY_BLOCKING_BYTES 65536

/* A line whose place is known before its text. */
struct gap {
	size_t offset;
	struct buffer line;
};

struct actions {
	int fd; /* negative to write nothing */
	int rank;
	int write_errno;
	uint64_t compute; /* goes before the next action */
	struct buffer text;
	struct gap *gaps;
	size_t gap_count, gap_capacity, open_gaps;
};

/* SimGrid counts in an int, so large amounts need a type that is wider than a byte. */
struct unit {
	int64_t bytes;
	int type;
};

/* One that divides all the amounts that were or-ed into `bits`. False if none fits `largest`. */
bool unit_choose(int64_t largest, int64_t bits, struct unit *unit);

uint64_t unit_bytes(uint64_t type);

void action_write(struct actions *actions, const char *name, const int64_t *numbers, size_t count);

/* Leaves room for one action, and holds back all that follows until it is filled. */
size_t actions_leave_gap(struct actions *actions);
void actions_fill_gap(struct actions *actions, size_t gap, const char *name, const int64_t *numbers,
		      size_t count);

/* Writes what is left and frees the memory. Gives 0 or the errno of a write that failed. */
int actions_finish(struct actions *actions);
