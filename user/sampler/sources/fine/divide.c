#include "sampler/sources/fine/divide.h"

#include <sys/param.h>

/* One word of the ticks within a row, and its readings at the row's ends. */
struct column {
	const uint64_t *words; /* of the first tick */
	size_t stride, tick_count;
	uint64_t first, last;
};

static struct column column_of(const struct cpu_words *ticks, const struct series *series,
			       size_t word, uint64_t first, uint64_t last)
{
	size_t stride = ring_word_count(ticks->cfg);
	size_t skipped = series->first_tick - ticks->steps->cpus[ticks->cpu].first;

	return (struct column){ ticks->words + skipped * stride + word, stride, series->tick_count,
				first, MAX(first, last) };
}

/* How far it rose in this step, which is the next. A packet taken back makes a word fall. */
static uint64_t take_rise(struct column *column, size_t step)
{
	uint64_t before = column->first;
	uint64_t after = step < column->tick_count ? column->words[step * column->stride] :
						     column->last;

	column->first = MIN(MAX(after, before), column->last);
	return column->first - before;
}

void divide_traffic(const struct cpu_words *ticks, const struct traffic_reading *reading)
{
	struct series *series = steps_find(ticks->steps, reading->block, ticks->cpu);
	uint64_t totals[FINE_WORDS_PER_INTERFACE];

	if (!series || reading->slot >= ticks->cfg->interface_count)
		return;
	steps_place(ticks->steps, series, reading->start_ns);
	/* The fields are in the order of a slot's words. */
	memcpy(totals, &reading->totals[ticks->cpu], sizeof(totals));
	for (size_t i = 0; i < FINE_WORDS_PER_INTERFACE; i++) {
		uint64_t count = block_values(series->block, series->row)[i].count, sum = 0;
		struct column column = column_of(ticks, series,
						 ring_interface_word(ticks->cfg, reading->slot) + i,
						 totals[i] - count, totals[i]);

		for (size_t step = 0; step < series->tick_count; step++)
			series_sums(ticks->steps, series, step)[i] = sum +=
				take_rise(&column, step);
	}
}

static uint64_t waited_ns(const struct bpf_perf_event_value *reading)
{
	return reading->enabled - reading->running;
}

/*
 * A multiplexed event's count in a step is scaled up as an interval's is. Where it hardly ran, or
 * where the kernel does not tell BPF when it ran, the interval's mean rate is all that is known.
 */
static uint64_t estimate(uint64_t count, uint64_t ran_ns, uint64_t length_ns, uint64_t mean_count)
{
	if (!ran_ns || is_sliver(ran_ns, length_ns))
		return mean_count;
	return count_share(count, length_ns, ran_ns);
}

/* Adds the event's count up to each tick to its field's sums, and gives that up to the end. */
static uint64_t add_event(const struct cpu_words *ticks, const struct series *series,
			  const struct counted_cpu *cpu, const struct event *event, size_t index)
{
	const struct bpf_perf_event_value *before = &cpu->previous->events[index];
	const struct bpf_perf_event_value *after = &cpu->latest->events[index];
	struct value whole = event_difference(before, after);
	size_t word = ring_event_word(ticks->cfg, index);
	struct column counts = column_of(ticks, series, word, before->counter, after->counter);
	struct column waits =
		column_of(ticks, series, word + 1, waited_ns(before), waited_ns(after));
	const struct steps *steps = ticks->steps;
	uint64_t sum = 0, scaled_sum = 0;

	for (size_t step = 0; state_has_number(whole.state) && step <= series->tick_count; step++) {
		uint64_t count = take_rise(&counts, step);

		if (whole.state == STATE_SCALED) {
			uint64_t length_ns = series_time_ns(steps, series, step + 1) -
					     series_time_ns(steps, series, step);
			uint64_t wait_ns = ticks->cfg->keeps_waits ? take_rise(&waits, step) :
								     length_ns;

			count = estimate(count, length_ns - MIN(wait_ns, length_ns), length_ns,
					 count_share(whole.count, length_ns,
						     series->end_ns - series->start_ns));
		}
		sum += count;
		scaled_sum = event->scale != 0 ? (uint64_t)((double)sum * event->scale + 0.5) : sum;
		if (step < series->tick_count)
			series_sums(steps, series, step)[event->field] += scaled_sum;
	}
	return scaled_sum;
}

void divide_counts(const struct cpu_words *ticks, const struct counted_cpu *cpu,
		   const struct event_group *counted, size_t block)
{
	struct series *series = steps_find(ticks->steps, block, ticks->cpu);
	size_t fields = counted->schema->field_count;
	uint64_t sums[SCHEMA_FIELDS_MAX];

	if (!series || !series->block->rows[series->row].elapsed_ns)
		return;
	steps_place(ticks->steps, series, cpu->previous->time_ns);
	memset(series_sums(ticks->steps, series, 0), 0,
	       series->tick_count * fields * sizeof(*sums));
	memset(sums, 0, fields * sizeof(*sums));
	for (size_t i = 0; i < counted->group->event_count; i++) {
		const struct event *event = &counted->group->events[i];

		sums[event->field] +=
			add_event(ticks, series, cpu, event, counted->first_event + i);
	}
	/* The estimates of the steps are made to add up to that of the interval. */
	for (size_t i = 0; i < fields; i++) {
		uint64_t count = block_values(series->block, series->row)[i].count;

		for (size_t step = 0; sums[i] && sums[i] != count && step < series->tick_count;
		     step++) {
			uint64_t *sum = &series_sums(ticks->steps, series, step)[i];

			*sum = count_share(count, *sum, sums[i]);
		}
	}
}
