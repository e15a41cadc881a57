#include "lib/model/block.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"

void block_reset(struct block *block, const struct schema *schema, const char *name)
{
	block->schema = schema;
	block->row_count = 0;
	block->lower = NULL;
	span_copy(span_of(name), block->name, sizeof(block->name));
}

void block_free(struct block *block)
{
	free(block->rows);
	free(block->values);
	*block = (struct block){ 0 };
}

struct value *block_add_row(struct block *block, int cpu, uint64_t elapsed_ns)
{
	size_t fields = schema_width(block->schema), row = block->row_count++;
	struct value *values;

	block->rows = array_reserve(block->rows, &block->row_capacity, row + 1, sizeof(struct row));
	block->values = array_reserve(block->values, &block->value_capacity, (row + 1) * fields,
				      sizeof(struct value));
	block->rows[row] = (struct row){ cpu, elapsed_ns };
	values = block_values(block, row);
	for (size_t i = 0; i < fields; i++)
		values[i] = value_none(STATE_MISSING);
	return values;
}

static void insert_row(struct block *block, size_t row, struct row added,
		       const struct value *values)
{
	size_t row_bytes = schema_width(block->schema) * sizeof(*values);
	size_t moved = block->row_count - row;

	block_add_row(block, added.cpu, 0);
	memmove(&block->rows[row + 1], &block->rows[row], moved * sizeof(added));
	memmove(block_values(block, row + 1), block_values(block, row), moved * row_bytes);
	block->rows[row] = added;
	memcpy(block_values(block, row), values, row_bytes);
}

struct value combine_over_time(enum field_kind kind, struct value earlier, struct value later)
{
	if (kind == FIELD_COUNT)
		return value_sum(earlier, later);
	if (kind == FIELD_PEAK && state_has_number(earlier.state) &&
	    (!state_has_number(later.state) || earlier.count > later.count))
		return earlier;
	return later;
}

void block_add_later(struct block *total, const struct block *later)
{
	const struct schema *schema = total->schema;
	size_t row = 0;

	total->lower = later->lower ?: total->lower;
	for (size_t from = 0; from < later->row_count; from++) {
		const struct value *added = block_values(later, from);
		struct value *values;

		while (row < total->row_count && total->rows[row].cpu < later->rows[from].cpu)
			row++;
		if (row == total->row_count || total->rows[row].cpu != later->rows[from].cpu) {
			insert_row(total, row, later->rows[from], added);
			continue;
		}
		total->rows[row].elapsed_ns += later->rows[from].elapsed_ns;
		values = block_values(total, row);
		for (size_t i = 0; i < schema->field_count; i++)
			values[i] = combine_over_time(schema->fields[i].kind, values[i], added[i]);
		for (size_t i = schema->field_count; i < schema_width(schema); i++)
			values[i] = value_none(STATE_ELSEWHERE);
	}
}

static struct value combine_across(enum field_across across, struct value a, struct value b)
{
	if (across == ACROSS_SUM || !state_has_number(a.state) || !state_has_number(b.state))
		return value_sum(a, b);
	return (struct value){ a.count > b.count ? a.count : b.count,
			       state_worse(a.state, b.state) };
}

static struct value field_over_rows(const struct block *block, size_t index)
{
	enum field_across across = block->schema->fields[index].across;
	struct value all = value_none(STATE_ELSEWHERE);
	unsigned __int128 sum = 0;
	size_t numbers = 0;

	for (size_t row = 0; row < block->row_count; row++) {
		struct value value = block_values(block, row)[index];

		all = combine_across(across, all, value);
		if (across != ACROSS_SUM && state_has_number(value.state)) {
			sum += value.count;
			numbers++;
		}
	}
	if (across == ACROSS_MEAN && numbers)
		all.count = (uint64_t)((sum + numbers / 2) / numbers);
	if (across == ACROSS_NONE && sum != (unsigned __int128)all.count * numbers)
		return value_none(STATE_UNDEFINED);
	return all.state == STATE_ELSEWHERE ? value_none(STATE_MISSING) : all;
}

