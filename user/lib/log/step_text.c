#include "lib/log/step_text.h"

#include <sys/param.h>

#include "lib/base/clock.h"
#include "lib/base/cpuset.h"
#include "lib/base/number.h"
#include "lib/log/format.h"
#include "lib/log/lines.h"

/* Of the 16 MiB that a record may have. */
#define STEP_TEXT_MAX_BYTES (13 << 20)
/* 146 years: sums of such times cannot overflow. */
#define TIME_MAX_NS (1ULL << 62)

static void add_number(struct buffer *out, uint64_t number)
{
	buffer_add_char(out, ' ');
	buffer_add_u64(out, number);
}

static void add_ticks(const struct steps *steps, size_t number, struct buffer *out)
{
	const struct step_ticks *cpu = &steps->cpus[number];
	uint64_t before_us = 0;

	buffer_add(out, "TICKS");
	add_number(out, number);
	add_number(out, cpu->lost);
	for (size_t i = cpu->first; i < cpu->first + cpu->count; i++) {
		add_number(out, steps->times_ns[i] / NS_PER_US - before_us);
		before_us = steps->times_ns[i] / NS_PER_US;
	}
	buffer_add_char(out, '\n');
}

static void add_empty_steps(struct buffer *out, size_t count)
{
	if (count)
		buffer_add(out, " 0");
	if (count > 1) {
		buffer_add_char(out, '*');
		buffer_add_u64(out, count);
	}
}

static void add_series(const struct steps *steps, const struct series *series, struct buffer *out)
{
	const struct block *block = series->block;
	const struct value *whole = block_values(block, series->row);
	size_t empty_steps = 0;

	buffer_add(out, "STEPS ");
	buffer_add(out, block->schema->scope);
	log_add_word(out, block->name);
	add_number(out, (uint64_t)block->rows[series->row].cpu);
	add_number(out, series->start_ns);
	for (size_t step = 0; step <= series->tick_count; step++) {
		size_t written = SIZE_MAX; /* the last field that has been */

		for (size_t i = 0; i < block->schema->field_count; i++) {
			uint64_t count = series_sum(steps, series, step + 1, i) -
					 series_sum(steps, series, step, i);

			if (!count || !state_has_number(whole[i].state))
				continue;
			if (written == SIZE_MAX) {
				add_empty_steps(out, empty_steps);
				empty_steps = written = 0;
				buffer_add_char(out, ' ');
			}
			for (; written < i; written++)
				buffer_add_char(out, ',');
			buffer_add_u64(out, count);
		}
		empty_steps += written == SIZE_MAX;
	}
	add_empty_steps(out, empty_steps);
	buffer_add_char(out, '\n');
}

void step_text_encode(const struct steps *steps, const struct record *rec, uint64_t wall_offset_ns,
		      struct buffer *out)
{
	size_t start = out->length;

	buffer_add(out, LOG_STEPS_START);
	add_number(out, steps->step_ns);
	add_number(out, steps->due_ns);
	add_number(out, wall_offset_ns);
	buffer_add_char(out, '\n');
	if (steps->record != rec)
		return;
	for (size_t cpu = 0; cpu < steps->cpu_count; cpu++)
		if (steps->cpus[cpu].count)
			add_ticks(steps, cpu, out);
	for (size_t i = 0; i < steps->series_count; i++) {
		size_t line_start = out->length;

		if (steps->series[i].is_placed)
			add_series(steps, &steps->series[i], out);
		if (out->length - line_start > LINE_MAX_BYTES ||
		    out->length - start > STEP_TEXT_MAX_BYTES)
			out->length = line_start;
	}
}

bool step_text_decode_start(struct span *text, struct steps *steps, uint64_t *wall_offset_ns)
{
	struct span line;

	return span_take_line(text, &line) && span_is(span_take_word(&line), LOG_STEPS_START) &&
	       span_take_u64(&line, &steps->step_ns) && span_take_u64(&line, &steps->due_ns) &&
	       span_take_u64(&line, wall_offset_ns) && steps->step_ns >= NS_PER_MS &&
	       steps->step_ns < TIME_MAX_NS;
}

