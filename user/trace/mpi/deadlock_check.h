/* Runs a job's actions by replay's rules, without time: a deadlock in SimGrid exits with 0. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/span.h"

/* Fails unless every rank comes to its end, and every message is received and fits its buffer. */
int check_for_deadlock(const struct span *traces, size_t rank_count, struct error *err);
