#include "lib/model/block.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"

/* From here on, rounding changes a count by under 0.1%. */
#define ROUNDED_MIN 500

void block_reset(struct block *block, const struct schema *schema, const char *name)
{
	block->schema = schema;
	block->row_count = 0;
	block->mean_count = 0;
	block->lower = NULL;
	span_copy(span_of(name), block->name, sizeof(block->name));
}

void block_free(struct block *block)
{
	free(block->rows);
	free(block->values);
	free(block->means);
	*block = (struct block){ 0 };
}

struct value *block_add_row(struct block *block, int cpu, uint64_t elapsed_ns)
{
	size_t fields = schema_width(block->schema), row = block->row_count++;
	struct value *values;

	if (row >= block->row_capacity || (row + 1) * fields > block->value_capacity ||
	    !block->values) {
		block->rows = array_reserve(block->rows, &block->row_capacity, row + 1,
					    sizeof(struct row));
		block->values = array_reserve(block->values, &block->value_capacity,
					      (row + 1) * fields, sizeof(struct value));
	}
	block->rows[row] = (struct row){ cpu, elapsed_ns };
	values = block_values(block, row);
	for (size_t i = 0; i < fields; i++)
		values[i] = value_none(STATE_MISSING);
	return values;
}

size_t block_find_row(const struct block *block, int cpu)
{
	size_t low = 0, high = block->row_count;

	/* As a rule each CPU has a row. */
	if (cpu >= 0 && (size_t)cpu < high && block->rows[cpu].cpu == cpu)
		return (size_t)cpu;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (block->rows[middle].cpu == cpu)
			return middle;
		if (block->rows[middle].cpu < cpu)
			low = middle + 1;
		else
			high = middle;
	}
	return block->row_count;
}

static struct mean mean_at(const struct block *block, size_t row, size_t field)
{
	size_t at = row * block->schema->field_count + field;
	struct value value = block_values(block, row)[field];

	if (at < block->mean_count && block->means[at].is_set)
		return block->means[at];
	/* Readings that have no time weigh alike. */
	return (struct mean){ { field_number(&block->schema->fields[field], value), value.state },
			      (double)(block->rows[row].elapsed_ns ?: 1),
			      true };
}

/* The means of a row, to be set. */
static struct mean *means_of(struct block *block, size_t row)
{
	size_t count = block->row_count * block->schema->field_count;

	if (block->mean_count < count) {
		block->means = array_reserve(block->means, &block->mean_capacity, count,
					     sizeof(struct mean));
		memset(block->means + block->mean_count, 0,
		       (count - block->mean_count) * sizeof(struct mean));
		block->mean_count = count;
	}
	return block->means + row * block->schema->field_count;
}

static struct mean mean_over_time(struct mean a, struct mean b)
{
	struct mean both = a.value.state < b.value.state ? a : b;

	both.value.state = real_combine(ACROSS_SUM, a.value, b.value).state;
	if (state_has_number(a.value.state) && state_has_number(b.value.state)) {
		both.weight_ns = a.weight_ns + b.weight_ns;
		both.value.number = a.value.number + (b.value.number - a.value.number) *
							     b.weight_ns / both.weight_ns;
	}
	return both;
}

struct real real_combine(enum field_across across, struct real a, struct real b)
{
	enum state state = state_worse(a.state, b.state);

	if (state == STATE_ELSEWHERE)
		return a.state == STATE_ELSEWHERE ? b : a;
	if (state_has_number(a.state) != state_has_number(b.state))
		return (struct real){ state_has_number(a.state) ? a.number : b.number,
				      STATE_PARTIAL };
	if (across == ACROSS_SUM || across == ACROSS_MEAN)
		return (struct real){ a.number + b.number, state };
	if (across == ACROSS_NONE && a.number != b.number)
		return (struct real){ NAN, state };
	return (struct real){ fmax(a.number, b.number), state };
}

struct real block_mean(const struct block *block, size_t row, size_t field)
{
	enum field_across across = block->schema->fields[field].across;
	struct real all = { 0, STATE_ELSEWHERE };
	size_t numbers = 0;

	if (row != ALL_ROWS)
		return mean_at(block, row, field).value;
	for (row = 0; row < block->row_count; row++) {
		struct real one = mean_at(block, row, field).value;

		all = real_combine(across, all, one);
		numbers += state_has_number(one.state);
	}
	if (across == ACROSS_MEAN && numbers)
		all.number /= (double)numbers;
	return isnan(all.number) ? (struct real){ 0, STATE_UNDEFINED } : all;
}

