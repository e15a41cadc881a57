/* The run of another tool's file, which says little about where it comes from. */
#pragma once

#include "report/read/input.h"

#define ORIGIN_PERF_STAT "perf stat"

/* The names of blocks in which a tool has summed the devices, or averaged the CPUs. */
#define ORIGIN_ALL_DEVICES "(total)"
#define ORIGIN_MEAN_CPU "(mean)"

/* Takes the host from a HOST:name label in this path or title, if it has one. */
void origin_find_host(struct run *run, const char *path);

/* The catalog's copy of the run, with the fact of which tool wrote it. */
const struct run *origin_keep(struct input *input, const struct run *run, const char *tool);

bool origin_is(const struct run *run, const char *tool);

/* The block's bit in a sample's `tables`. The node's CPU time and that of its CPUs share one. */
unsigned origin_table(const struct block *block);
#define ORIGIN_TIME_TABLE 1U

/* Refuses the file for having more of something than `limit`. */
void origin_refuse_excess(struct input *input, const char *what, int limit);
