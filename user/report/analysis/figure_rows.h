/* The scope `figure`: a record's figures as one more block, which any format can write. */
#pragma once

#include "report/analysis/figures.h"
#include "report/read/selection.h"

#define FIGURE_SCOPE "figure"

/* All zero is valid, and adds no figures. */
struct figure_rows {
	const struct selection *selection;
	uint64_t wanted;
	struct schema *schema; /* a format may use it until figure_rows_free */
	struct figures figures;
	struct block block;
	struct record view; /* its blocks share their rows with others */
};

/*
 * Finds out which figures the selection asks for, and has it keep the blocks that they are made
 * from. Without `by_default`, a selection that names no scope and no metric asks for none.
 */
void figure_rows_init(struct figure_rows *rows, struct selection *selection, bool by_default);

/* NULL if it has none. Its values hold until the next call. */
const struct block *figure_rows_of(struct figure_rows *rows, const struct sample *sample);

/* The sample with only the selected scopes, and its figures. Valid until the next call. */
struct sample figure_rows_add(struct figure_rows *rows, const struct sample *sample);

void figure_rows_free(struct figure_rows *rows);
