/*
 * Where a function's probes go. On x86-64 the kernel emulates a probed push or jump, but
 * single-steps most else, a return too, at several times the cost. So a probe is moved to an
 * emulated instruction if only a few light ones lie between. Whatever is chosen, the program runs
 * as it would without the probes.
 */
#pragma once

#include "lib/base/index.h"
#include "trace/uprobes/probes.h"
#include "trace/uprobes/walk.h"

/* The registers that must still be as they were on entry: r9, r8, cx, dx, si and di, or none. */
#define ENTRY_NEEDS_ARGUMENTS (1U << 8 | 1U << 9 | 1U << 11 | 1U << 12 | 1U << 13 | 1U << 14)
#define ENTRY_NEEDS_NOTHING 0

struct probe_point sites_entry(const struct walk *walk, uint32_t needs);

/*
 * Adds probes, of which each call passes one on its way to a return instruction. Gives the number
 * of those that take a single step.
 */
size_t sites_add_returns(const struct walk *walk, bool needs_result, struct probe_points *points);

/*
 * Adds probes after the file's direct calls of the functions whose addresses are keys of `callees`,
 * to see those end that jump out of sight. Call it last: it leaves probed instructions alone.
 */
void sites_add_callers(const struct binary *binary, const struct index *callees,
		       struct probe_points *points);

/* The region's mark in the cookies of its probes. */
uint32_t sites_region_mark(const struct region *region);
