/*
 * A full pipe takes a record in pieces, and a command's output would get in between. So a command
 * that shares the log's pipe gets a pipe of its own, which a relay copies between records. The
 * relay is a process, so that the command keeps its output if the sampler is killed.
 */
#pragma once

#include "lib/base/child.h"

/* As child_fork, with a relay if one is needed. `log_path` is NULL for stdout. */
int relay_fork_command(struct child *child, char **command, const char *log_path,
		       struct error *err);

/* Call these around a write to the log. Without a relay they do nothing. */
void relay_lock(void);
void relay_unlock(void);

/* Waits until what the command has written so far is passed on. */
void relay_drain(void);
