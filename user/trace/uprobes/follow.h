/*
 * Keeps probes on a process, its threads and its descendants, and on nothing else, so the BPF
 * programs need no filter. No kind of probe follows a fork reliably, so a thread of ours holds each
 * new task with ptrace, before its first instruction, until it has its probes. If we are killed,
 * the kernel lets all of them run on.
 *
 * Start following before any other thread, and after blocking the signals that the caller reads:
 * SIGCHLD gets blocked and belongs to the follower. Do not wait for children until follow_stop.
 */
#pragma once

#include "lib/base/child.h"
#include "trace/uprobes/probes.h"

/* Releases the child. On failure it gives NULL, and the command has run no instruction. */
struct follower *follow_command(struct probes *probes, struct child *child, struct error *err);

/* For probes in files that are not known beforehand. Both run on the follower's thread. */
struct chooser {
	void *context;
	/* Gives the number of successful system calls for which a new program is watched. */
	unsigned (*on_program)(void *context, pid_t pid);
	/* For the program, and each file that it maps as code, until one gives probes, not NULL. */
	struct probes *(*on_code)(void *context, pid_t pid, const char *path);
};

/* As follow_command, but a process has only the probes chosen for it, and its children have none.
 */
struct follower *follow_command_choosing(const struct chooser *chooser, struct child *child,
					 struct error *err);

/* Takes the descendants that it has already, too. NULL on failure. */
struct follower *follow_process(struct probes *probes, pid_t pid, struct error *err);

/* False if the command could not be run. It has said why, and ended. */
bool follow_has_run(const struct follower *follower);

/* Becomes readable, and stays so, when the command or process has ended. */
int follow_ended_fd(const struct follower *follower);

/*
 * Lets go of whatever still runs, and frees the follower. Fails if some task ran without its
 * probes, so that calls were missed. Then child_wait gives a command's status.
 */
int follow_stop(struct follower *follower, struct error *err);
