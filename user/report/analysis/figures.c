#include "report/analysis/figures.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/model/layers.h"

#define ABSENT ((struct real){ 0, STATE_ELSEWHERE })

/* Devices are read a moment apart, so their times are never quite the record's. */
#define NEARLY_ALL 0.95

/* How the blocks of one schema give figures. */
struct plan {
	size_t scope; /* the first figure of its scope; figure_count if there is none */
	uint64_t gives; /* not those for which it is only the fallback */
	struct recipe {
		struct formula *formula, *per;
		size_t metric;
		enum field_across across;
	} recipes[];
};

/* A block that counts towards the node. */
struct figure_source {
	const struct block *block;
	const struct plan *plan;
	double whole_ns; /* the time that the figures of its scope cover */
};

/* A figure while its blocks are gathered. */
struct gathered {
	struct real amount, per;
	enum field_across across;
	size_t count, numbers; /* of blocks, and of those with a number */
	double ns; /* for a metric: the time of the block that it is from */
	double whole_ns;
};

static bool find_metric(const struct schema *schema, const char *name, size_t *index)
{
	for (*index = 0; *index < schema->metric_count; ++*index)
		if (strcmp(schema->metrics[*index].name, name) == 0)
			return true;
	return false;
}

/* False if the schema lacks a field, as one of an older log may. */
static bool compile(struct figures *figures, size_t figure, const struct schema *schema,
		    struct recipe *recipe)
{
	const struct figure *row = &figure_table[figure];
	bool has_count = false;
	struct error err;
	int input;

	if (row->metric)
		return find_metric(schema, row->metric, &recipe->metric);
	recipe->formula = schema_compile(schema, row->formula, &err);
	recipe->per = row->per ? schema_compile(schema, row->per, &err) : NULL;
	if (!recipe->per && row->plain_per) {
		formula_free(recipe->formula);
		recipe->formula = schema_compile(schema, row->plain_formula, &err);
		recipe->per = schema_compile(schema, row->plain_per, &err);
	}
	if (!recipe->formula || (row->per && !recipe->per))
		return false;
	for (size_t i = 0, fields = 0; (input = formula_input(recipe->formula, i)) >= 0; i++) {
		if (input < INPUT_FIRST_FIELD)
			continue;
		has_count |= schema->fields[input - INPUT_FIRST_FIELD].kind == FIELD_COUNT;
		if (!fields++ && !row->per)
			recipe->across = schema->fields[input - INPUT_FIRST_FIELD].across;
	}
	if (!has_count)
		figures->of_readings |= FIGURE_BIT(figure);
	return true;
}

static const struct plan *plan_of(struct figures *figures, const struct schema *schema)
{
	struct index_entry *entry = index_entry(&figures->plans, ADDRESS_KEY(schema));
	struct plan *plan = entry->item;

	if (plan)
		return plan;
	plan = entry->item = xcalloc(1, sizeof(*plan) + figure_count * sizeof(struct recipe));
	plan->scope = figure_count;
	for (size_t i = figure_count; i--;) {
		const char *fallback = figure_table[i].fallback_scope;

		if (strcmp(figure_table[i].scope, schema->scope) == 0) {
			plan->scope = i;
			if (compile(figures, i, schema, &plan->recipes[i]))
				plan->gives |= FIGURE_BIT(i);
		} else if (fallback && strcmp(fallback, schema->scope) == 0) {
			compile(figures, i, schema, &plan->recipes[i]);
		}
	}
	return plan;
}

static double time_ns(const struct block *block)
{
	return block->row_count ? (double)block->rows[0].elapsed_ns : 0;
}

