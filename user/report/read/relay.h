/*
 * A bounded queue from a thread that reads hosts to the main thread. It carries all that the
 * reading would show to others, in its order: samples, messages, and changes of flags.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "lib/base/buffer.h"
#include "report/read/sample.h"

/* Set up by relay_init. */
struct relay {
	atomic_uint_least64_t done_bytes; /* of the files, for the progress line */

	/* The rest is private. */
	size_t most_bytes;
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	struct buffer queued; /* under the mutex, as is the next */
	bool has_ended;
	struct buffer gathered; /* the sender's */
	bool *told;
};

/* The sender waits while `most_bytes` are queued. */
void relay_init(struct relay *relay, size_t most_bytes);
void relay_free(struct relay *relay);

/* From relay_begin to relay_end, this thread's messages go into the relay. */
void relay_begin(struct relay *relay);
void relay_end(struct relay *relay);

/* For a sample of a log. */
void relay_sample(struct relay *relay, const struct sample *sample);
void relay_flag(struct relay *relay, bool *flag, bool value);

/* The next message is printed only if the receiver's flag is not set, and sets it. */
void relay_tell_once(struct relay *relay, bool *told);

/* Passes on what has come, waiting briefly for it. False once all has been passed on. */
bool relay_receive(struct relay *relay, const struct sink *sink);
