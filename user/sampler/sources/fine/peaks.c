#include "sampler/sources/fine/peaks.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"
#include "lib/model/layers.h"

/* A group with more events has peaks only of its metrics that are rates, to keep the line short. */
#define LISTED_EVENTS_MAX 6
#define METRIC_DECIMALS 1
/* Idle CPUs skip ticks. A sum is an estimate only if they may have moved it by more than this. */
#define ROUGH_SHARE_MAX 0.02

/* The peaks of the blocks of one schema: first of `count_peaks` fields, then of `metrics`. */
struct peak_row {
	const struct schema *of, *schema;
	size_t count_peaks;
	size_t metrics[SCHEMA_METRICS_MAX];
	/* Of the present interval. */
	bool is_present;
	char name[NAME_MAX_BYTES + 1];
	struct real highest[SCHEMA_FIELDS_MAX];
};

/* Where its unit starts, if the metric is a rate such as "Memory bandwidth [MBytes/s]". */
static const char *unit_of_rate(const struct metric *metric)
{
	const char *unit = strrchr(metric->name, '[');

	return unit && unit > metric->name && (strstr(unit, "/s]") || strcmp(unit, "[W]") == 0) ?
		       unit :
		       NULL;
}

static void add_field(struct schema *schema, const char *name, unsigned decimals)
{
	/* Devices and hosts have their peaks at different times, so these are never summed. */
	schema_add_field(schema, &(struct field){ .name = name,
						  .kind = FIELD_PEAK,
						  .across = ACROSS_MAX,
						  .decimals = decimals });
}

static struct schema *describe(struct peak_row *row)
{
	const struct schema *of = row->of;
	struct schema *schema = schema_new("peak", of->name, NULL, 0);
	size_t rate_count = 0;

	for (size_t i = 0; of->traits->is_group && i < of->metric_count; i++)
		if (unit_of_rate(&of->metrics[i]))
			row->metrics[rate_count++] = i;
	row->count_peaks = rate_count && of->field_count > LISTED_EVENTS_MAX ? 0 : of->field_count;
	for (size_t i = 0; i < row->count_peaks; i++) {
		AUTO_FREE char *name = xasprintf("%.200s_peak_per_s", of->fields[i].name);

		add_field(schema, name, of->fields[i].decimals);
	}
	for (size_t i = 0; i < rate_count; i++) {
		const struct metric *metric = &of->metrics[row->metrics[i]];
		const char *unit = unit_of_rate(metric);
		AUTO_FREE char *name = xasprintf(
			"%.*speak %.40s", (int)MIN(unit - metric->name, 200), metric->name, unit);

		add_field(schema, name, METRIC_DECIMALS);
	}
	return schema;
}

void peaks_init(struct peaks *peaks, struct run *run, uint64_t step_ns)
{
	size_t schema_count = run->schema_count;

	*peaks = (struct peaks){ .run = run, .step_ns = step_ns };
	for (size_t i = 0; i < schema_count; i++) {
		struct peak_row *row;

		if (!run->schemas[i]->traits->has_steps)
			continue;
		peaks->rows = xreallocarray(peaks->rows, peaks->row_count + 1, sizeof(*row));
		row = &peaks->rows[peaks->row_count++];
		row->of = run->schemas[i];
		row->schema = run_add_schema(run, describe(row));
	}
}

void peaks_free(struct peaks *peaks)
{
	step_walk_free(&peaks->walk);
	free(peaks->rows);
	free(peaks->blocks);
}

/* Lists the row's blocks that count towards the node's sum, and gives their number. */
static size_t list_blocks(struct peaks *peaks, const struct peak_row *row, const struct record *rec)
{
	size_t count = 0;

	peaks->blocks = array_reserve(peaks->blocks, &peaks->block_capacity, rec->block_count + 1,
				      sizeof(struct block *));
	for (size_t i = 0; i < rec->block_count; i++)
		if (rec->blocks[i].schema == row->of)
			peaks->blocks[count++] = &rec->blocks[i];
	return layers_drop_stacked(peaks->blocks, count);
}

