/* What the numbers of a block mean. A log's header carries the schemas of its records. */
#pragma once

#include <stddef.h>

#include "lib/base/error.h"
#include "lib/model/formula.h"
#include "lib/model/scopes.h"

#define SCHEMA_FIELDS_MAX 256
#define SCHEMA_METRICS_MAX 128
#define NAME_MAX_BYTES 255

/* How a field's values combine over time. */
enum field_kind {
	FIELD_COUNT, /* a difference over the interval: summed */
	FIELD_LEVEL, /* a reading: a total's row has the last, figures the time-weighted mean */
	FIELD_PEAK, /* the highest holds */
	FIELD_LAST, /* a limit, an id or a date: the last holds, and has no mean */
};

/* How they combine over CPUs, devices and hosts. */
enum field_across {
	ACROSS_SUM,
	ACROSS_MEAN,
	ACROSS_MAX,
	ACROSS_NONE, /* no number, unless all are the same */
};

/* What is left zero here is taken from known_fields.c, if that has it. */
struct field {
	const char *name; /* with its unit: rx_bytes, cpu_s */
	const char *unit; /* bytes, s, Hz, celsius...; NULL for a number of things */
	enum field_kind kind;
	enum field_across across;
	unsigned decimals; /* the value is count / 10^decimals */
	bool is_alarm; /* by its scope, after schema_complete */
	/*
	 * The highest possible value, as a formula over `time` and the names of the row's fields:
	 * "total_bytes", "1.1*time+0.1". A reader gives a higher one no number. May be NULL.
	 */
	const char *at_most;
	const char *counter; /* its name in metrics and tables, such as PMC0; or NULL */
	const char *encoding; /* the raw perf event, for the header; or NULL */
};

struct metric {
	char *name;
	char *text;
	struct formula *formula; /* may be NULL for a precomputed metric */
};

struct schema {
	char *scope; /* a-z, then also digits and _: counter, nfs4, cpu_freq */
	const struct scope *traits; /* of that scope */
	char *name; /* the one block name that it describes; NULL for any in its scope */
	struct field *fields;
	size_t field_count;
	struct metric *metrics;
	size_t metric_count;
	/* 0; or metric_count, if another tool worked them out. They follow a row's fields. */
	size_t precomputed_count;
	/* For each field its at_most or NULL, after schema_complete; NULL if none has one. */
	struct formula **limits;
};

/* How many values a row has. At most SCHEMA_FIELDS_MAX. */
static inline size_t schema_width(const struct schema *schema)
{
	return schema->field_count + schema->precomputed_count;
}

/* The inputs of a schema's formulas: these, then the fields in order. */
enum {
	INPUT_TIME,
	INPUT_INVERSE_CLOCK,
	INPUT_SOCKETS,
	INPUT_NUMA_DOMAINS,
	INPUT_FIRST_FIELD,
	INPUTS_MAX = INPUT_FIRST_FIELD + SCHEMA_FIELDS_MAX,
};

/* All strings given to a schema are copied. */
struct schema *schema_new(const char *scope, const char *name, const struct field *fields,
			  size_t field_count);
void schema_free(struct schema *schema);

/* The caller keeps within SCHEMA_FIELDS_MAX. */
void schema_add_field(struct schema *schema, const struct field *field);

/* The formula may use the fields added so far, by their `counter`. */
int schema_add_metric(struct schema *schema, const char *name, const char *formula,
		      struct error *err);

/*
 * Adds a metric whose values are read, not worked out. Such values cannot be summed, so a sum
 * has the metric only if a `formula` is known. The caller keeps within both limits.
 */
void schema_add_precomputed_metric(struct schema *schema, const char *name, const char *formula);

/* A formula over the common inputs and the fields by their names. NULL on failure. */
struct formula *schema_compile(const struct schema *schema, const char *text, struct error *err);

/* Readers call it once all fields are added. A limit that does not compile is not checked. */
void schema_complete(struct schema *schema);

/* The index of the field with this name, or -1. */
int schema_find_field(const struct schema *schema, const char *name);

/* True if values of one can be added to values of the other. */
bool schema_equal(const struct schema *a, const struct schema *b);

/* True if `wide` has all fields of `narrow`, in their order, and more: as a later release's may. */
bool schema_extends(const struct schema *wide, const struct schema *narrow);
