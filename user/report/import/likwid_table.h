/* One of LIKWID's tables, from the cells of its text or CSV form. */
#pragma once

#include "report/import/cells.h"

#define LIKWID_ROWS_MAX 250
#define LIKWID_CELLS_MAX (1 << 20)

#define LIKWID_RUNTIME "Runtime (RDTSC) [s]"

/* The first row that likwid-mpirun gives a region. */
#define LIKWID_CALLS_ROW "Region calls"

enum likwid_table_kind { LIKWID_REGION, LIKWID_EVENTS, LIKWID_METRICS, LIKWID_TABLE_KINDS };

enum likwid_heading {
	LIKWID_NO_HEADING,
	LIKWID_HEADING,
	LIKWID_STAT_HEADING, /* of sums, which hold nothing new */
	LIKWID_ABSURD_HEADING, /* a CPU's number is beyond CPUS_MAX */
};

struct likwid_column {
	char *host; /* empty unless likwid-mpirun names it */
	int cpu;
	size_t position;
};

struct likwid_row {
	char *name;
	char *counter; /* empty if there is no such column */
};

struct likwid_cell {
	long double number;
	enum state state;
};

/* All zero is an empty table. */
struct likwid_table {
	enum likwid_table_kind kind;
	bool has_counters, is_gpu;
	struct likwid_column *columns; /* by host, then by CPU */
	size_t column_count;
	struct likwid_row rows[LIKWID_ROWS_MAX];
	size_t row_count;
	struct likwid_cell *cells;
	size_t cell_capacity;
};

/* A number, or a word such as nan. */
bool likwid_cell_parse(struct span text, struct likwid_cell *cell);

void likwid_table_clear(struct likwid_table *table);

/* Empties the table, and starts it if these cells are a heading. */
enum likwid_heading likwid_table_start(struct likwid_table *table, const struct cells *cells);

/* False if the cells are no row of this table. The caller keeps within the limits. */
bool likwid_table_add_row(struct likwid_table *table, struct cells *cells);

/* True if it names a CPU, or an event on a counter, twice. */
bool likwid_table_repeats(const struct likwid_table *table);

/* True if they count the calls of a region. */
bool likwid_tables_are_of_region(const struct likwid_table tables[LIKWID_TABLE_KINDS]);

bool likwid_tables_have_same_columns(const struct likwid_table *a, const struct likwid_table *b);

static inline struct likwid_cell likwid_table_cell(const struct likwid_table *table, size_t row,
						   size_t column)
{
	return table->cells[row * table->column_count + table->columns[column].position];
}
