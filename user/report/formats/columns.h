/* The selected fields and metrics of each schema, with a format's text for them laid out once. */
#pragma once

#include "lib/base/index.h"
#include "lib/base/number.h"
#include "report/read/rows.h"
#include "report/read/selection.h"

struct column {
	const struct field *field; /* NULL for a metric */
	size_t index; /* among the fields or the metrics */
	const char *name;
	struct buffer label;
	unsigned doubts; /* a bit for each state that is worth a warning */
	bool is_repeat; /* an earlier column has its name, so a database has no place for it */
};

struct columns {
	size_t count;
	struct column items[];
};

struct column_cache {
	const struct selection *selection;
	/* Fills column->label. May be NULL. */
	void (*lay_out)(const void *context, const struct schema *schema, struct column *column);
	const void *context;
	struct index schemas;
};

const struct columns *columns_of(struct column_cache *cache, const struct schema *schema);
void column_cache_free(struct column_cache *cache);

static inline enum state column_state(const struct column *column, const struct rows *row)
{
	return column->field ? row->values[column->index].state : row->metrics[column->index].state;
}

static inline bool column_is_in_doubt(const struct column *column, enum state state)
{
	return column->doubts >> state & 1;
}

/* Writes the exact value, as the functions of base/number.h do. */
static inline size_t column_format(char *out, const struct column *column, const struct rows *row)
{
	if (!column->field)
		return format_double(out, row->metrics[column->index].number);
	return format_decimal(out, row->values[column->index].count, column->field->decimals);
}
