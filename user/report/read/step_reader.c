#include "report/read/step_reader.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/log/step_text.h"

static void give(struct step_reader *reader, struct sample sample, const struct sink *sink)
{
	enum miss ignored = MISS_NONE;

	reader->filter.selection = &reader->summing;
	sample.record = filter_record(&reader->filter, sample.record, &ignored);
	if (sample.record)
		sink->take(sink->context, &sample);
}

/* Of damaged steps, and of a record that was cut short for an overlap, one long step is left. */
static bool decode(struct step_reader *reader, const struct sample *sample)
{
	const struct record *rec = sample->record;
	bool is_whole = rec->elapsed_ns == sample->steps_elapsed_ns;
	struct span text = sample->steps_text;
	struct steps *steps = &reader->steps;
	bool has_start = step_text_decode_start(&text, steps, &reader->wall_offset_ns);
	uint64_t start_ns = is_whole && sample->stamp.start_ns ?
				    sample->stamp.start_ns :
				    rec->start_ms * NS_PER_MS - reader->wall_offset_ns;

	steps_begin(steps, rec, start_ns);
	if (has_start && (!is_whole || step_text_decode(text, steps)))
		return true;
	steps_begin(steps, rec, start_ns);
	if (!reader->failed)
		notice("%s: left out the fine steps of record %llu and of any like it, which are not valid or do not add up",
		       sample->path, (unsigned long long)sample->sequence);
	reader->failed = true;
	return has_start;
}

static uint64_t wall_us(const struct step_reader *reader, uint64_t time_ns)
{
	return (time_ns + reader->wall_offset_ns) / NS_PER_US;
}

/* How many of a row's own steps have ended with the present step of the node. */
static size_t count_ended(const struct step_reader *reader, size_t index)
{
	const struct series *series = &reader->steps.series[index];
	uint64_t end_ns = reader->walk.end_ns;
	size_t count = reader->given[index];

	if (reader->walk.is_last || end_ns >= series->end_ns)
		return series->tick_count + 1;
	/* The last comes with the step that holds the row's end. */
	while (count < series->tick_count && series_time_ns(&reader->steps, series, count + 1) <=
						     end_ns + reader->steps.step_ns / 2)
		count++;
	return count;
}

static void give_steps(struct step_reader *reader, const struct sample *whole,
		       const struct sink *sink)
{
	const struct record *rec = whole->record;
	struct step_walk *walk = &reader->walk;
	size_t series_count = reader->steps.series_count;
	struct sample sample = *whole;
	uint64_t end_ms = rec->start_ms;

	reader->given = array_reserve(reader->given, &reader->given_capacity, series_count + 1,
				      sizeof(size_t));
	memset(reader->given, 0, series_count * sizeof(size_t));
	sample.record = &walk->step;
	sample.step = reader;
	sample.steps_text.length = 0;
	for (step_walk_start(walk, &reader->steps, reader->steps.step_ns); step_walk_next(walk);) {
		uint64_t start_ms = end_ms, middle_ms;

		end_ms = MIN(MAX(wall_us(reader, walk->end_ns) / 1000, start_ms), rec->end_ms);
		if (walk->is_last)
			end_ms = rec->end_ms;
		walk->step.start_ms = start_ms;
		walk->step.end_ms = end_ms;
		middle_ms = start_ms + (end_ms - start_ms) / 2;
		if (walk->step.block_count && middle_ms >= reader->from_ms &&
		    middle_ms < reader->to_ms) {
			give(reader, sample, sink);
			sample.starts_run = sample.takes_over = sample.follows_gap = false;
			sample.lost_ms = sample.found_ms = 0;
		}
		for (size_t i = 0; i < series_count; i++)
			reader->given[i] = count_ended(reader, i);
	}
}

void step_reader_give(struct step_reader *reader, const struct sample *sample,
		      const struct sink *sink)
{
	if (reader->wanted == STEPS_TOO)
		give(reader, *sample, sink);
	if (sample->steps_text.length && decode(reader, sample))
		give_steps(reader, sample, sink);
}

void step_reader_free(struct step_reader *reader)
{
	filter_free(&reader->filter);
	steps_free(&reader->steps);
	step_walk_free(&reader->walk);
	free(reader->given);
}

bool own_steps_start(struct own_steps *own, const struct sample *step, const struct block *block)
{
	const struct steps *steps = &step->step->steps;

	own->reader = step->step;
	for (size_t i = 0; i < steps->series_count; i += steps->series[i].block->row_count) {
		const struct block *whole = steps->series[i].block;

		if (whole->schema != block->schema || strcmp(whole->name, block->name) != 0)
			continue;
		own->first_series = i;
		own->end_series = i + whole->row_count;
		own->next_series = block->rows[0].cpu == WHOLE_NODE ? own->end_series : i;
		return true;
	}
	return false;
}

/* The mean of its CPUs' times. */
static void time_node(struct own_steps *own)
{
	const struct step_reader *reader = own->reader;
	unsigned __int128 starts_ns = 0, ends_ns = 0;
	uint64_t start_ns = reader->walk.start_ns, end_ns = reader->walk.end_ns;
	size_t count = 0;

	for (size_t i = own->first_series; i < own->end_series; i++) {
		const struct series *series = &reader->steps.series[i];
		uint64_t from_ns, to_ns;

		step_walk_span(&reader->walk, series, &from_ns, &to_ns);
		if (from_ns < to_ns && series->block->rows[series->row].elapsed_ns) {
			starts_ns += from_ns;
			ends_ns += to_ns;
			count++;
		}
	}
	own->cpu = WHOLE_NODE;
	own->start_us = wall_us(reader, count ? (uint64_t)(starts_ns / count) : start_ns);
	own->end_us = wall_us(reader, count ? (uint64_t)(ends_ns / count) : end_ns);
}

void own_steps_next(struct own_steps *own)
{
	struct step_reader *reader = own->reader;
	const struct series *series;
	uint64_t start_ns, end_ns;
	size_t step;

	while (own->next_series < own->end_series &&
	       reader->given[own->next_series] == count_ended(reader, own->next_series))
		own->next_series++;
	if (own->next_series == own->end_series) {
		time_node(own);
		return;
	}
	series = &reader->steps.series[own->next_series];
	step = reader->given[own->next_series]++;
	start_ns = series_time_ns(&reader->steps, series, step);
	end_ns = series_time_ns(&reader->steps, series, step + 1);
	own->cpu = series->block->rows[series->row].cpu;
	own->start_us = wall_us(reader, start_ns);
	own->end_us = wall_us(reader, end_ns);
	own->elapsed_ns = series->is_placed ? end_ns - start_ns :
					      series->block->rows[series->row].elapsed_ns;
	series_values(&reader->steps, series, step, own->values);
}
