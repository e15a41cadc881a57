/* The parts of a record that keep the form of older tools: readings at one moment, as text. */
#pragma once

#include "lib/base/buffer.h"

/* A part that could not be read is empty. */
struct snapshot {
	struct buffer ports; /* each port as `perfquery -x` prints it */
	struct buffer netdev; /* /proc/net/dev */
	struct buffer memory; /* as `free -m` prints it */
	struct buffer stat; /* /proc/stat */
	/* A name a line: these stand for another device in `netdev` than in the log's last one. */
	struct buffer new_links;
};

static inline void snapshot_free(struct snapshot *snapshot)
{
	buffer_free(&snapshot->ports);
	buffer_free(&snapshot->netdev);
	buffer_free(&snapshot->memory);
	buffer_free(&snapshot->stat);
	buffer_free(&snapshot->new_links);
}
