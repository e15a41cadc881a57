/* The lines above LIKWID's tables that name a group and a region, in the forms of its versions. */
#pragma once

#include "report/import/cells.h"

#define LIKWID_UNNAMED_GROUP "Custom"
#define LIKWID_TITLE_PART_BYTES 120

/* Either may be empty. */
struct likwid_title {
	char region[LIKWID_TITLE_PART_BYTES], group[LIKWID_TITLE_PART_BYTES];
};

bool likwid_titles_equal(const struct likwid_title *a, const struct likwid_title *b);

/* TABLE,[Region NAME,]Group 1 Raw,GROUP,ROWS. `is_first` is set for the group's Raw table. */
bool likwid_title_of_csv(const struct cells *cells, struct likwid_title *title, bool *is_first);

/* "[Region NAME, ]Group 1: GROUP"; or in LIKWID 4.0, "Group 1 GROUP: Region NAME". */
bool likwid_title_of_text(struct span line, struct likwid_title *title);

/* likwid-mpirun's "Region: NAME" and "Group: 1", or LIKWID 3's "Measuring group GROUP". */
bool likwid_title_take_part(struct span line, bool follows_title, struct likwid_title *title);
