/*
 * All that wakes the sampler is a signal or a time. A second thread takes SIGINT and SIGTERM, so
 * that they end the process even while a stalled file system or pipe holds up the first.
 */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>

enum wake_reason { WAKE_TIME, WAKE_STOP, WAKE_REOPEN, WAKE_EVENTS, WAKE_CHILD };

enum activity { ACTIVITY_SAMPLING, ACTIVITY_WRITING, ACTIVITY_AWAITING_COMMAND };

struct signals {
	pthread_t sampler;
	sigset_t wakers;
	pid_t command_pid; /* gets the stop signals too; 0 for none */
	atomic_int activity; /* tells how long to wait after a stop signal */
};

/* The list ends with 0. */
sigset_t signal_set_of(const int *numbers);

/* `signals` must last until the process exits. */
void signals_start(struct signals *signals, pid_t command_pid);

/* Sleeps until a time of the monotonic clock at most. It may return WAKE_TIME early. */
enum wake_reason signals_wait(const struct signals *signals, uint64_t until_ns);
