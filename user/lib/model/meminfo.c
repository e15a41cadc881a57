#include "lib/model/meminfo.h"

#include "lib/base/alloc.h"
#include "lib/base/number.h"

#define FREE_COLUMN_WIDTH 11

const struct field memory_level_fields[MEMORY_LEVELS] = {
	[MEMORY_TOTAL] = { .name = "total_bytes", .kind = FIELD_LEVEL },
	[MEMORY_USED] = { .name = "used_bytes", .kind = FIELD_LEVEL },
	[MEMORY_FREE] = { .name = "free_bytes", .kind = FIELD_LEVEL },
	[MEMORY_SHARED] = { .name = "shared_bytes", .kind = FIELD_LEVEL },
	[MEMORY_CACHE] = { .name = "cache_bytes", .kind = FIELD_LEVEL },
	[MEMORY_AVAILABLE] = { .name = "available_bytes", .kind = FIELD_LEVEL },
	[SWAP_TOTAL] = { .name = "swap_total_bytes", .kind = FIELD_LEVEL },
	[SWAP_USED] = { .name = "swap_used_bytes", .kind = FIELD_LEVEL },
	[SWAP_FREE] = { .name = "swap_free_bytes", .kind = FIELD_LEVEL },
	[MEMORY_DIRTY] = { .name = "dirty_bytes", .kind = FIELD_LEVEL },
};

/* In the file's order. A level is the sum of its lines. */
static const struct {
	const char *key;
	enum memory_level level;
} lines[] = {
	{ "MemTotal:", MEMORY_TOTAL },
	{ "MemFree:", MEMORY_FREE },
	{ "MemAvailable:", MEMORY_AVAILABLE },
	{ "Buffers:", MEMORY_CACHE },
	{ "Cached:", MEMORY_CACHE },
	{ "SwapTotal:", SWAP_TOTAL },
	{ "SwapFree:", SWAP_FREE },
	{ "Dirty:", MEMORY_DIRTY },
	{ "Shmem:", MEMORY_SHARED },
	{ "SReclaimable:", MEMORY_CACHE },
};

static struct value minus(struct value whole, struct value part)
{
	if (whole.state != STATE_OK || part.state != STATE_OK || part.count > whole.count)
		return value_none(STATE_MISSING);
	return value_ok(whole.count - part.count);
}

void meminfo_parse(struct span text, struct value levels[MEMORY_LEVELS])
{
	size_t from = 0;

	for (int i = 0; i < MEMORY_LEVELS; i++)
		levels[i] = value_ok(0);
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		uint64_t kib;

		if (span_find_number(text, &from, lines[i].key, &kib))
			levels[lines[i].level].count += kib * 1024;
		else
			levels[lines[i].level].state = STATE_MISSING;
	}
	levels[MEMORY_USED] =
		minus(minus(levels[MEMORY_TOTAL], levels[MEMORY_FREE]), levels[MEMORY_CACHE]);
	/* lxcfs gives a container its own total and the host's SReclaimable. */
	if (levels[MEMORY_USED].state != STATE_OK &&
	    minus(levels[MEMORY_TOTAL], levels[MEMORY_FREE]).state == STATE_OK)
		levels[MEMORY_CACHE].state = STATE_MISSING;
	levels[SWAP_USED] = minus(levels[SWAP_TOTAL], levels[SWAP_FREE]);
}

void meminfo_format_free(const struct value levels[MEMORY_LEVELS], struct buffer *out)
{
	for (int i = 0; i <= SWAP_FREE; i++)
		if (levels[i].state != STATE_OK)
			return;
	buffer_add(out, "              total        used        free      shared  buff/cache"
			"   available\nMem:   ");
	for (int i = 0; i <= SWAP_FREE; i++) {
		char digits[NUMBER_MAX];
		size_t length = format_u64(digits, levels[i].count >> 20);

		if (i == SWAP_TOTAL)
			buffer_add(out, "\nSwap:  ");
		buffer_add_repeated(out, ' ',
				    1 + (length < FREE_COLUMN_WIDTH ? FREE_COLUMN_WIDTH - length :
								      0));
		buffer_add_span(out, (struct span){ digits, length });
	}
	buffer_add_char(out, '\n');
}
