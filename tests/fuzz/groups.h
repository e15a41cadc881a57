/* Builds a group for a made-up machine, and checks that a log can carry it. */
#pragma once

#include "harness.h"
#include "lib/pmu/definition.h"

void build_and_check(const char *name, const struct definition *def);
