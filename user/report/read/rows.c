#include "report/read/rows.h"

void rows_start(struct rows *rows, const struct run *run, const struct block *block)
{
	rows->run = run;
	rows->block = block;
	rows->next = block->row_count && block->rows[0].cpu == WHOLE_NODE ? 1 : 0;
}

bool rows_next(struct rows *rows)
{
	const struct block *block = rows->block;
	size_t row = rows->next++;

	if (row > block->row_count)
		return false;
	if (row < block->row_count) {
		rows->cpu = block->rows[row].cpu;
		rows->elapsed_ns = block->rows[row].elapsed_ns;
		rows->values = block_values(block, row);
	} else {
		rows->cpu = WHOLE_NODE;
		rows->elapsed_ns = block_sum_rows(block, rows->sums);
		rows->values = rows->sums;
	}
	metrics_evaluate(rows->run, block->schema, rows->values, rows->elapsed_ns, rows->metrics);
	return true;
}

void rows_of_node(struct rows *rows, const struct run *run, const struct block *block)
{
	rows_start(rows, run, block);
	rows->next = block->row_count;
	rows_next(rows);
}

bool rows_of_cpu(struct rows *rows, const struct run *run, const struct block *block, int cpu)
{
	rows_start(rows, run, block);
	rows->next = cpu == WHOLE_NODE ? block->row_count : block_find_row(block, cpu);
	return (cpu == WHOLE_NODE || rows->next < block->row_count) && rows_next(rows);
}

size_t rows_metric_count(const struct schema *schema)
{
	return schema->traits->shared_table ? 0 : schema->metric_count;
}
