/* A heading and the lines below it: the one table reader of sar's text, sadf and collectl. */
#pragma once

#include "report/import/rates.h"

/* Set rates.input and rates.tool; all else starts as zero. */
struct rate_table {
	struct rates rates;
	struct cells cells; /* of the present line */
	size_t width; /* the heading's cells after those of the time; 0 outside a table */
	size_t name_cell; /* that has the CPU or device; `width` if there is none */
	struct rate_cell {
		size_t position;
		int column;
		struct rate_instance *instance; /* if the heading names it */
		struct shown_number number;
	} * read;
	size_t read_count, read_capacity;
};

/* Takes the cells from `first` on as the heading. */
void rate_table_start(struct rate_table *table, size_t first);

/* Takes the cells from `first` on as a row, or tells of the damage. */
void rate_table_add_row(struct rate_table *table, size_t first, struct period period);

/* Whether a heading is that of the names of CPUs or devices. */
bool rate_table_is_name(struct span heading);

/* False for mpstat's NUMA nodes and pidstat's processes, which have sar's layout and columns. */
bool rate_table_is_of_host(const struct cells *heading, size_t first);

/* For forms in which each number has a heading of its own. It belongs to the selected interval. */
void rate_table_add_cell(struct rate_table *table, struct span name, struct span heading,
			 struct span text);

/* Whether the present line is mostly numbers, unlike a title or a command. */
bool rate_table_looks_like_row(const struct rate_table *table);

/* head_has_sign, with rates in which to look up columns. */
bool rate_table_recognises(struct span head,
			   bool (*is_sign)(struct cells *, struct span line, void *rates));

void rate_table_free(struct rate_table *table);
