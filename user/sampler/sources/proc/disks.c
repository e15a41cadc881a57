/* The source of block device traffic, from /proc/diskstats. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "sampler/node/disk_layers.h"
#include "sampler/sources/proc/proc_file.h"
#include "sampler/sources/source.h"

#define SECTOR_BYTES 512
#define COLUMNS_USED 10
#define DEVICE_PATH "%s/sys/dev/block/%lu:%lu"
/* The file is read a little after the moment of its sample. */
#define READ_LAG_MAX_MS 1000

/* From BUSY on they are 32 bits of milliseconds, which wrap. */
enum { READ_BYTES, WRITE_BYTES, READS, WRITES, BUSY, READ_TIME, WRITE_TIME, FIELD_TOTAL };

static const struct field fields[FIELD_TOTAL] = {
	[READ_BYTES] = { .name = "read_bytes" },
	[WRITE_BYTES] = { .name = "write_bytes" },
	[READS] = { .name = "reads" },
	[WRITES] = { .name = "writes" },
	[BUSY] = { .name = "busy_s", .decimals = 3 },
	[READ_TIME] = { .name = "read_s", .decimals = 3 },
	[WRITE_TIME] = { .name = "write_s", .decimals = 3 },
};

struct disk {
	uint64_t major, minor;
	uint64_t inode; /* of its folder in sysfs, which is new with each device */
	char name[40];
	bool is_partition;
	bool is_stacked; /* sysfs has named devices below it */
	bool needs_layers; /* sysfs is yet to be asked */
	uint64_t totals[FIELD_TOTAL];
};

struct disk_list {
	struct disk *items; /* in the file's order */
	size_t count;
	size_t capacity;
};

struct disks {
	struct run *run;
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
	disk->totals[READ_TIME] = columns[3];
	disk->totals[WRITE_TIME] = columns[7];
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

static uint64_t read_inode(const struct disk *disk)
{
	AUTO_FREE char *path = xasprintf(DEVICE_PATH, source_root(), disk->major, disk->minor);
	struct stat status;

	return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* Partitions would count their disk's traffic twice. Unused loop devices come by the dozen. */
static bool has_rows(const struct disk *disk)
{
	return !disk->is_partition && (disk->totals[READS] || disk->totals[WRITES]);
}

static bool has_fallen(const struct disk *before, const struct disk *after)
{
	for (int i = 0; i < FIELD_TOTAL; i++)
		if (after->totals[i] < before->totals[i] &&
		    (i < BUSY || (uint32_t)(after->totals[i] - before->totals[i]) > INT32_MAX))
			return true;
	return false;
}

/*
 * A device that was removed and made again between two samples has its old name and number, and
 * its counts may have passed the old ones. But it has been busy for an interval at most, so sysfs
 * is asked only about such young devices. Sets `after->inode`.
 */
static bool has_restarted(const struct disk *before, struct disk *after, uint64_t elapsed_ns)
{
	bool fell, is_young;

	if (!before || !has_rows(before)) {
		after->inode = has_rows(after) ? read_inode(after) : 0;
		return false;
	}
	fell = has_fallen(before, after);
	is_young = after->totals[BUSY] > before->totals[BUSY] &&
		   after->totals[BUSY] <= elapsed_ns / NS_PER_MS + READ_LAG_MAX_MS;
	after->inode = fell || is_young ? read_inode(after) : before->inode;
	return fell || after->inode != before->inode;
}

/* A device that has just appeared has counted from zero. */
static void set_differences(const struct disk *before, const struct disk *after, bool restarted,
			    struct value *values)
{
	for (int i = 0; i < FIELD_TOTAL; i++) {
		uint64_t rise = after->totals[i] - (before ? before->totals[i] : 0);

		values[i] = restarted ? value_none(STATE_RESET) :
					(struct value){ i < BUSY ? rise : (uint32_t)rise,
							before ? STATE_OK : STATE_PARTIAL };
	}
}

static struct value *add_values(const struct disks *disks, const struct disk *disk,
				struct sampling *sample)
{
	if (!has_rows(disk))
		return NULL;
	return record_add_values(sample->record, disks->schema, disk->name,
				 sample->now_ns - sample->previous_ns);
}

/* A volume has its table only by its first I/O, and a new disk may be a new path of any. */
static void note_layers(struct disks *disks, bool has_new_disk)
{
	AUTO_BUFFER struct buffer lower = { 0 };

	for (size_t i = 0; i < disks->known.count; i++) {
		struct disk *disk = &disks->known.items[i];
		char number[48];

		if (!has_rows(disk) || !(disk->needs_layers || (has_new_disk && disk->is_stacked)))
			continue;
		snprintf(number, sizeof(number), "%lu:%lu", disk->major, disk->minor);
		buffer_clear(&lower);
		disk_add_lower(source_root(), span_of(number), &lower);
		if (lower.length)
			run_set_lower(disks->run, disks->schema->scope, disk->name,
				      buffer_string(&lower));
		disk->is_stacked |= lower.length > 0;
		disk->needs_layers = false;
	}
}

static void disks_sample(void *state, struct sampling *sample)
{
	struct disks *disks = state;
	struct disk_list latest = disks->spare;
	struct span rest, line;
	bool has_new_disk = false, needs_layers = false;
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
		bool restarted;

		if (!parse_disk(line, &disk))
			continue;
		before = find_known(&disks->known, &disk, &next);
		disk.is_partition = before ? before->is_partition :
					     file_exists(DEVICE_PATH "/partition", source_root(),
							 disk.major, disk.minor);
		restarted = has_restarted(before, &disk, sample->now_ns - sample->previous_ns);
		disk.is_stacked = before && before->is_stacked;
		disk.needs_layers = !before || restarted || before->needs_layers;
		values = add_values(disks, &disk, sample);
		has_new_disk |= !before;
		needs_layers |= values && disk.needs_layers;
		if (values && !disks->known_is_old)
			set_differences(before, &disk, restarted, values);
		*ARRAY_APPEND(latest.items, latest.count, latest.capacity) = disk;
	}
	disks->spare = disks->known;
	disks->known = latest;
	disks->known_is_old = false;
	if (has_new_disk || needs_layers)
		note_layers(disks, has_new_disk);
}

static int disks_open(const struct source_config *cfg, struct run *run, void **state,
		      struct error *err)
{
	struct disks *disks = *state = xcalloc(1, sizeof(*disks));

	disks->run = run;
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
