#include "report/analysis/job_attempts.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"

/* Two samplers each turn a moment into Unix time, and may round it differently. */
#define ROUNDING_MS 2

/* Times and the owner are 0 while unknown. */
struct attempt {
	uint64_t start_ms, end_ms, owner;
	uint64_t seen_ms; /* the end of the last record that had it */
	uint64_t record_number; /* of that record */
	const struct run *run; /* likewise */
	unsigned logged_as; /* its number in that record */
};

struct history {
	struct attempt *items;
	size_t count, capacity;
};

static uint64_t number_of(const struct block *block, const char *field)
{
	struct value value = block_value(block, field);

	return state_has_number(value.state) ? value.count : 0;
}

static bool is_near(uint64_t a_ms, uint64_t b_ms)
{
	return (a_ms > b_ms ? a_ms - b_ms : b_ms - a_ms) <= ROUNDING_MS;
}

static bool has_same_times(const struct attempt *known, const struct attempt *seen)
{
	if (known->start_ms && seen->start_ms && !is_near(known->start_ms, seen->start_ms))
		return false;
	if (known->end_ms && seen->end_ms)
		return is_near(known->end_ms, seen->end_ms);
	return known->start_ms && seen->start_ms &&
	       (!known->end_ms || known->end_ms > seen->start_ms);
}

/* `seen` is from a record that began at `from_ms`, and its times are not those of `known`. */
static bool continues(const struct attempt *known, const struct attempt *seen, uint64_t from_ms)
{
	if (strcmp(known->run->boot_id, seen->run->boot_id) != 0)
		return false;
	/* A second sampler's record can overlap the end that the first has logged. */
	if (known->end_ms)
		return !seen->start_ms && from_ms < known->end_ms;
	/* The start moves on when the first of two cgroups with one id is removed. */
	if (seen->start_ms)
		return seen->start_ms < known->seen_ms;
	/* It may have been replaced while no sampler ran. Only another owner shows that. */
	return from_ms <= known->seen_ms || !known->owner || !seen->owner ||
	       known->owner == seen->owner;
}

/* Gives the number of the attempt that a block of the scope "job" belongs to. */
static size_t place(struct history *history, const struct attempt *seen, uint64_t from_ms)
{
	size_t number = history->count;

	/* One that ends at a record's very end is in the next too, beside its successors. */
	for (size_t i = number; i && history->items[i - 1].record_number + 1 >= seen->record_number;
	     i--)
		if (history->items[i - 1].record_number != seen->record_number &&
		    has_same_times(&history->items[i - 1], seen))
			number = i;
	if (number) {
		const struct attempt *known = &history->items[number - 1];

		if (known->record_number != seen->record_number &&
		    (has_same_times(known, seen) || continues(known, seen, from_ms)))
			return number;
	}
	history->items = array_reserve(history->items, &history->capacity, history->count + 1,
				       sizeof(*history->items));
	return ++history->count;
}

static size_t take_job(struct history *history, const struct sample *sample,
		       const struct block *block, struct attempt seen)
{
	struct attempt *known;
	size_t number;

	seen.start_ms = number_of(block, JOB_START);
	seen.end_ms = number_of(block, JOB_END);
	seen.owner = number_of(block, JOB_OWNER);
	number = place(history, &seen, sample->record->start_ms);
	known = &history->items[number - 1];
	seen.start_ms = seen.start_ms ?: known->start_ms;
	seen.end_ms = seen.end_ms ?: known->end_ms;
	seen.owner = seen.owner ?: known->owner;
	*known = seen;
	return number;
}

/* For the rows of a job's CPUs, which follow its own. */
static size_t find_in_record(const struct history *history, const struct attempt *seen)
{
	for (size_t i = history->count;
	     i && history->items[i - 1].record_number + 1 >= seen->record_number; i--)
		if (history->items[i - 1].record_number == seen->record_number &&
		    history->items[i - 1].logged_as == seen->logged_as)
			return i;
	return seen->logged_as;
}

const struct block *job_attempts_name(struct job_attempts *attempts, const struct sample *sample,
				      uint64_t record_number, const struct block *block)
{
	struct attempt seen = { .seen_ms = sample->record->end_ms,
				.record_number = record_number,
				.run = sample->run };
	struct history *history;
	struct span id;
	size_t number;

	/* Only a log has sequence numbers. The blocks of a total have been named already. */
	if (!sample->sequence || !block_is_of_job(block) || !block->row_count ||
	    strcmp(block->name, JOB_OTHER) == 0)
		return block;
	id = job_id_of(block->name);
	seen.logged_as = block->name[id.length] ?
				 (unsigned)strtoul(block->name + id.length + 1, NULL, 10) :
				 1;
	history = index_item(&attempts->ids, id, sizeof(*history));
	number = block->schema->traits->is_job ? take_job(history, sample, block, seen) :
						 find_in_record(history, &seen);
	if (number == seen.logged_as)
		return block;
	attempts->renamed = *block;
	job_name_attempt(attempts->renamed.name, id, (unsigned)number);
	return &attempts->renamed;
}

static void free_history(void *history)
{
	free(((struct history *)history)->items);
	free(history);
}

void job_attempts_free(struct job_attempts *attempts)
{
	index_free(&attempts->ids, free_history);
}
