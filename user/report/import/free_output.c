#include "report/import/free_output.h"

#include "report/import/cells.h"

#define MIB_SHIFT 20
#define COLUMNS_MAX 7
/* 64 TiB. It is 64 GiB in the KiB that free gives without -m. */
#define MEMORY_MAX_MIB (1 << 26)

enum free_line free_output_classify(struct span line)
{
	if (take_prefix(&line, "Mem:") || take_prefix(&line, "Swap:"))
		return FREE_NUMBERS;
	if (span_starts(line, "-/+") || span_is_any_case(span_take_word(&line), "total"))
		return FREE_WORDS;
	return FREE_OTHER;
}

/* The levels from `first` up to `end` are in the order of free's columns. */
static const char *take_levels(struct free_output *output, struct span numbers, size_t first,
			       size_t end)
{
	struct value *levels = output->levels;
	size_t count = count_whole_numbers(numbers);
	uint64_t mib;

	if (count < end - first || count > COLUMNS_MAX)
		return "it lacks the numbers of free -m";
	if (first == MEMORY_TOTAL)
		output->is_in_other_unit = false;
	for (struct span rest = numbers; span_take_u64(&rest, &mib);)
		output->is_in_other_unit |= mib >= MEMORY_MAX_MIB;
	if (output->is_in_other_unit)
		return "no node has so many MiB; run free with -m";
	for (size_t i = 0; !output->has_levels && i < FREE_LEVELS; i++)
		levels[i] = value_none(STATE_MISSING);
	for (size_t i = first; i < end && span_take_u64(&numbers, &mib); i++)
		levels[i] = value_ok(mib << MIB_SHIFT);
	if (first == MEMORY_TOTAL && (output->is_old || count == COLUMNS_MAX))
		levels[MEMORY_USED] = levels[MEMORY_CACHE] = levels[MEMORY_AVAILABLE] =
			value_none(STATE_MISSING);
	output->has_levels = true;
	return NULL;
}

const char *free_output_take(struct free_output *output, struct span line)
{
	if (take_prefix(&line, "Mem:"))
		return take_levels(output, line, MEMORY_TOTAL, SWAP_TOTAL);
	if (take_prefix(&line, "Swap:"))
		return take_levels(output, line, SWAP_TOTAL, FREE_LEVELS);
	if (take_prefix(&line, "total"))
		output->is_old = memmem(line.data, line.length, "cached", strlen("cached"));
	return NULL;
}

void free_output_add(struct free_output *output, const struct schema *schema, struct record *rec)
{
	if (output->has_levels)
		memcpy(record_add_values(rec, schema, "", rec->elapsed_ns), output->levels,
		       sizeof(output->levels));
	output->has_levels = false;
}
