/* Labels in the parts of a path, as in NN:16-PPN:8-API:MPIIO/ or NN:16#API:POSIX.txt. */
#pragma once

#include "lib/base/buffer.h"

/* Among the keys to group by, it stands for the host and is no label. */
#define LABEL_HOST_KEY "host"
#define LABEL_RANK_KEY "rank"

/* Goes through a path's labels. Start with `rest` set to the path and all else zero. */
struct labels {
	struct span rest;
	struct span part;
	struct span key, value; /* of the present label */
};

bool labels_next(struct labels *labels);

/* Finds the last label with this key, in any case. */
bool labels_find(const char *path, struct span key, struct span *value);

/* Takes the next key, in capitals, off a list with commas. False when none is left. */
bool labels_take_key(struct span *keys, struct buffer *key);

/* Adds all the path's labels as a key. With `host`, not those that name it or a rank. */
void labels_name_case(const char *path, const char *host, struct buffer *name);

/* Puts the name of a sample's group, such as NN:16-API:POSIX, into the empty buffer. */
void labels_name_group(const char *keys, const char *path, const char *host, struct buffer *name);