static void insert_row(struct block *block, size_t row, const struct block *source, size_t from)
{
	size_t row_bytes = schema_width(block->schema) * sizeof(struct value);
	size_t moved = block->row_count - row, fields = block->schema->field_count;
	struct mean *means;

	block_add_row(block, 0, 0);
	memmove(&block->rows[row + 1], &block->rows[row], moved * sizeof(struct row));
	memmove(block_values(block, row + 1), block_values(block, row), moved * row_bytes);
	block->rows[row] = source->rows[from];
	memcpy(block_values(block, row), block_values(source, from), row_bytes);
	if (!block->mean_count && !source->mean_count)
		return;
	means = means_of(block, row);
	memmove(means + fields, means, moved * fields * sizeof(*means));
	for (size_t i = 0; i < fields; i++)
		means[i] = mean_at(source, from, i);
}

static void copy_rows(struct block *block, const struct block *source)
{
	size_t count = source->row_count, values = count * schema_width(block->schema);

	block->rows = array_reserve(block->rows, &block->row_capacity, count, sizeof(struct row));
	block->values =
		array_reserve(block->values, &block->value_capacity, values, sizeof(struct value));
	memcpy(block->rows, source->rows, count * sizeof(struct row));
	memcpy(block->values, source->values, values * sizeof(struct value));
	block->row_count = count;
}

void block_widen(struct block *wide, const struct schema *schema, const struct block *narrow)
{
	block_reset(wide, schema, narrow->name);
	wide->lower = narrow->lower;
	for (size_t row = 0; row < narrow->row_count; row++) {
		struct value *values =
			block_add_row(wide, narrow->rows[row].cpu, narrow->rows[row].elapsed_ns);

		for (size_t i = 0, from = 0; from < narrow->schema->field_count; i++) {
			if (strcmp(schema->fields[i].name, narrow->schema->fields[from].name) != 0)
				continue;
			if (narrow->mean_count)
				means_of(wide, row)[i] = mean_at(narrow, row, from);
			values[i] = block_values(narrow, row)[from++];
		}
	}
}

void block_widen_in_place(struct block *block, const struct schema *schema)
{
	struct block narrow = *block;

	*block = (struct block){ 0 };
	block_widen(block, schema, &narrow);
	block_free(&narrow);
}

/* value_sum, with the usual case in line. */
static inline struct value quick_sum(struct value a, struct value b)
{
	if (a.state == STATE_OK && b.state == STATE_OK && a.count + b.count >= a.count)
		return value_ok(a.count + b.count);
	return value_sum(a, b);
}

struct value combine_over_time(enum field_kind kind, struct value earlier, struct value later)
{
	if (kind == FIELD_COUNT)
		return quick_sum(earlier, later);
	if (kind == FIELD_PEAK && state_has_number(earlier.state) &&
	    (!state_has_number(later.state) || earlier.count > later.count))
		return earlier;
	return later;
}

static struct value higher(struct value a, struct value b)
{
	if (!state_has_number(a.state) || !state_has_number(b.state))
		return value_sum(a, b);
	return (struct value){ a.count > b.count ? a.count : b.count,
			       state_worse(a.state, b.state) };
}

/* An interval whose peak is in doubt may have had the highest. One too short to have any has not.
 */
static struct value higher_peak(struct value earlier, struct value later)
{
	if (earlier.state == STATE_UNDEFINED || later.state == STATE_UNDEFINED)
		return earlier.state == STATE_UNDEFINED ? later : earlier;
	return higher(earlier, later);
}

void block_add_later(struct block *total, const struct block *later)
{
	const struct schema *schema = total->schema;
	size_t row = 0;

	total->lower = later->lower ?: total->lower;
	if (!total->row_count && later->row_count && later->values && !later->mean_count) {
		copy_rows(total, later);
		return;
	}
	for (size_t from = 0; from < later->row_count; from++) {
		const struct value *added = block_values(later, from);
		struct value *values;

		while (row < total->row_count && total->rows[row].cpu < later->rows[from].cpu)
			row++;
		if (row == total->row_count || total->rows[row].cpu != later->rows[from].cpu) {
			insert_row(total, row, later, from);
			continue;
		}
		values = block_values(total, row);
		for (size_t i = 0; i < schema->field_count; i++) {
			if (schema->fields[i].kind == FIELD_COUNT) {
				values[i] = quick_sum(values[i], added[i]);
				continue;
			}
			if (schema->fields[i].kind == FIELD_LEVEL) {
				struct mean mean = mean_over_time(mean_at(total, row, i),
								  mean_at(later, from, i));

				means_of(total, row)[i] = mean;
			}
			if (schema->fields[i].kind == FIELD_PEAK &&
			    schema->fields[i].across == ACROSS_MAX)
				values[i] = higher_peak(values[i], added[i]);
			else
				values[i] = combine_over_time(schema->fields[i].kind, values[i],
							      added[i]);
		}
		total->rows[row].elapsed_ns += later->rows[from].elapsed_ns;
		for (size_t i = schema->field_count; i < schema_width(schema); i++)
			values[i] = value_none(STATE_ELSEWHERE);
	}
}