/* Takes the first `count` of figures->blocks, which are of one scope. */
static void add_sources(struct figures *figures, size_t count, const struct record *rec)
{
	const struct block **blocks = figures->blocks;
	const struct plan *plan = NULL;
	double whole_ns = 0;

	count = layers_drop_stacked(blocks, count);
	/* The time for which there was any of them: one may have taken another's place. */
	for (size_t i = 0; i < count; i++)
		whole_ns = fmin(whole_ns + time_ns(blocks[i]), (double)rec->elapsed_ns);
	figures->sources = array_reserve(figures->sources, &figures->source_capacity,
					 figures->source_count + count, sizeof(*figures->sources));
	for (size_t i = 0; i < count; i++) {
		const struct block *block = blocks[i];

		if (!plan || block->schema != blocks[i - 1]->schema)
			plan = plan_of(figures, block->schema);
		if (!plan->gives)
			continue;
		figures->sources[figures->source_count++] =
			(struct figure_source){ block, plan, whole_ns };
		if (block->row_count && block->rows[block->row_count - 1].cpu >= figures->cpu_limit)
			figures->cpu_limit = block->rows[block->row_count - 1].cpu + 1;
	}
}

void figures_open(struct figures *figures, const struct run *run, const struct record *rec)
{
	uint64_t scopes_done = 0;

	figures->run = run;
	figures->source_count = 0;
	figures->cpu_limit = 0;
	figures->blocks = array_reserve(figures->blocks, &figures->block_capacity, rec->block_count,
					sizeof(struct block *));
	for (size_t i = 0; i < rec->block_count; i++) {
		const struct schema *schema = rec->blocks[i].schema;
		size_t scope, count = 0;

		if (i && schema == rec->blocks[i - 1].schema)
			continue;
		scope = plan_of(figures, schema)->scope;
		if (scope == figure_count || scopes_done & FIGURE_BIT(scope))
			continue;
		scopes_done |= FIGURE_BIT(scope);
		for (const struct block *block = &rec->blocks[i];
		     block < rec->blocks + rec->block_count; block++)
			if (block->schema == schema ||
			    (block->schema->scope[0] == schema->scope[0] &&
			     strcmp(block->schema->scope, schema->scope) == 0))
				figures->blocks[count++] = block;
		add_sources(figures, count, rec);
	}
}

/* One row of a block, ready for formulas. */
struct operands {
	const struct value *values;
	struct value sums[SCHEMA_FIELDS_MAX];
	struct real inputs[INPUTS_MAX];
};

/* False if the block has no row for the CPU. */
static bool load(struct operands *row, const struct run *run, const struct block *block, int cpu)
{
	size_t index = cpu == WHOLE_NODE ? ALL_ROWS : block_find_row(block, cpu);
	uint64_t elapsed_ns;

	if (index == block->row_count)
		return false;
	row->values = index == ALL_ROWS ? row->sums : block_values(block, index);
	elapsed_ns = index == ALL_ROWS ? block_sum_rows(block, row->sums) :
					 block->rows[index].elapsed_ns;
	row_inputs(run, block->schema, row->values, elapsed_ns, row->inputs);
	return true;
}

static void use_means(struct operands *row, const struct block *block, int cpu)
{
	for (size_t i = 0; block->mean_count && i < block->schema->field_count; i++)
		if (block->schema->fields[i].kind == FIELD_LEVEL)
			row->inputs[INPUT_FIRST_FIELD + i] = block_mean(
				block, cpu == WHOLE_NODE ? ALL_ROWS : block_find_row(block, cpu),
				i);
}

/* Groups that count together agree, so the first holds. Of regions and runs, the longest does. */
static void gather_metric(struct gathered *all, struct real value, const struct block *block)
{
	if (value.state == STATE_ELSEWHERE)
		return;
	if (!all->count++ || NEARLY_ALL * time_ns(block) > all->ns) {
		all->amount = value;
		all->ns = time_ns(block);
	}
}

static void gather(struct gathered *all, const struct recipe *recipe, const struct real *inputs,
		   double weight)
{
	struct real amount = formula_evaluate(recipe->formula, inputs);

	all->across = recipe->across;
	if (recipe->per) {
		struct real per = formula_evaluate(recipe->per, inputs);

		/* Both sums must be of the same time, and of the same blocks. */
		if (amount.state == STATE_PARTIAL && per.state == STATE_OK)
			amount.state = STATE_MISSING;
		amount.state = per.state = state_worse(amount.state, per.state);
		all->per = real_combine(ACROSS_SUM, all->per, per);
	} else if (recipe->across == ACROSS_SUM) {
		amount.number *= weight;
	}
	all->amount = real_combine(recipe->across, all->amount, amount);
	all->numbers += state_has_number(amount.state);
}

