#include "report/compare/side.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "report/import/cells.h"
#include "report/read/rows.h"

#define ROUNDING_MAX_MS 999

/* Adds so much of the sample. Returns how long its host's total then is. */
static uint64_t add_part(struct side *side, struct totals *totals, struct sample sample,
			 uint64_t part_ms, uint64_t length_ms)
{
	if (!part_ms || !sample.record)
		return 0;
	if (part_ms < length_ms) {
		record_take_share(&side->part, sample.record, part_ms, length_ms);
		sample.record = &side->part;
	}
	totals->sums_job_cpus = side->selection->node_only;
	return totals_add(totals, &sample)->sum.record.elapsed_ns;
}

static void flush(struct side *side, struct totals *totals,
		  void (*add)(void *, const struct sample *))
{
	totals->told_of_modes = true;
	totals_give(totals, &(struct sink){ .take = add, .context = side });
	totals_free(totals);
}

static void add_to_all_moves(void *context, const struct sample *sample)
{
	struct side *side = context;

	for (size_t i = 0; i < MOVES; i++)
		totals_add(&side->moved[i], sample);
}

/* User and nice time include the guests'. */
double seconds_of_ticks(const struct schema *schema, const struct value *values)
{
	double seconds = 0;

	for (size_t i = 0; i < schema->field_count; i++)
		if (!span_starts(span_of(schema->fields[i].name), "guest"))
			seconds += field_number(&schema->fields[i], values[i]);
	return seconds;
}

/* Scales so many CPUs alike, so that their ticks add up to their time. */
static void scale_to_elapsed(struct block *time, size_t first, size_t count)
{
	struct value *values = block_values(time, first);
	double ticks_ns = 0, elapsed_ns = 0;

	for (size_t row = first; row < first + count; row++) {
		ticks_ns += 1e9 * seconds_of_ticks(time->schema, block_values(time, row));
		elapsed_ns += (double)time->rows[row].elapsed_ns;
	}
	for (size_t i = 0; ticks_ns > 0 && i < count * schema_width(time->schema); i++)
		values[i].count = value_of_number((double)values[i].count * elapsed_ns / ticks_ns,
						  SHARE_DECIMALS)
					  .count;
}

/*
 * sar and collectl divide each interval's ticks by their sum, which is not its length: idle time is
 * measured and the rest is sampled. So ours are divided likewise, over intervals as long as theirs.
 */
static void add_as_shares(void *context, const struct sample *sample)
{
	struct side *side = context;
	struct sample scaled = *sample;

	record_clear(&side->part);
	for (size_t i = 0; i < sample->record->block_count; i++)
		if (block_has_scope(&sample->record->blocks[i], "time") &&
		    rows_are_of_cpus(&sample->record->blocks[i]))
			record_add_later_block(&side->part, &sample->record->blocks[i]);
	for (size_t i = 0; i < side->part.block_count; i++) {
		struct block *time = &side->part.blocks[i];
		size_t count = side->imitated->has_cpu_shares ? 1 : time->row_count;

		for (size_t row = 0; row < time->row_count; row += count)
			scale_to_elapsed(time, row, count);
	}
	scaled.record = &side->part;
	totals_add(&side->shares, &scaled);
}

/* Only the few records near the overlap's ends are added once for each move. */
static void take_moves(struct side *side, const struct host_times *times,
		       const struct sample *sample, struct period own)
{
	uint64_t range_ms = times->earlier_ms + times->later_ms,
		 length_ms = own.end_ms - own.start_ms;
	struct period reach = { own.start_ms - MIN(times->later_ms, own.start_ms),
				own.end_ms + times->earlier_ms };
	uint64_t covered_ms = periods_cover_ms(&times->overlap, reach);

	if (covered_ms == length_ms + range_ms) {
		add_part(side, &side->inside, *sample, 1, 1);
		return;
	}
	if (covered_ms)
		flush(side, &side->inside, add_to_all_moves);
	for (size_t i = 0; covered_ms && i < MOVES; i++) {
		uint64_t start_ms = reach.start_ms + range_ms * i / (MOVES - 1);

		add_part(side, &side->moved[i], *sample,
			 periods_cover_ms(&times->overlap,
					  (struct period){ start_ms, start_ms + length_ms }),
			 length_ms);
	}
}

