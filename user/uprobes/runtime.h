/* What a file's language and libraries do to the stack, and so which probes it survives. */
#pragma once

#include "uprobes/binary.h"

bool runtime_is_go(const struct binary *binary);

/* True for a program that uses only the C and Fortran libraries, and only calls and returns. */
bool runtime_is_plain(const struct binary *binary);

bool runtime_checks_leaks(const struct binary *binary);
