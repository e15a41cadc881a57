/*
 * A thread that does one job on request, for jobs that can block for as long as a device likes.
 * The job's context belongs to the thread from worker_start() until worker_wait() returns true.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"

struct worker;

/* The thread calls `release` as it ends. NULL on failure, with the context left to the caller. */
struct worker *worker_new(void (*job)(void *context), void (*release)(void *context), void *context,
			  struct error *err);

/* Only for an idle worker. */
void worker_start(struct worker *worker);

/* True if the worker is idle, or becomes so by the deadline. A deadline of 0 only looks. */
bool worker_wait(struct worker *worker, uint64_t deadline_ns);

/* False if the thread has not ended by the deadline; it then ends when it can. Takes NULL. */
bool worker_free(struct worker *worker, uint64_t deadline_ns);