static void overlook_small_estimates(const struct block *block, struct value *sums)
{
	for (size_t i = 0; i < block->schema->field_count; i++) {
		uint64_t rough = 0;

		for (size_t row = 0; sums[i].state == STATE_SCALED && row < block->row_count; row++)
			if (block_values(block, row)[i].state == STATE_SCALED)
				rough += block_values(block, row)[i].count;
		if (sums[i].state == STATE_SCALED &&
		    (double)rough < ROUGH_SHARE_MAX * (double)sums[i].count)
			sums[i].state = STATE_OK;
	}
}

/* A step without all its counts may have been the highest, so it makes the peak partial. */
static void offer(struct real *highest, struct real rate)
{
	enum state state = real_combine(ACROSS_MAX, *highest, rate).state;

	if (state_has_number(rate.state) &&
	    (!state_has_number(highest->state) || rate.number > highest->number))
		*highest = rate;
	if (state > STATE_SCALED)
		highest->state = state;
}

static void offer_step(struct peaks *peaks, struct peak_row *row)
{
	size_t count = list_blocks(peaks, row, &peaks->walk.step), fields = row->of->field_count;
	struct value sums[SCHEMA_FIELDS_MAX], one[SCHEMA_FIELDS_MAX];
	struct real inputs[INPUTS_MAX];
	uint64_t elapsed_ns = 0;

	for (size_t k = 0; k < count; k++) {
		uint64_t block_ns = block_sum_rows(peaks->blocks[k], one);

		overlook_small_estimates(peaks->blocks[k], one);
		for (size_t i = 0; i < fields; i++)
			sums[i] = k ? value_sum(sums[i], one[i]) : one[i];
		elapsed_ns = MAX(elapsed_ns, block_ns);
	}
	/* The rate of a sliver, as at the end of a run, would be far above that of any step. */
	if (!count || elapsed_ns < peaks->step_ns / 4)
		return;
	row_inputs(peaks->run, row->of, sums, elapsed_ns, inputs);
	for (size_t i = 0; i < row->schema->field_count; i++) {
		struct real rate;

		if (i >= row->count_peaks) {
			rate = metric_evaluate(row->of, row->metrics[i - row->count_peaks], sums,
					       inputs);
		} else {
			rate = inputs[INPUT_FIRST_FIELD + i];
			rate.number /= inputs[INPUT_TIME].number;
		}
		offer(&row->highest[i], rate);
	}
}

static void find_highest(struct peaks *peaks, const struct steps *steps)
{
	struct peak_row *end = peaks->rows + peaks->row_count;

	for (struct peak_row *row = peaks->rows; row < end; row++) {
		size_t count = list_blocks(peaks, row, steps->record);

		row->is_present = count;
		span_copy(span_of(count == 1 ? peaks->blocks[0]->name : ""), row->name,
			  sizeof(row->name));
		for (size_t i = 0; i < row->schema->field_count; i++)
			row->highest[i] = (struct real){ 0, STATE_ELSEWHERE };
	}
	for (step_walk_start(&peaks->walk, steps, peaks->step_ns); step_walk_next(&peaks->walk);)
		for (struct peak_row *row = peaks->rows; row < end; row++)
			offer_step(peaks, row);
}

void peaks_add_blocks(struct peaks *peaks, const struct steps *steps, struct record *rec)
{
	find_highest(peaks, steps);
	for (const struct peak_row *row = peaks->rows; row < peaks->rows + peaks->row_count;
	     row++) {
		struct value *values;

		if (!row->is_present)
			continue;
		values = record_add_values(rec, row->schema, row->name, rec->elapsed_ns);
		for (size_t i = 0; i < row->schema->field_count; i++) {
			struct real peak = row->highest[i];
			double count =
				peak.number * (double)power_of_ten(row->schema->fields[i].decimals);

			if (state_has_number(peak.state) && count >= 0 && count < 0x1p63)
				values[i] = (struct value){ (uint64_t)(count + 0.5), peak.state };
			else if (rec->elapsed_ns < peaks->step_ns / 2)
				values[i] = value_none(STATE_UNDEFINED);
		}
	}
}
