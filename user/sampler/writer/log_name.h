/* The argument of -o: a path in which %h, %Y, %m, %d and %H stand for the host and the time. */
#pragma once

#include <stdbool.h>
#include <time.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

/* Replaces `path`, by local time. Fails on a % that stands for nothing. */
int log_name_expand(const char *pattern, const char *host, time_t when, struct buffer *path,
		    struct error *err);

/* True if a folder's name has the host, the time or a label, so that the sampler must create it. */
bool log_name_has_changing_folder(const char *pattern);
