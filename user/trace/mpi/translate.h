/* One rank's recording as SimGrid actions. */
#pragma once

#include "trace/mpi/recording.h"

/* The first reading, for all ranks before any is translated. */
void translate_collect_members(const struct recording *recording, struct communicators *all);

/*
 * Writes to `fd`, unless that is negative, and fills the recording's volumes. Fails if the actions
 * would replay wrongly. `*write_errno` is 0, or tells why they are incomplete.
 */
int translate_rank(struct recording *recording, struct communicators *all, int fd, int *write_errno,
		   struct error *refusal);
