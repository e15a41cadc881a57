/* A sampler that runs while top does, and logs into a private folder of bounded size. */
#pragma once

#include <sys/types.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

/* All zero is valid, and is no sampler. */
struct own_sampler {
	pid_t pid; /* 0 once it has ended */
	char *folder;
};

/* `options` follow its default ones. They end with NULL, and may be NULL. */
int own_sampler_start(struct own_sampler *sampler, char **options, struct error *err);

/* Drops the oldest records if there are too many. False if the sampler has ended. */
bool own_sampler_tend(struct own_sampler *sampler);

/* Ends it and removes its logs. What it wrote to stderr goes to `messages`, unless NULL. */
void own_sampler_stop(struct own_sampler *sampler, struct buffer *messages);
