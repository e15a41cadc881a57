/* The source of block device traffic, from /proc/diskstats. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "sampler/sources/proc/proc_file.h"
#include "sampler/sources/source.h"

#define SECTOR_BYTES 512
#define COLUMNS_USED 10

enum { READ_BYTES, WRITE_BYTES, READS, WRITES, BUSY, FIELD_TOTAL };

static const struct field fields[FIELD_TOTAL] = {
	[READ_BYTES] = { .name = "read_bytes" },
	[WRITE_BYTES] = { .name = "write_bytes" },
	[READS] = { .name = "reads" },
	[WRITES] = { .name = "writes" },
	[BUSY] = { .name = "busy_s", .decimals = 3 },
};

struct disk {
	uint64_t major, minor;
	char name[40];
	bool is_partition;
	uint64_t totals[FIELD_TOTAL];
};

struct disk_list {
	struct disk *items; /* in the file's order */
	size_t count;
	size_t capacity;
};

struct disks {
	const struct schema *schema;
	struct proc_file file;
	struct buffer text;
	struct disk_list known; /* as last read */
	struct disk_list spare;
	bool known_is_old; /* a reading has failed since */
};

static bool parse_disk(struct span line, struct disk *disk)
{
	uint64_t columns[COLUMNS_USED];

	if (!span_take_u64(&line, &disk->major) || !span_take_u64(&line, &disk->minor) ||
	    !span_copy(span_take_word(&line), disk->name, sizeof(disk->name)))
		return false;
	for (int i = 0; i < COLUMNS_USED; i++)
		if (!span_take_u64(&line, &columns[i]))
			return false;
	disk->totals[READS] = columns[0];
	disk->totals[READ_BYTES] = columns[2] * SECTOR_BYTES;
	disk->totals[WRITES] = columns[4];
	disk->totals[WRITE_BYTES] = columns[6] * SECTOR_BYTES;
	disk->totals[BUSY] = columns[9];
	return true;
}

/* The search starts at `*next`, where the disk is unless devices have come or gone. */
static const struct disk *find_known(const struct disk_list *known, const struct disk *disk,
				     size_t *next)
{
	for (size_t tried = 0; tried < known->count; tried++) {
		size_t i = (*next + tried) % known->count;
		const struct disk *candidate = &known->items[i];

		if (candidate->major == disk->major && candidate->minor == disk->minor &&
		    strcmp(candidate->name, disk->name) == 0) {
			*next = i + 1;
			return candidate;
		}
	}
	return NULL;
}

static bool is_partition(const struct disk *disk)
{
	char path[80];

	snprintf(path, sizeof(path), "/sys/dev/block/%lu:%lu/partition", disk->major, disk->minor);
	return access(path, F_OK) == 0;
}

/* A device that has just appeared has counted from zero. */
static void set_differences(const struct disk *before, const struct disk *after,
			    struct value *values)
{
	bool fell = false;

	for (int i = 0; i < FIELD_TOTAL; i++) {
		values[i] = before ? value_rise(before->totals[i], after->totals[i]) :
				     (struct value){ after->totals[i], STATE_PARTIAL };
		fell |= i != BUSY && values[i].state == STATE_RESET;
	}
	/* The busy time is 32 bits of milliseconds, and wraps after 49 days. */
	if (before)
		values[BUSY] = value_ok((uint32_t)(after->totals[BUSY] - before->totals[BUSY]));
	for (int i = 0; fell && i < FIELD_TOTAL; i++)
		values[i] = value_none(STATE_RESET);
}

/* Partitions would count their disk's traffic twice. Unused loop devices come by the dozen. */
static struct value *add_values(const struct disks *disks, const struct disk *disk,
				struct sampling *sample)
{
	if (disk->is_partition || (!disk->totals[READS] && !disk->totals[WRITES]))
		return NULL;
	return record_add_values(sample->record, disks->schema, disk->name,
				 sample->now_ns - sample->previous_ns);
}

static void disks_sample(void *state, struct sampling *sample)
{
	struct disks *disks = state;
	struct disk_list latest = disks->spare;
	struct span rest, line;
	size_t next = 0;

	if (!proc_file_read(&disks->file, &disks->text)) {
		for (size_t i = 0; i < disks->known.count; i++)
			add_values(disks, &disks->known.items[i], sample);
		disks->known_is_old = true;
		return;
	}
	latest.count = 0;
	for (rest = buffer_span(&disks->text); span_take_line(&rest, &line);) {
		const struct disk *before;
		struct value *values;
		struct disk disk;

		if (!parse_disk(line, &disk))
			continue;
		before = find_known(&disks->known, &disk, &next);
		disk.is_partition = before ? before->is_partition : is_partition(&disk);
		values = add_values(disks, &disk, sample);
		if (values && !disks->known_is_old)
			set_differences(before, &disk, values);
		latest.items = array_reserve(latest.items, &latest.capacity, latest.count + 1,
					     sizeof(disk));
		latest.items[latest.count++] = disk;
	}
	disks->spare = disks->known;
	disks->known = latest;
	disks->known_is_old = false;
}

static int disks_open(const struct source_config *cfg, struct run *run, void **state,
		      struct error *err)
{
	struct disks *disks = *state = xcalloc(1, sizeof(*disks));

	disks->schema = run_add_schema(run, schema_new("disk", NULL, fields, FIELD_TOTAL));
	disks->file = proc_file_at("/proc/diskstats", true);
	return 0;
}

static void disks_close(void *state)
{
	struct disks *disks = state;

	proc_file_close(&disks->file);
	buffer_free(&disks->text);
	free(disks->known.items);
	free(disks->spare.items);
	free(disks);
}

const struct source_ops disks_source = {
	.name = "disk",
	.open = disks_open,
	.sample = disks_sample,
	.close = disks_close,
};