static struct real finish(const struct figure *figure, const struct gathered *all,
			  size_t host_count)
{
	struct real value = all->amount;

	if (!state_has_number(value.state))
		return value;
	if (figure->metric) {
		/* A record of several regions has no time of its own: they may nest. */
		if (all->count > 1 && (!all->whole_ns || all->ns < NEARLY_ALL * all->whole_ns))
			value.state = STATE_PARTIAL;
	} else if (figure->per) {
		value.number /= all->per.number;
		/* Or a busy CPU would be 100.00000000000001% so. */
		if (fabs(value.number - round(value.number)) < 1e-14 * value.number)
			value.number = round(value.number);
	} else if (all->across == ACROSS_SUM) {
		value.number /= (double)host_count;
	} else if (all->across == ACROSS_MEAN) {
		value.number /= (double)all->numbers;
	}
	return isfinite(value.number) ? value : (struct real){ 0, STATE_UNDEFINED };
}

void figures_evaluate(const struct figures *figures, uint64_t wanted, int cpu, size_t host_count,
		      struct real values[FIGURES_MAX])
{
	struct gathered all[FIGURES_MAX];
	struct operands row;
	uint64_t found = 0;

	for (size_t i = 0; i < figures->source_count; i++) {
		const struct figure_source *source = &figures->sources[i];
		const struct block *block = source->block;
		uint64_t given = source->plan->gives & wanted;
		double weight = 1;

		if (!given || !load(&row, figures->run, block, cpu))
			continue;
		use_means(&row, block, cpu);
		/* A device that was there for part of the time must not add its whole rate. */
		if (host_count == 1 && time_ns(block) > 0 &&
		    time_ns(block) < NEARLY_ALL * source->whole_ns)
			weight = time_ns(block) / source->whole_ns;
		for (uint64_t left = given; left; left &= left - 1) {
			int figure = __builtin_ctzll(left);
			const struct recipe *recipe = &source->plan->recipes[figure];

			if (!(found & FIGURE_BIT(figure)))
				all[figure] = (struct gathered){ .amount = ABSENT,
								 .per = ABSENT,
								 .whole_ns = source->whole_ns };
			if (recipe->formula)
				gather(&all[figure], recipe, row.inputs, weight);
			else
				gather_metric(&all[figure],
					      metric_evaluate(block->schema, recipe->metric,
							      row.values, row.inputs),
					      block);
		}
		found |= given;
	}
	for (size_t i = 0; i < figure_count; i++)
		values[i] = found & FIGURE_BIT(i) ? finish(&figure_table[i], &all[i], host_count) :
						    ABSENT;
}

struct real figure_of_fallback(struct figures *figures, size_t figure, const struct block *block)
{
	const struct formula *formula = plan_of(figures, block->schema)->recipes[figure].formula;
	struct operands row;

	return formula && load(&row, figures->run, block, WHOLE_NODE) ?
		       formula_evaluate(formula, row.inputs) :
		       ABSENT;
}

static void free_plan(void *item)
{
	struct plan *plan = item;

	for (size_t i = 0; i < figure_count; i++) {
		formula_free(plan->recipes[i].formula);
		formula_free(plan->recipes[i].per);
	}
	free(plan);
}

void figures_free(struct figures *figures)
{
	index_free(&figures->plans, free_plan);
	free(figures->blocks);
	free(figures->sources);
}

void figure_add_title(struct buffer *out, const char *name, const char *unit)
{
	buffer_add(out, name);
	if (unit)
		buffer_printf(out, " [%s]", unit);
}

void figure_format(struct buffer *out, struct real value)
{
	double size = fabs(value.number);

	if (!state_has_number(value.state))
		buffer_add(out, "-");
	else if (size == 0 || size >= 999.95)
		buffer_printf(out, "%.0f", value.number);
	else if (size < 0.001)
		buffer_printf(out, "%.1e", value.number);
	else
		buffer_printf(out, "%.*f", size < 9.9995 ? 3 : size < 99.995 ? 2 : 1, value.number);
	buffer_add(out, state_mark(value.state));
}
