/* What a file's language and libraries do to the stack, and so which probes it survives. */
#pragma once

#include <sys/types.h>

#include "trace/uprobes/binary.h"

bool runtime_is_go(const struct binary *binary);

/*
 * True for a program that only calls and returns, and uses only the C and Fortran libraries and
 * those that `more_libraries` matches: NULL, or patterns that end with NULL.
 */
bool runtime_is_plain(const struct binary *binary, const char *const *more_libraries);

/* Whether the process, and those that it starts, may be given return probes at all. */
bool runtime_bears_return_probes(pid_t pid);

bool runtime_checks_leaks(const struct binary *binary);
