/* LIKWID's names of counters, with their options: PMC0, MBOX2C1, PMC1:THRESHOLD=0x2:INVERT. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/span.h"

/* A unit outside the cores of which a socket has several, each with a PMU of its own. */
struct box_kind {
	const char *counters; /* a pattern for LIKWID's names */
	const char *codes; /* a pattern for the table's codes that it can count */
	const char *plural;
	const char *event_prefix; /* tells its events in the table from others of the same name */
};

struct counter {
	const struct box_kind *kind; /* NULL unless the name picks a box, as MBOXnCm does */
	int box; /* its number, else -1 */
	uint64_t option_bits; /* of an x86 event select register */
	uint64_t option_mask; /* the bits that the options replace */
	uint64_t filter_bits; /* of a cache slice's filter register; 0 keeps the table's */
	bool with_kernel;
};

#define OPTION_ANY_THREAD (1ULL << 21)

/* True if `text` starts with the name of a counter that we can use. */
bool counter_is_known(struct span text);

/* An empty text sets no counter and no option. */
int counter_parse(struct span text, struct counter *counter, struct error *err);

/* False if a code of the table belongs to another unit than this kind of box. */
bool box_takes_code(const struct box_kind *kind, const char *code);

/* Takes a name, a number or one other character off a formula, which must not be empty. */
struct span formula_take_token(struct span *formula);