static void note_times(struct side *side, struct host_times *times, const struct sample *sample)
{
	const struct record *rec = sample->record;

	if (rec->start_ms)
		periods_add(&times->covered, (struct period){ rec->start_ms, rec->end_ms });
	if (rec->start_ms && rec->end_ms > rec->start_ms)
		times->longest_ms = MAX(times->longest_ms, rec->end_ms - rec->start_ms);
	times->lacks_times |= !rec->start_ms;
	times->is_to_the_second |= sample->is_to_the_second;
	for (size_t i = 0; sample->rounding && i < rec->block_count; i++) {
		if (block_has_scope(&rec->blocks[i], "time")) {
			side->shares_ns = rec->elapsed_ns;
			side->has_cpu_shares |= rows_are_of_cpus(&rec->blocks[i]);
		}
	}
}

static void take(void *context, const struct sample *sample)
{
	const struct record *rec = sample->record;
	struct side *side = context;
	/* One shorter than a millisecond is in or out as a whole. */
	uint64_t length_ms = rec->end_ms > rec->start_ms ? rec->end_ms - rec->start_ms : 1;
	uint64_t part_ms = length_ms;
	struct sample rounding = *sample;
	struct host_times *times;

	/* A file that names no host may be of any. */
	if (sample->host[0] && !selection_has_host(side->selection, sample->host))
		return;
	times = index_item(&side->times, span_of(sample->host), sizeof(*times));
	if (!side->is_stale && !sample->since_boot)
		note_times(side, times, sample);
	if (times->overlap.count && !sample->since_boot) {
		uint64_t start_ms = rec->start_ms + times->shift_ms;
		struct period own = { start_ms, start_ms + length_ms };

		if (times->earlier_ms || times->later_ms)
			take_moves(side, times, sample, own);
		part_ms = periods_cover_ms(&times->overlap, own);
		if (part_ms < length_ms && times->keeps_records_whole)
			return;
		if (times->keeps_records_whole)
			periods_add(&times->whole,
				    (struct period){ start_ms, rec->end_ms + times->shift_ms });
	}
	add_part(side, &side->totals, *sample, part_ms, length_ms);
	rounding.record = sample->rounding;
	add_part(side, &side->rounding, rounding, part_ms, length_ms);
	if (side->imitated && !sample->since_boot &&
	    add_part(side, &side->window, *sample, part_ms, length_ms) + rec->elapsed_ns / 2 >=
		    side->imitated->shares_ns)
		flush(side, &side->window, add_as_shares);
}

static int read_input(struct side *side)
{
	bool is_standard_input = strcmp(side->path, "-") == 0;
	AUTO_FREE char *spool_path = side->spool && !is_standard_input ?
					     xasprintf("/dev/fd/%d", fileno(side->spool)) :
					     NULL;
	const char *path = spool_path ?: side->path;
	struct selection blocks = *side->selection;
	struct stream stream = { .paths = { &path, 1 },
				 .selection = &blocks,
				 .catalog = side->catalog,
				 .sink = { .take = take, .context = side },
				 .is_quiet = side->is_stale };

	/* Metrics are selected once their synonyms are known. */
	blocks.hosts = blocks.metrics = (struct string_list){ 0 };
	/* The CPUs are summed last, so that it is known how many each side has. */
	blocks.node_only = false;
	/* So that messages name it as the user did. */
	if (is_standard_input) {
		dup2(fileno(side->spool), STDIN_FILENO);
		lseek(STDIN_FILENO, 0, SEEK_SET);
	}
	return stream_read(&stream);
}

