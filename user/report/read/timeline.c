#include "report/read/timeline.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "report/read/origin.h"
#include "report/read/periods.h"
#include "report/read/rows.h"

/* Added to all places, so that none is below zero. */
#define ORIGIN_MS (1ULL << 50)
/* Beyond its interval, for a running sampler's next record to show. */
#define LATENESS_NS (2 * NS_PER_S)
/* A sampler that was killed must not keep the next one's records back for long. */
#define HELD_MAX_NS (30 * NS_PER_S)

/* From this uptime on, a record that has only the wall clock is placed so much later. */
struct step {
	uint64_t ticks, shift_ms;
};

/* The last record placed. */
struct placed {
	struct period place;
	const struct run *run;
	uint64_t run_start_ns, run_number, sequence, source;
	struct period hole; /* where records of its run are lost, just before it */
	bool was_given;
	bool run_overlaps; /* with an earlier run */
};

struct boot {
	unsigned tables; /* another tool's samples are kept apart by these, as they name no boot */
	struct periods counted, holes;
	struct index instants; /* records shorter than a millisecond, which cover no period */
	uint64_t counted_end_ms;
	uint64_t monotonic_shift_ms; /* from that clock to places; 0 until a record has had it */
	struct step *steps;
	size_t step_count, step_capacity;
	uint64_t end_ms, ticks; /* the highest of all records placed */
	struct placed last;
	uint64_t giving_source;
	uint64_t holder_start_ns, held_until_ns; /* the earliest run that still gives records */
};

static uint64_t shift_at(const struct boot *boot, uint64_t ticks)
{
	size_t low = 0, high = boot->step_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (!ticks || boot->steps[middle].ticks < ticks)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? boot->steps[low - 1].shift_ms : ORIGIN_MS;
}

/*
 * Logs of 0.2.0 have only the wall clock. It has stepped back if it puts a record into the past
 * that by its uptime, or else by its number, comes after all others.
 */
static uint64_t place_by_wall_clock(struct boot *boot, const struct sample *sample, bool is_next)
{
	const struct stamp *stamp = &sample->stamp;
	uint64_t wall_ms = sample->record->start_ms;
	uint64_t start_ms = wall_ms + shift_at(boot, stamp->closing_ticks);
	bool is_latest = stamp->closing_ticks ? stamp->opening_ticks >= boot->ticks &&
							stamp->closing_ticks > boot->ticks :
						is_next && boot->last.place.end_ms == boot->end_ms;

	if (!is_latest || start_ms >= boot->end_ms)
		return start_ms;
	*ARRAY_APPEND(boot->steps, boot->step_count, boot->step_capacity) =
		(struct step){ boot->ticks, boot->end_ms - wall_ms };
	return boot->end_ms;
}

static struct period find_place(struct boot *boot, const struct sample *sample, bool is_next)
{
	const struct record *rec = sample->record;
	uint64_t start_ns = sample->stamp.start_ns, start_ms;

	if (!start_ns || !boot->monotonic_shift_ms) {
		start_ms = place_by_wall_clock(boot, sample, is_next);
		if (!start_ns)
			return (struct period){ start_ms, start_ms + rec->end_ms - rec->start_ms };
		boot->monotonic_shift_ms = start_ms - start_ns / NS_PER_MS;
	}
	return (struct period){ boot->monotonic_shift_ms + start_ns / NS_PER_MS,
				boot->monotonic_shift_ms +
					(start_ns + rec->elapsed_ns) / NS_PER_MS };
}

static bool is_same_run(const struct placed *last, const struct sample *sample, uint64_t source)
{
	if (sample->stamp.run_start_ns || last->run_start_ns)
		return sample->stamp.run_start_ns == last->run_start_ns;
	if (!sample->sequence)
		return source == last->source;
	return sample->run == last->run && sample->sequence > last->sequence;
}

