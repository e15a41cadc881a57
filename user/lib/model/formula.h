/* LIKWID's metric formulas, compiled once and then worked out for each CPU and interval. */
#pragma once

#include <stddef.h>

#include "lib/base/error.h"
#include "lib/model/value.h"

#define FORMULA_MAX_BYTES 2048
#define FORMULA_MAX_DEPTH 32

struct formula;

/* Gives the index of the input with this name, or -1. */
typedef int formula_lookup(const void *context, struct span name);

/* NULL on failure. */
struct formula *formula_compile(const char *text, formula_lookup *lookup, const void *context,
				struct error *err);
void formula_free(struct formula *formula);

/* The input that the formula uses in this place, counted from 0; -1 past the last. */
int formula_input(const struct formula *formula, size_t place);

/* The result has the worst state of the inputs used, and is undefined if it is not finite. */
struct real formula_evaluate(const struct formula *formula, const struct real *inputs);
