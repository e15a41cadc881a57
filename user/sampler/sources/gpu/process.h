/* The sampler's side of the helper process. Nothing here waits beyond a deadline. */
#pragma once

#include <sys/types.h>

#include "sampler/sources/gpu/helper.h"

struct helper_process {
	pid_t pid; /* 0 once it is gone */
	int fd; /* -1 once it was told to end */
};

int helper_start(struct helper_process *helper, struct error *err);

/* Kills it. It may be stuck in the driver all the same: see helper_is_gone(). */
void helper_stop(struct helper_process *helper);

/* True if there is no such process any more, so that it holds no GPU. */
bool helper_is_gone(struct helper_process *helper);

/* A request that does not fit in the socket is dropped. */
void helper_request(const struct helper_process *helper, uint64_t request);

/* 1 with a message, 0 at the deadline, -1 if it has ended. A deadline of 0 only looks. */
int helper_receive(const struct helper_process *helper, void *message, size_t size,
		   uint64_t deadline_ns);