void host_timeline_place(struct host_timeline *line, const struct sample *sample, uint64_t source)
{
	struct boot *boot = line->boot;
	struct placed *last;
	struct period place;
	bool continues, is_next;

	if (sample->tables)
		boot = line->boot = index_item(&line->boots, KEY_OF(sample->tables), sizeof(*boot));
	else if (!boot || boot->last.run != sample->run)
		boot = line->boot =
			index_item(&line->boots, span_of(sample->run->boot_id), sizeof(*boot));
	boot->tables = sample->tables;
	last = &boot->last;
	continues = is_same_run(last, sample, source);
	is_next = continues && sample->sequence == last->sequence + 1;
	place = sample->record->start_ms && !sample->since_boot ?
			find_place(boot, sample, is_next) :
			(struct period){ 0 };
	*last = (struct placed){
		.place = place,
		.run = sample->run,
		.run_start_ns = sample->stamp.run_start_ns,
		.run_number = continues ? last->run_number : ++line->run_count,
		.sequence = sample->sequence,
		.source = source,
		.hole = { last->place.end_ms,
			  continues && last->was_given && sample->sequence > last->sequence + 1 ?
				  place.start_ms :
				  0 },
		.run_overlaps = continues && last->run_overlaps,
	};
	boot->end_ms = MAX(boot->end_ms, place.end_ms);
	boot->ticks = MAX(boot->ticks, sample->stamp.closing_ticks);
}

bool host_timeline_is_next(const struct host_timeline *line)
{
	const struct boot *boot = line->boot;

	return boot->counted_end_ms && boot->last.place.start_ms >= boot->counted_end_ms;
}

static uint64_t length_of(struct period period)
{
	return period.end_ms > period.start_ms ? period.end_ms - period.start_ms : 0;
}

/* Boots have only the wall clock in common. One that ran ahead must not hide those after it. */
static bool is_late(const struct host_timeline *line, const struct sample *sample,
		    struct period part)
{
	if (line->boot == line->latest_boot && part.start_ms)
		return part.end_ms < line->boot->counted_end_ms;
	return sample->record->end_ms < line->latest_ms &&
	       line->latest_ms <= clock_ns(CLOCK_REALTIME) / NS_PER_MS;
}

static void give_part(struct host_timeline *line, struct sample *sample, struct period part,
		      const struct sink *sink)
{
	struct boot *boot = line->boot;
	struct placed *last = &boot->last;

	sample->starts_run = last->run_number != line->given_run;
	sample->takes_over = sample->starts_run && last->run_overlaps;
	sample->follows_gap = boot != line->latest_boot || part.start_ms != boot->counted_end_ms;
	sample->is_late = is_late(line, sample, part);
	sample->found_ms = periods_cover_ms(&boot->holes, part);
	sample->lost_ms = 0;
	if (length_of(last->hole)) {
		sample->lost_ms =
			length_of(last->hole) - periods_cover_ms(&boot->counted, last->hole);
		periods_add(&boot->holes, last->hole);
		last->hole.end_ms = 0;
	}
	periods_add(&boot->counted, part);
	boot->counted_end_ms = MAX(boot->counted_end_ms, part.end_ms);
	boot->giving_source = last->source;
	last->was_given = true;
	line->given_run = last->run_number;
	if (!sample->is_late) {
		line->latest_boot = boot;
		line->latest_ms = sample->record->end_ms;
	}
	sink->take(sink->context, sample);
}

static bool is_new_instant(struct boot *boot, const struct sample *sample)
{
	uint64_t at_ms = boot->last.place.start_ms;
	size_t known = boot->instants.count;

	if (periods_cover_ms(&boot->counted, (struct period){ at_ms - 1, at_ms + 1 }) < 2)
		index_entry(&boot->instants,
			    KEY_OF(at_ms, sample->sequence, sample->record->elapsed_ns));
	return boot->instants.count > known;
}

static void hold(struct boot *boot, const struct sample *sample)
{
	uint64_t now_ns = monotonic_ns(), interval_ns = sample->run->interval_ns;
	bool has_stopped = sample->sequence > 1 && sample->record->elapsed_ns < interval_ns / 2;

	if (sample->stamp.run_start_ns > boot->holder_start_ns && now_ns < boot->held_until_ns)
		return;
	boot->holder_start_ns = sample->stamp.run_start_ns;
	boot->held_until_ns =
		now_ns + (has_stopped ? 0 : MIN(interval_ns, HELD_MAX_NS)) + LATENESS_NS;
}

