/*
 * Keeps probes on a process, its threads and its descendants, and on nothing else, so the BPF
 * programs need no filter. No kind of probe follows a fork reliably, so a thread of ours holds each
 * new task with ptrace, before its first instruction, until it has its probes. If we are killed,
 * the kernel lets all of them run on.
 *
 * Start following before any other thread. It blocks SIGCHLD, which belongs to the follower, and
 * SIGINT and SIGTERM, which follow_wait gives. Do not wait for children until follow_stop.
 */
#pragma once

#include <sys/signalfd.h>

#include "lib/base/child.h"
#include "trace/uprobes/probes.h"

/* For probes in files that are not known beforehand. Both run on the follower's thread. */
struct chooser {
	void *context;
	/* Gives the number of successful system calls for which a new program is watched. */
	unsigned (*on_program)(void *context, pid_t pid);
	/* For the program, and each file that it maps as code, until one gives probes, not NULL. */
	struct probes *(*on_code)(void *context, pid_t pid, const char *path);
};

/*
 * Give probes for every task, or a chooser: then a process has only the probes chosen for it.
 * Give a child, which is released, or a running process, whose present descendants are taken too.
 * On failure it gives NULL, and the child's command has run no instruction.
 */
struct follower *follow_start(struct probes *probes, const struct chooser *chooser,
			      struct child *child, pid_t pid, struct error *err);

/* False if the command could not be run. It has said why, and ended. */
bool follow_has_run(const struct follower *follower);

enum follow_event { FOLLOW_TIME, FOLLOW_SIGNAL, FOLLOW_ENDED };

/* Waits for a monotonic time, a signal to stop, or the end of the command or process. */
enum follow_event follow_wait(const struct follower *follower, uint64_t until_ns,
			      struct signalfd_siginfo *stop);

/*
 * Lets go of whatever still runs, and frees the follower. Fails if some task ran without its
 * probes, so that calls were missed. Then child_wait gives a command's status.
 */
int follow_stop(struct follower *follower, struct error *err);