static struct value field_over_rows(const struct block *block, size_t index)
{
	enum field_across across = block->schema->fields[index].across;
	struct value all = value_none(STATE_ELSEWHERE);
	unsigned __int128 sum = 0;
	size_t numbers = 0;

	for (size_t row = 0; across == ACROSS_SUM && row < block->row_count; row++)
		all = quick_sum(all, block_values(block, row)[index]);
	for (size_t row = 0; across != ACROSS_SUM && row < block->row_count; row++) {
		struct value value = block_values(block, row)[index];

		all = higher(all, value);
		if (state_has_number(value.state)) {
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

void block_add_sum(struct block *block, int cpu, const struct block *parts)
{
	size_t row = block->row_count;
	struct value *sums = block_add_row(block, cpu, 0);
	uint64_t elapsed_ns = block_sum_rows(parts, sums);

	block->lower = parts->lower ?: block->lower;
	block->rows[row].elapsed_ns = elapsed_ns;
	for (size_t i = 0; parts->mean_count && i < block->schema->field_count; i++)
		if (block->schema->fields[i].kind == FIELD_LEVEL)
			means_of(block, row)[i] = (struct mean){ block_mean(parts, ALL_ROWS, i),
								 (double)(elapsed_ns ?: 1), true };
}

void block_scale(struct block *block, uint64_t share, uint64_t of, enum state state)
{
	for (size_t row = 0; row < block->row_count; row++) {
		struct value *values = block_values(block, row);

		block->rows[row].elapsed_ns = count_share(block->rows[row].elapsed_ns, share, of);
		for (size_t i = 0; i < block->schema->field_count; i++) {
			uint64_t count = count_share(values[i].count, share, of);
			bool is_rough = count < ROUNDED_MIN &&
					count * of != values[i].count * share;

			if (block->schema->fields[i].kind == FIELD_COUNT)
				values[i] = (struct value){
					count, state_worse(values[i].state,
							   is_rough ? STATE_SCALED : state)
				};
		}
	}
}

union precomputed {
	uint64_t bits;
	double number;
};

struct value value_of_precomputed(struct real metric)
{
	return (struct value){ (union precomputed){ .number = metric.number }.bits, metric.state };
}

struct real metric_evaluate(const struct schema *schema, size_t index, const struct value *values,
			    const struct real *inputs)
{
	const struct formula *formula = schema->metrics[index].formula;
	struct value given = index < schema->precomputed_count ?
				     values[schema->field_count + index] :
				     value_none(STATE_ELSEWHERE);

	if (given.state == STATE_ELSEWHERE && formula)
		return formula_evaluate(formula, inputs);
	return (struct real){ (union precomputed){ .bits = given.count }.number, given.state };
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

struct value block_value(const struct block *block, const char *field)
{
	int index = block->row_count ? schema_find_field(block->schema, field) : -1;

	return index < 0 ? value_none(STATE_MISSING) : block->values[index];
}

struct real block_real(const struct block *block, const char *field)
{
	int index = block->row_count ? schema_find_field(block->schema, field) : -1;

	if (index < 0 || !state_has_number(block->values[index].state))
		return (struct real){ 0, STATE_MISSING };
	return (struct real){ field_number(&block->schema->fields[index], block->values[index]),
			      block->values[index].state };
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

static bool uses_fields(const struct formula *formula)
{
	int input;

	for (size_t i = 0; (input = formula_input(formula, i)) >= 0; i++)
		if (input >= INPUT_FIRST_FIELD)
			return true;
	return false;
}

void block_drop_impossible(struct block *block)
{
	static const struct run unknown;
	const struct schema *schema = block->schema;
	struct real inputs[INPUTS_MAX];
	size_t loaded = SIZE_MAX; /* the row that `inputs` are of */

	for (size_t i = 0; schema->limits && i < schema->field_count; i++) {
		double scale = (double)power_of_ten(schema->fields[i].decimals);
		const struct row *judged = NULL; /* the row that `limit` is of */
		bool varies = block->row_count > 1 && schema->limits[i] &&
			      uses_fields(schema->limits[i]);
		struct real limit = { 0 };

		for (size_t row = 0; schema->limits[i] && row < block->row_count; row++) {
			struct value *values = block_values(block, row);

			if (!values[i].count)
				continue;
			/* A limit in terms of time alone holds for all CPUs with that time. */
			if (!judged || judged->elapsed_ns != block->rows[row].elapsed_ns ||
			    varies) {
				judged = &block->rows[row];
				if (loaded != row)
					row_inputs(&unknown, schema, values, judged->elapsed_ns,
						   inputs);
				loaded = row;
				limit = formula_evaluate(schema->limits[i], inputs);
			}
			if (limit.state == STATE_OK &&
			    (double)values[i].count / scale > limit.number)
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
	for (size_t i = 0; i < schema->metric_count; i++)
		metrics[i] = metric_evaluate(schema, i, values, inputs);
}
