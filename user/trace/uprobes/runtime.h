/* The runtimes in a file that tracing would disturb. */
#pragma once

#include "trace/uprobes/binary.h"

bool runtime_is_go(const struct binary *binary);
bool runtime_checks_leaks(const struct binary *binary);
