/*
 * Reads something that can block for any time (a port, a mount, a helper process) on a thread of
 * its own, so that it delays no record. A source calls worker_request() in its `request` and
 * worker_collect() in its `sample`. The worker keeps the deadline, asks less and less often while
 * readings fail, and prints one message when a fault starts and one when it ends.
 *
 * The context belongs to the thread. The source may use it only from a collect or wait that
 * succeeded until the next request.
 */
#pragma once

#include "sampler/sources/source.h"

enum read_outcome {
	READ_COMPLETE,
	READ_INCOMPLETE, /* some values are missing; the others are used */
	READ_FAILED,
};

/* What the user last heard of something that is read. All zero is healthy. */
struct fault {
	enum read_outcome outcome;
	struct error problem;
};

/* Prints a message if the outcome is another than the last. */
void fault_tell(struct fault *fault, const char *subject, enum read_outcome outcome,
		const struct error *problem);

/* The functions run on the thread, where all signals are blocked. A child inherits that mask. */
struct worker_ops {
	const char *thread_name; /* at most 15 bytes */
	const char *timeout_cure; /* what to do if readings come too late */

	/* Leaves a reading in the context. Fills `problem` unless the reading is complete. */
	enum read_outcome (*read)(void *context, struct error *problem);
	void (*release)(void *context);
};

struct worker;

/*
 * Takes the context over, even if it fails and gives NULL. Starts a trial reading, which can open
 * what is needed and belongs to no sample. `subject`, such as "port mlx5_0:1", is for messages.
 */
struct worker *worker_new(const struct worker_ops *ops, void *context, const char *subject,
			  struct error *err);

/*
 * A thread that is still blocked at the deadline releases its context when it can, and does not
 * hold up our exit. If it waits for a child process, kill that first. Takes NULL.
 */
void worker_free(struct worker *worker, uint64_t deadline_ns);

/* True if no reading is under way, or it ends by the deadline. A deadline of 0 only looks. */
bool worker_wait(struct worker *worker, uint64_t deadline_ns);

/* Starts a reading, unless the last one still blocks or the next try is not yet due. */
void worker_request(struct worker *worker, const struct sampling *sample);

/*
 * Waits for the requested reading until the sample's deadline. Gives the state of differences
 * from the last reading that was collected: ok, partial if samples without one lie between the
 * two, or missing if there is no reading now.
 */
enum state worker_collect(struct worker *worker, const struct sampling *sample);

/* Adds the line for `bpfsample check`. `finding` is shown if the last sample had a reading. */
void worker_check(const struct worker *worker, const char *finding, struct checklist *list);
