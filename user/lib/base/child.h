/* A user's command, forked before we open anything, and held until measuring has begun. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/error.h"

struct child {
	pid_t pid; /* 0 if there is none */
	int gate_fd;
	bool dies_with_us; /* set it before child_fork */
	bool *has_run; /* shared with the child; valid once that has ended */
};

/*
 * Call it before starting threads or blocking signals. Under sudo the command runs as the calling
 * user. It inherits no capability, and never runs if we exit first.
 */
int child_fork(struct child *child, char **command, struct error *err);

/*
 * Lets the command run. If it cannot, the child has said why, and ends with status 127 (not found)
 * or 126.
 */
void child_release(struct child *child);

/* In a forked process: asks for a signal at the end of its parent, and exits if that has ended. */
void child_die_with(pid_t parent, int signal_number);

/* The child is never reaped, so that its process id stays safe to signal. */
bool child_has_ended(const struct child *child);

/* Waits for the end. Gives the exit status as a shell does: 128 + N after signal N. */
int child_wait(const struct child *child);

/* The path of one of our programs, which lie in one folder. The caller frees it. */
char *sibling_program(const char *name);

/* Becomes that program. If it cannot, it says why and gives EXIT_FAILURE. */
int sibling_exec(const char *name, char **argv);
