/* A sample as one list of values: those of the node's row of each block. */
#pragma once

#include "report/formats/columns.h"

struct node_value {
	const struct block *block;
	const struct column *column;
	const struct rows *row;
	enum state state;
};

/*
 * Calls `take` for each selected value. Jobs and processes have new names all the time, so they
 * come only if scopes were selected.
 */
void node_values_walk(struct column_cache *columns, const struct sample *sample,
		      void (*take)(void *context, const struct node_value *value), void *context);

/* Adds such as port.mlx5_0:1.xmit_bytes, or time.user_s. A figure has only its own name. */
void node_value_add_name(struct buffer *out, const struct node_value *value);