uint64_t block_sum_rows(const struct block *block, struct value *values)
{
	size_t fields = block->schema->field_count, timed_rows = 0;
	unsigned __int128 elapsed_ns = 0;

	for (size_t row = 0; row < block->row_count; row++) {
		elapsed_ns += block->rows[row].elapsed_ns;
		timed_rows += block->rows[row].elapsed_ns != 0;
	}
	for (size_t i = 0; i < fields; i++)
		values[i] = field_over_rows(block, i);
	for (size_t i = fields; i < schema_width(block->schema); i++)
		values[i] = block->row_count == 1 ? block->values[i] : value_none(STATE_ELSEWHERE);
	return timed_rows ? (uint64_t)(elapsed_ns / timed_rows) : 0;
}

union precomputed {
	uint64_t bits;
	double number;
};

struct value value_of_precomputed(struct real metric)
{
	return (struct value){ (union precomputed){ .number = metric.number }.bits, metric.state };
}

static struct real precomputed_or_worked_out(const struct metric *metric, struct value precomputed,
					     const struct real *inputs)
{
	if (precomputed.state == STATE_ELSEWHERE && metric->formula)
		return formula_evaluate(metric->formula, inputs);
	return (struct real){ (union precomputed){ .bits = precomputed.count }.number,
			      precomputed.state };
}

double field_number(const struct field *field, struct value value)
{
	return field->decimals ? (double)value.count / (double)power_of_ten(field->decimals) :
				 (double)value.count;
}

static struct real known_unless_zero(double number)
{
	return (struct real){ number, number > 0 ? STATE_OK : STATE_MISSING };
}

void row_inputs(const struct run *run, const struct schema *schema, const struct value *values,
		uint64_t elapsed_ns, struct real *inputs)
{
	inputs[INPUT_TIME] = known_unless_zero((double)elapsed_ns / 1e9);
	inputs[INPUT_INVERSE_CLOCK] =
		known_unless_zero(run->clock_hz ? 1 / (double)run->clock_hz : 0);
	inputs[INPUT_SOCKETS] = known_unless_zero((double)run->sockets);
	inputs[INPUT_NUMA_DOMAINS] = known_unless_zero((double)run->numa_domains);
	for (size_t i = 0; i < schema->field_count; i++)
		inputs[INPUT_FIRST_FIELD + i] =
			(struct real){ field_number(&schema->fields[i], values[i]),
				       values[i].state };
}

void block_drop_impossible(struct block *block)
{
	static const struct run unknown;
	const struct schema *schema = block->schema;
	struct real inputs[INPUTS_MAX];

	for (size_t row = 0; schema->limits && row < block->row_count; row++) {
		struct value *values = block_values(block, row);

		row_inputs(&unknown, schema, values, block->rows[row].elapsed_ns, inputs);
		for (size_t i = 0; i < schema->field_count; i++) {
			struct real limit;

			if (!schema->limits[i] || !values[i].count)
				continue;
			limit = formula_evaluate(schema->limits[i], inputs);
			if (limit.state == STATE_OK &&
			    inputs[INPUT_FIRST_FIELD + i].number > limit.number)
				values[i] = value_none(STATE_MISSING);
		}
	}
}

void metrics_evaluate(const struct run *run, const struct schema *schema,
		      const struct value *values, uint64_t elapsed_ns, struct real *metrics)
{
	struct real inputs[INPUTS_MAX];

	if (!schema->metric_count)
		return;
	row_inputs(run, schema, values, elapsed_ns, inputs);
	for (size_t i = 0; i < schema->precomputed_count; i++)
		metrics[i] = precomputed_or_worked_out(&schema->metrics[i],
						       values[schema->field_count + i], inputs);
	for (size_t i = schema->precomputed_count; i < schema->metric_count; i++)
		metrics[i] = formula_evaluate(schema->metrics[i].formula, inputs);
}
