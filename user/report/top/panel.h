/* A table of one scope's blocks. Its columns, and their units, follow from the scope's fields. */
#pragma once

#include "lib/base/index.h"
#include "lib/model/record.h"
#include "report/top/screen.h"

#define PANELS_MAX 16

struct panel {
	const struct scope *scope;
	const struct record *record;
	struct panel_column {
		const struct field *field;
		char title[32];
	} columns[PANEL_COLUMNS_MAX];
	size_t column_count;
	size_t order; /* the column that orders the rows, highest first */
	struct panel_row {
		const struct block *block;
		const char *note; /* for a line of its own below; or NULL */
		struct real values[PANEL_COLUMNS_MAX];
	} * rows;
	size_t row_count, row_capacity;
	int name_width;
	int height; /* with which all of it shows */
};

struct panels {
	struct panel items[PANELS_MAX]; /* devices, then who runs */
	size_t count;
};

/* Of the rows whose name, job or user holds `filter`, in any case. `notes` has texts by job. */
void panels_fill(struct panels *panels, const struct record *rec, const char *filter,
		 const struct index *notes);
void panels_free(struct panels *panels);

/* The first column that the formula, which may be NULL, names; else 0. */
size_t panel_column_in(const struct panel *panel, const char *formula);

/* Leaves out the first `skipped` rows. */
void panel_draw(struct panel *panel, struct area area, size_t skipped);
