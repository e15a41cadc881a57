/* Makes an existing file fit to be appended to, and destroys nothing but zeros on the way. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

enum mend_result {
	MEND_FAILED = -1,
	MEND_READY,
	MEND_MOVED_ASIDE, /* the path is free for a new file */
};

/* `has_log_name` says that the path alone marks the file as a log, whatever is left in it. */
enum mend_result log_mend(int fd, const char *path, bool gzip, bool has_log_name,
			  struct error *err);
