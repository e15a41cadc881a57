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

/* What must still be as it was on entry. */
enum entry_needs { ENTRY_NEEDS_NOTHING, ENTRY_NEEDS_ARGUMENTS };

struct probe_point sites_entry(const struct walk *walk, enum entry_needs needs);

/*
 * Adds probes, of which each call passes one on its way to a return instruction. Gives the number
 * of return instructions that have to be probed themselves.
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
