/* LIKWID's names of counters, with their options: PMC0, MBOX2C1, PMC1:THRESHOLD=0x2:INVERT. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/span.h"

struct counter {
	int box; /* the memory channel of MBOXnCm and UMCnCm, else -1 */
	uint64_t option_bits; /* of an x86 event select register */
	uint64_t option_mask; /* the bits that the options replace */
	bool with_kernel;
};

#define OPTION_ANY_THREAD (1ULL << 21)

/* True if `text` starts with the name of a counter that we can use. */
bool counter_is_known(struct span text);

/* An empty text sets no counter and no option. */
int counter_parse(struct span text, struct counter *counter, struct error *err);