static void give_uncounted_parts(struct host_timeline *line, const struct sample *whole,
				 const struct sink *sink)
{
	struct period place = line->boot->last.place, part = place;
	struct sample sample = *whole;

	sample.record = &line->part;
	for (; length_of(part = periods_first_gap(&line->boot->counted, part));
	     part = (struct period){ part.end_ms, place.end_ms }) {
		record_take_share(&line->part, whole->record, length_of(part), length_of(place));
		line->part.start_ms += part.start_ms - place.start_ms;
		line->part.end_ms = MIN(line->part.end_ms, line->part.start_ms + length_of(part));
		give_part(line, &sample, part, sink);
	}
}

static bool give_new_time(struct host_timeline *line, struct sample *sample, bool may_overlap,
			  const struct sink *sink)
{
	struct boot *boot = line->boot;
	struct period place = boot->last.place;
	/* Another tool's file may hold several nodes or regions for one moment. */
	bool is_new = !place.start_ms ||
		      (!sample->sequence && boot->giving_source == boot->last.source) ||
		      (length_of(place) ? place.start_ms >= boot->counted_end_ms ||
						  !periods_cover_ms(&boot->counted, place) :
					  is_new_instant(boot, sample));

	if (sample->stamp.run_start_ns)
		hold(boot, sample);
	if (is_new || may_overlap) {
		/* perf gives its start only to the second. */
		is_new = is_new || periods_cover_ms(&boot->counted, place) * 2 <= length_of(place);
		give_part(line, sample, place, sink);
		return is_new;
	}
	boot->last.run_overlaps = true;
	give_uncounted_parts(line, sample, sink);
	return false;
}

/* The tables of the sample just placed that files with other sets of them have given already. */
static unsigned repeated_tables(const struct host_timeline *line)
{
	const struct boot *own = line->boot;
	unsigned tables = 0;

	for (size_t i = 0; own->tables && i < line->boots.count; i++) {
		const struct boot *other = line->boots.entries[i]->item;

		if (other != own && (other->tables & own->tables) &&
		    2 * periods_cover_ms(&other->counted, own->last.place) >
			    length_of(own->last.place))
			tables |= other->tables;
	}
	return tables & own->tables;
}

/* The result shares its rows with `whole`. The caller frees only its `blocks`. */
static struct record without_tables(const struct record *whole, unsigned tables)
{
	struct record rest = *whole;

	rest.blocks = xcalloc(whole->block_count + 1, sizeof(*rest.blocks));
	rest.block_count = 0;
	for (size_t i = 0; i < whole->block_count; i++)
		if (!(origin_table(&whole->blocks[i]) & tables))
			rest.blocks[rest.block_count++] = whole->blocks[i];
	return rest;
}

bool host_timeline_give(struct host_timeline *line, struct sample *sample, bool may_overlap,
			const struct sink *sink)
{
	unsigned repeated = repeated_tables(line);
	/* collectl always writes the node's CPU time again, beside the file of its CPUs. */
	bool is_new = repeated == ORIGIN_TIME_TABLE &&
		      !rows_are_of_cpus(sample->unselected->blocks);
	struct record rec, rounding;
	struct sample rest;

	if (!repeated)
		return give_new_time(line, sample, may_overlap, sink);
	rec = without_tables(sample->record, repeated);
	rounding = without_tables(sample->rounding, repeated);
	rest = *sample;
	rest.record = &rec;
	rest.rounding = &rounding;
	if (rec.block_count)
		is_new &= give_new_time(line, &rest, may_overlap, sink);
	free(rec.blocks);
	free(rounding.blocks);
	return is_new;
}

bool host_timeline_is_held(const struct host_timeline *line, const char *boot_id,
			   uint64_t run_start_ns)
{
	const struct boot *boot = index_find(&line->boots, span_of(boot_id));

	return boot && boot->holder_start_ns < run_start_ns && monotonic_ns() < boot->held_until_ns;
}

static void free_boot(void *item)
{
	struct boot *boot = item;

	periods_free(&boot->counted);
	periods_free(&boot->holes);
	index_free(&boot->instants, NULL);
	free(boot->steps);
	free(boot);
}

void host_timeline_free(struct host_timeline *line)
{
	index_free(&line->boots, free_boot);
	record_free(&line->part);
}
