/* What the kernel says of a process or thread. */
#pragma once

#include <sys/types.h>

/* A number from /proc/ID/status, or 0. */
pid_t status_field(pid_t id, const char *key);