static int spool(struct side *side, bool is_standard_input)
{
	AUTO_CLOSE int fd = is_standard_input ? dup(STDIN_FILENO) : open(side->path, O_RDONLY);
	char chunk[1 << 16];
	ssize_t count = -1;

	side->spool = fd < 0 ? NULL : tmpfile();
	while (side->spool && (count = read(fd, chunk, sizeof(chunk))) > 0)
		if (fd_write_all(fileno(side->spool), (struct span){ chunk, (size_t)count }) < 0)
			break;
	if (count)
		notice("cannot copy %s to a temporary file: %s", side->path, strerror(errno));
	return count ? -1 : 0;
}

int side_read(struct side *side)
{
	bool is_standard_input = strcmp(side->path, "-") == 0;
	struct stat status;

	if ((is_standard_input || (stat(side->path, &status) == 0 && S_ISFIFO(status.st_mode))) &&
	    spool(side, is_standard_input) < 0)
		return -1;
	return read_input(side);
}

bool sides_have_one_host_each(const struct side sides[2])
{
	return sides[0].totals.hosts.count == 1 && sides[1].totals.hosts.count == 1;
}

static uint64_t shift_towards(uint64_t time_ms, uint64_t wanted_ms)
{
	return wanted_ms > time_ms ? MIN(wanted_ms - time_ms, ROUNDING_MAX_MS) : 0;
}

/* Of the starts that its rounding allows, takes the middle one of those with the most overlap. */
static void place_within_second(struct host_times *rough, const struct host_times *exact)
{
	struct period own = periods_extent(&rough->covered),
		      other = periods_extent(&exact->covered);

	if (!rough->is_to_the_second || exact->is_to_the_second)
		return;
	rough->shift_ms = (shift_towards(own.start_ms, other.start_ms) +
			   shift_towards(own.end_ms, other.end_ms)) /
			  2;
	periods_shift(&rough->covered, rough->shift_ms);
}

/*
 * The side with the shorter records shows best what another alignment would change. It does not
 * show where in a record a burst lay, so half a record more is allowed each way.
 */
static void allow_moves(struct host_times *own, const struct host_times *other)
{
	own->earlier_ms = own->later_ms = own->longest_ms / 2;
	if (own->is_to_the_second) {
		own->earlier_ms += ROUNDING_MAX_MS - own->shift_ms;
		own->later_ms += own->shift_ms;
	}
	if (other->is_to_the_second) {
		own->earlier_ms += other->shift_ms;
		own->later_ms += ROUNDING_MAX_MS - other->shift_ms;
	}
}

/* Leaves out the ends, where one side may have seen a burst that the other did not. */
static void keep_sure_overlap(struct host_times *own, struct host_times *other)
{
	struct period reach = periods_extent(&own->covered);
	uint64_t least_ms = MAX(periods_length_ms(&own->overlap) / 2, 2 * other->longest_ms);
	struct periods sure = { .items = &reach, .count = 1 };

	reach.start_ms += own->earlier_ms;
	reach.end_ms -= MIN(own->later_ms, reach.end_ms);
	if (reach.start_ms >= reach.end_ms || periods_cover_ms(&own->overlap, reach) < least_ms)
		return;
	own->overlap.count = 0;
	periods_intersect(&other->overlap, &sure, &own->overlap);
	other->overlap.count = 0;
	periods_intersect(&own->overlap, &sure, &other->overlap);
}

static void align(struct host_times *a, struct host_times *b)
{
	struct host_times *finer;

	if (!a->covered.count || !b->covered.count || a->lacks_times || b->lacks_times)
		return;
	place_within_second(a, b);
	place_within_second(b, a);
	periods_intersect(&a->covered, &b->covered, &a->overlap);
	periods_intersect(&a->covered, &b->covered, &b->overlap);
	a->other = b;
	b->other = a;
	a->keeps_records_whole = a->longest_ms > b->longest_ms;
	b->keeps_records_whole = b->longest_ms > a->longest_ms;
	finer = (a->longest_ms == b->longest_ms ? a->is_to_the_second : a->keeps_records_whole) ?
			b :
			a;
	if (!a->is_to_the_second && !b->is_to_the_second)
		return;
	finer->other->keeps_records_whole = true;
	allow_moves(finer, finer->other);
	keep_sure_overlap(finer, finer->other);
}

