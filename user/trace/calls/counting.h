/* The kernel's side of `calls`: its programs, where they go, and what they have counted. */
#pragma once

#include "lib/bpf/mapped.h"
#include "trace/calls/functions.h"
#include "trace/calls/statistics.h"
#include "trace/uprobes/probes.h"

/* All zero is valid for counting_close, and so is what a failed counting_open leaves. */
struct counting {
	struct calls_bpf *skeleton;
	struct probes probes;
	struct mapped_array totals, histograms;
	size_t function_count, cpu_count, histogram_copies;
};

int counting_open(struct counting *counting, const struct functions *functions,
		  enum failure_rule rule, struct error *err);

struct statistics counting_read(const struct counting *counting, size_t function, bool is_end);

/* Loads the programs and unloads them, to see whether this kernel takes them. */
int counting_try(struct error *err);

void counting_close(struct counting *counting);
