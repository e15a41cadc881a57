/* MPI's functions as data: what each one means for a replay, and what its arguments are. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "mpi_record.h"

enum function_kind {
	KIND_COUNTED, /* has no action */
	KIND_REFUSED,
	KIND_INIT,
	KIND_FINALIZE,
	KIND_TRANSFER, /* sends, receives or both, to the end */
	KIND_BEGIN, /* gives a request */
	KIND_PREPARE, /* gives a persistent request */
	KIND_START,
	KIND_COMPLETE,
	KIND_FREE_REQUEST,
	KIND_COLLECTIVE,
	KIND_NEW_COMM,
	KIND_FORGET_COMM, /* frees one, or makes one that we cannot know */
	KIND_COMM_RANK,
	KIND_COMM_SIZE,
	KIND_NEW_TYPE,
	KIND_FORGET_TYPE,
	KIND_TYPE_SIZE,
};

/* BUFFER, COUNT, COUNTS and TYPE are the sending side's, or the only ones. */
enum role {
	NO_ARGUMENT,
	OTHER,
	BUFFER,
	RECV_BUFFER,
	COUNT,
	RECV_COUNT,
	COUNTS, /* one for each rank */
	RECV_COUNTS,
	TYPE,
	RECV_TYPE,
	DEST,
	TAG,
	SOURCE,
	RECV_TAG,
	ROOT,
	COMM,
	LENGTH, /* of the call's arrays; 1 where there is none */
	HANDLES, /* as they were before the call */
	NEW_HANDLE,
	FLAG,
	DONE_COUNT,
	DONE_INDICES,
	STATUSES,
	ANSWER,
	COLOUR,
	KEY,
	REORDER,
	DIMENSIONS,
	BLOCK_LENGTH,
	BLOCK_LENGTHS,
	BLOCK_TYPES,
	WORLD_HANDLE, /* these two are no arguments, but variables of Open MPI */
	SELF_HANDLE,
	ROLE_COUNT,
};

/* What a rank's buffer holds in a collective. */
enum share {
	SHARE_NONE,
	SHARE_ONE,
	SHARE_EACH,
	SHARE_ONE_AT_ROOT,
	SHARE_EACH_AT_ROOT,
	SHARE_ONE_OFF_ROOT
};

struct collective {
	const char *action;
	/*
	 * A letter for each field of the action. s, r: bytes sent and received. S, R: those for
	 * each rank. +: the sum of the next field. f: flops. o: the root. t: a type.
	 */
	const char *fields;
	enum share sent, received;
	bool needs_world_order;
};

struct mpi_function {
	const char *names; /* shell patterns, without "MPI_" */
	enum function_kind kind;
	uint8_t roles[MPI_ARGUMENTS_MAX];
	const char *refusal; /* for KIND_REFUSED: what replay lacks */
	bool is_buffered;
	struct collective collective;
};

/* NULL for a function that is local to its rank and not worth a probe. `name` has no "MPI_". */
const struct mpi_function *function_find(const char *name);

/* True for those such as Send_c, whose counts have 64 bits. */
bool function_has_large_counts(const char *name);