static bool may_be_same_host(struct span a, struct span b)
{
	return !a.length || !b.length ||
	       span_equals_any_case(span_take_until(&a, '.'), span_take_until(&b, '.'));
}

static bool needs_cutting(const struct side *side)
{
	for (size_t i = 0; i < side->times.count; i++) {
		const struct host_times *times = side->times.entries[i]->item;

		if (times->overlap.count &&
		    (times->earlier_ms || times->later_ms ||
		     periods_length_ms(&times->overlap) < periods_length_ms(&times->covered)))
			return true;
	}
	return false;
}

static void free_sums(struct side *side)
{
	totals_free(&side->totals);
	totals_free(&side->rounding);
	totals_free(&side->shares);
	for (size_t i = 0; i < MOVES; i++)
		totals_free(&side->moved[i]);
}

/*
 * A record that is cut gives only estimates, so the overlap shrinks to the whole records of the
 * side with the longer ones. If none lies in it, that side must be read again, cutting them after
 * all.
 */
static void sum_over_overlap(struct side *side, struct side *other)
{
	free_sums(side);
	read_input(side);
	flush(side, &side->inside, add_to_all_moves);
	flush(side, &side->window, add_as_shares);
	side->is_stale = false;
	for (size_t i = 0; i < side->times.count; i++) {
		struct host_times *times = side->times.entries[i]->item;

		if (!times->keeps_records_whole || !times->overlap.count)
			continue;
		times->keeps_records_whole = false;
		if (!times->whole.count) {
			side->is_stale = true;
		} else if (periods_length_ms(&times->whole) < periods_length_ms(&times->overlap)) {
			times->overlap.count = times->other->overlap.count = 0;
			periods_intersect(&times->whole, &times->covered, &times->overlap);
			periods_intersect(&times->whole, &times->covered, &times->other->overlap);
			other->is_stale = true;
		}
	}
}

/* As the input itself names it. */
static struct span only_host(const struct side *side)
{
	return span_of(((struct total *)side->totals.hosts.entries[0]->item)->run->host);
}

void sides_align(struct side sides[2], bool whole)
{
	size_t turn = 0;

	for (size_t i = 0; !whole && i < sides[0].times.count; i++) {
		const struct index_entry *a = sides[0].times.entries[i];
		struct host_times *b = index_find(&sides[1].times, a->key);

		if (sides_have_one_host_each(sides) &&
		    may_be_same_host(only_host(&sides[0]), only_host(&sides[1])))
			b = sides[1].times.entries[0]->item;
		if (!b)
			continue;
		align(a->item, b);
		turn |= b->keeps_records_whole;
	}
	for (size_t i = 0; i < 2; i++) {
		if (!sides[i].shares_ns && sides[!i].shares_ns)
			sides[i].imitated = &sides[!i];
		sides[i].is_stale = sides[i].imitated || needs_cutting(&sides[i]);
	}
	/* The side with the longer records goes first, so that as a rule each is read once more. */
	for (; sides[0].is_stale || sides[1].is_stale; turn = !turn)
		if (sides[turn].is_stale)
			sum_over_overlap(&sides[turn], &sides[!turn]);
}

static void free_times(void *item)
{
	struct host_times *times = item;

	periods_free(&times->covered);
	periods_free(&times->overlap);
	periods_free(&times->whole);
	free(times);
}

void side_free(struct side *side)
{
	if (side->spool)
		fclose(side->spool);
	free_sums(side);
	index_free(&side->times, free_times);
	record_free(&side->part);
}
