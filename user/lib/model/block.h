/* The values of one named thing (a group, an interface, a port): a row a CPU, a column a field. */
#pragma once

#include <stdint.h>

#include "lib/model/run.h"
#include "lib/model/schema.h"
#include "lib/model/value.h"

/* The CPU of a row that stands for the whole node. A block with such a row has no other. */
#define WHOLE_NODE (-1)

struct row {
	int cpu;
	uint64_t elapsed_ns; /* the time that its counts cover; 0 if it has none */
};

/* A level over several intervals. */
struct mean {
	struct real value;
	double weight_ns;
	bool is_set; /* otherwise the row's value is the only reading */
};

struct block {
	const struct schema *schema;
	struct row *rows; /* by rising CPU */
	struct value *values;
	size_t row_count;
	size_t row_capacity;
	size_t value_capacity;
	struct mean *means; /* a row after the other, one for each field */
	size_t mean_count; /* 0 unless levels were added up; may end before the last row */
	size_t mean_capacity;
	const char *lower; /* what it lies on, as in layers.h; NULL if the input does not say */
	char name[NAME_MAX_BYTES + 1]; /* may be empty */
};

/* Empties the block and keeps its memory. All zero is a valid block to reset. */
void block_reset(struct block *block, const struct schema *schema, const char *name);
void block_free(struct block *block);

/* Adds a row after the others. Its values start as missing, and move with the next row. */
struct value *block_add_row(struct block *block, int cpu, uint64_t elapsed_ns);

static inline struct value *block_values(const struct block *block, size_t row)
{
	return block->values + row * schema_width(block->schema);
}

static inline bool block_has_scope(const struct block *block, const char *scope)
{
	return strcmp(block->schema->scope, scope) == 0;
}

/* The index of the CPU's row; row_count if it has none. */
size_t block_find_row(const struct block *block, int cpu);

struct value combine_over_time(enum field_kind kind, struct value earlier, struct value later);

/* Adds a later interval of the same thing. A CPU that only `later` has gets a row. */
void block_add_later(struct block *total, const struct block *later);

/* Makes `wide` a copy with a schema that extends that of `narrow`. Further fields are missing. */
void block_widen(struct block *wide, const struct schema *schema, const struct block *narrow);
void block_widen_in_place(struct block *block, const struct schema *schema);

/* The node's row: the CPUs' values, combined as each field says. Returns their mean elapsed time.
 */
uint64_t block_sum_rows(const struct block *block, struct value *values);

/* Gives `block` a row for `cpu` that is the node's row of `parts`. */
void block_add_sum(struct block *block, int cpu, const struct block *parts);

/*
 * Two CPUs, devices or hosts as one. After the last, the caller divides for ACROSS_MEAN, and takes
 * NAN, which ACROSS_NONE gives where they differ, for undefined.
 */
struct real real_combine(enum field_across across, struct real a, struct real b);

#define ALL_ROWS SIZE_MAX

/* A level's time-weighted mean over the intervals added, in one row or in ALL_ROWS combined. */
struct real block_mean(const struct block *block, size_t row, size_t field);

/*
 * Multiplies the counts and elapsed times by share / of. Their states become at least `state`,
 * which is ok or scaled. A small count that had to be rounded is scaled.
 */
void block_scale(struct block *block, uint64_t share, uint64_t of, enum state state);

/* A precomputed metric as a row holds it. */
struct value value_of_precomputed(struct real metric);

/* A field's value in its unit. */
double field_number(const struct field *field, struct value value);

/* A field of the first row, by its name; missing if there is none. The second is in its unit. */
struct value block_value(const struct block *block, const char *field);
struct real block_real(const struct block *block, const char *field);

/* Fills in the inputs of the schema's formulas from one row. */
void row_inputs(const struct run *run, const struct schema *schema, const struct value *values,
		uint64_t elapsed_ns, struct real *inputs);

/* Makes each value above its field's at_most missing. Readers call it on what they have read. */
void block_drop_impossible(struct block *block);

/* One of the schema's metrics, from a row's values and its inputs. */
struct real metric_evaluate(const struct schema *schema, size_t index, const struct value *values,
			    const struct real *inputs);

/* Works out all the schema's metrics for one row's values. */
void metrics_evaluate(const struct run *run, const struct schema *schema,
		      const struct value *values, uint64_t elapsed_ns, struct real *metrics);
