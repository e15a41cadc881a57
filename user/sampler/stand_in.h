/*
 * Our caller takes this process for the command. So signals that only we get are passed on, and we
 * end as the command did.
 */
#pragma once

#include <signal.h>
#include <sys/types.h>

struct stand_in {
	sigset_t taken, mask_before;
	pid_t witness;
	int witness_fd;
};

/* Blocks signals, so fork the command first. Fails with errno set. */
int stand_in_start(struct stand_in *stand_in);

/* Passes signals on to a child until it ends. Gives its status as waitpid does. */
int stand_in_wait(const struct stand_in *stand_in, pid_t child);

/* Drops the signals that have come since, as they were meant for the child that has ended. */
void stand_in_forget(const struct stand_in *stand_in);

void stand_in_stop(struct stand_in *stand_in);

/* Dies of the signal in a status of waitpid, or else gives the exit status in it. */
int stand_in_end_as(int status);