static bool decode_ticks(struct steps *steps, struct span rest)
{
	uint64_t number, time_us = 0, length_us;
	struct step_ticks *cpu;

	if (!span_take_u64(&rest, &number) || number >= CPUS_MAX)
		return false;
	cpu = steps_begin_cpu(steps, (int)number);
	if (!span_take_u64(&rest, &cpu->lost))
		return false;
	while (span_take_u64(&rest, &length_us)) {
		if (!length_us || length_us >= TIME_MAX_NS / NS_PER_US - time_us)
			return false;
		time_us += length_us;
		steps_add_tick(steps, cpu, time_us * NS_PER_US);
	}
	return !rest.length;
}

static bool take_char(struct span *rest, char wanted)
{
	if (!rest->length || rest->data[0] != wanted)
		return false;
	*rest = span_after(*rest, 1);
	return true;
}

/* Adds one step's counts to `sums`. Gives for how many steps it stands, or 0 if it is not valid. */
static uint64_t take_step(struct span *rest, uint64_t *sums, size_t fields)
{
	uint64_t count;
	size_t field = 0;

	if (span_starts(*rest, "0*")) {
		*rest = span_after(*rest, 2);
		return span_take_u64(rest, &count) ? count : 0;
	}
	do {
		if (field >= fields || !rest->length || rest->data[0] == ' ')
			return 0;
		if (span_take_u64(rest, &count) &&
		    __builtin_add_overflow(sums[field], count, &sums[field]))
			return 0;
		field++;
	} while (take_char(rest, ','));
	return 1;
}

static bool decode_counts(struct steps *steps, const struct series *series, struct span rest)
{
	const struct value *whole = block_values(series->block, series->row);
	size_t fields = series->block->schema->field_count, step = 0;
	uint64_t sums[SCHEMA_FIELDS_MAX] = { 0 };

	while (step <= series->tick_count) {
		uint64_t repeats = take_char(&rest, ' ') ? take_step(&rest, sums, fields) : 0;

		if (!repeats || repeats > series->tick_count + 1 - step)
			return false;
		for (; repeats; repeats--, step++)
			if (step < series->tick_count)
				memcpy(series_sums(steps, series, step), sums,
				       fields * sizeof(*sums));
	}
	for (size_t i = 0; i < fields; i++)
		if (state_has_number(whole[i].state) && sums[i] != whole[i].count)
			return false;
	return !rest.length;
}

/* By scope and name, as a line has them. */
static void list_blocks(const struct steps *steps, struct index *blocks)
{
	AUTO_BUFFER struct buffer label = { 0 };

	for (size_t i = 0; i < steps->record->block_count; i++) {
		const struct block *block = &steps->blocks[i].block;

		if (!block->schema->traits->has_steps)
			continue;
		buffer_clear(&label);
		buffer_add(&label, block->schema->scope);
		log_add_word(&label, block->name);
		index_entry(blocks, buffer_span(&label))->item = &steps->blocks[i];
	}
}

static bool decode_series(struct steps *steps, struct span rest, const struct index *blocks)
{
	struct span label = rest;
	const struct stepped_block *block;
	struct series *series;
	uint64_t cpu, start_ns;

	label.length = span_take_until(&rest, ' ').length + 1;
	label.length += span_take_until(&rest, ' ').length;
	if (!span_take_u64(&rest, &cpu) || cpu >= CPUS_MAX || !span_take_u64(&rest, &start_ns))
		return false;
	block = index_find(blocks, label);
	series = block ? steps_find(steps, (size_t)(block - steps->blocks), (int)cpu) : NULL;
	if (!series)
		return true;
	if (series->is_placed ||
	    MAX(start_ns, series->block->rows[series->row].elapsed_ns) >= TIME_MAX_NS ||
	    (cpu < steps->cpu_count &&
	     steps->sum_count + steps->cpus[cpu].count * series->block->schema->field_count >
		     STEP_VALUES_MAX))
		return false;
	steps_place(steps, series, start_ns);
	return decode_counts(steps, series, rest);
}

bool step_text_decode(struct span text, struct steps *steps)
{
	bool is_valid = MAX(steps->start_ns, steps->record->elapsed_ns) < TIME_MAX_NS;
	struct index blocks = { 0 };
	struct span line;

	list_blocks(steps, &blocks);
	while (is_valid && span_take_line(&text, &line)) {
		struct span keyword = span_take_until(&line, ' ');

		if (span_is(keyword, "TICKS"))
			is_valid = decode_ticks(steps, line);
		else if (span_is(keyword, "STEPS"))
			is_valid = decode_series(steps, line, &blocks);
	}
	index_free(&blocks, NULL);
	return is_valid;
}
