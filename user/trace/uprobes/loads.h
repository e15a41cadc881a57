/* Seeing which files a traced process maps as code, from its stops at system calls. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct system_call_stop {
	int code_fd; /* the process is about to map this file as code; or -1 */
	bool has_succeeded; /* a call has just ended well */
};

struct system_call_stop system_call_stop_read(pid_t id);
