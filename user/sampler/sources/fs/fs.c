/* The source of NFS and Lustre traffic: follows each superblock, and makes a row a mount point. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "sampler/sources/fs/clients.h"

#define FIRST_READING_NS NS_PER_S

/* Far beyond any client, and far below the leap of a broken counter. Calls overlap in time. */
#define BYTES_MAX "1e12*(time+1)"
#define TIME_MAX "1e9*(time+1)"

static const struct field fields[FS_COUNTS] = {
	[COUNT_READ_BYTES] = { .name = "read_bytes", .at_most = BYTES_MAX },
	[COUNT_WRITE_BYTES] = { .name = "write_bytes", .at_most = BYTES_MAX },
	[COUNT_READS] = { .name = "reads" },
	[COUNT_WRITES] = { .name = "writes" },
	[COUNT_METADATA_OPS] = { .name = "metadata_ops" },
	[COUNT_READ_TIME] = { .name = "read_s", .decimals = 6, .at_most = TIME_MAX },
	[COUNT_WRITE_TIME] = { .name = "write_s", .decimals = 6, .at_most = TIME_MAX },
	[COUNT_METADATA_TIME] = { .name = "metadata_s", .decimals = 6, .at_most = TIME_MAX },
	[COUNT_RETRANSMISSIONS] = { .name = "retransmissions" },
	[COUNT_TIMEOUTS] = { .name = "timeouts" },
};

/* Superblocks that are mounted one over the other share a row. */
struct mount_point {
	char name[NAME_MAX_BYTES + 1];
	uint64_t sampled_ns; /* of the last record in which it had a block */
	size_t block;
};

struct superblock {
	struct mount_point *point;
	struct fs_totals totals;
	uint64_t read_ns;
};

struct fs {
	const struct schema *schema;
	struct clients *clients; /* the worker's */
	struct worker *worker;
	int watch_fd;
	bool is_idle; /* nothing is mounted, so the worker sleeps until that changes */
	struct index superblocks, points;
	uint64_t read_ns; /* the last sample at which all superblocks were known */
	struct sampling *sample; /* while one is taken */
};

static void add_values(struct fs *fs, struct mount_point *point, const struct value *rises,
		       uint64_t since_ns)
{
	const struct sampling *sample = fs->sample;
	struct value *values;

	if (point->sampled_ns == sample->now_ns) {
		values = sample->record->blocks[point->block].values;
		for (int i = 0; i < FS_COUNTS; i++)
			values[i] = value_sum(values[i], rises[i]);
		return;
	}
	point->sampled_ns = sample->now_ns;
	point->block = sample->record->block_count;
	values = record_add_values(sample->record, fs->schema, point->name,
				   sample->now_ns - since_ns);
	memcpy(values, rises, FS_COUNTS * sizeof(*values));
}

static void add_missing(struct fs *fs, const struct superblock *superblock)
{
	struct value values[FS_COUNTS];

	for (int i = 0; i < FS_COUNTS; i++)
		values[i] = value_none(STATE_MISSING);
	add_values(fs, superblock->point, values, fs->sample->previous_ns);
}

/* Times and retransmissions can fall without a clearing, so only bytes and calls are compared. */
static bool was_cleared(const struct fs_totals *before, const struct fs_totals *after)
{
	for (int i = 0; i <= COUNT_METADATA_OPS; i++)
		if (before->counts[i].state == STATE_OK && after->counts[i].state == STATE_OK &&
		    after->counts[i].count < before->counts[i].count)
			return true;
	return before->epoch && after->epoch && before->epoch != after->epoch;
}

static void subtract(const struct fs_totals *before, const struct fs_totals *after,
		     enum state state, struct value *rises)
{
	bool cleared = was_cleared(before, after);

	for (int i = 0; i < FS_COUNTS; i++) {
		struct value previous = before->counts[i];

		rises[i] = value_advance(&previous, after->counts[i]);
		/* This is transmissions minus calls, so it falls when a call ends unsent. */
		if (i == COUNT_RETRANSMISSIONS && rises[i].state == STATE_RESET)
			rises[i] = value_ok(0);
		if (cleared && after->counts[i].state == STATE_OK)
			rises[i] = value_none(STATE_RESET);
		else
			rises[i].state = state_worse(rises[i].state, state);
	}
}

static void add_superblock(struct fs *fs, const struct superblock_reading *reading)
{
	static const struct fs_totals zero;
	struct superblock *known = index_item(&fs->superblocks, reading->key, sizeof(*known));
	const struct fs_totals *totals = &reading->totals;
	uint64_t now_ns = fs->sample->now_ns, elapsed_s = (now_ns - fs->read_ns) / NS_PER_S;
	bool has_age = totals->age_s != AGE_UNKNOWN;
	struct value rises[FS_COUNTS];

	/* A new superblock gets the number of one that has just gone. */
	if (known->point && has_age && known->totals.age_s != AGE_UNKNOWN &&
	    (totals->age_s < known->totals.age_s || totals->age_s + 1 < elapsed_s)) {
		add_missing(fs, known);
		known->point = NULL;
	}
	if (known->point)
		subtract(&known->totals, totals,
			 fs->read_ns == fs->sample->previous_ns ? STATE_OK : STATE_PARTIAL, rises);
	else /* It has counted from zero, unless it is older and has only now come into view. */
		subtract(&zero, totals,
			 !fs->read_ns || (has_age && totals->age_s > elapsed_s + 1) ?
				 STATE_MISSING :
				 STATE_PARTIAL,
			 rises);
	if (!known->point || strcmp(known->point->name, reading->name) != 0) {
		known->point =
			index_item(&fs->points, span_of(reading->name), sizeof(*known->point));
		span_copy(span_of(reading->name), known->point->name, sizeof(known->point->name));
	}
	add_values(fs, known->point, rises, fs->read_ns ?: fs->sample->previous_ns);
	known->totals = *totals;
	known->read_ns = now_ns;
}

/* Its counters went with it, so the last row says that some counts are lost. */
static bool drop_unmounted(void *item, void *context)
{
	struct superblock *superblock = item;
	struct fs *fs = context;

	if (superblock->read_ns == fs->sample->now_ns)
		return false;
	add_missing(fs, superblock);
	free(superblock);
	return true;
}

static bool drop_unused(void *item, void *context)
{
	const struct fs *fs = context;

	if (((struct mount_point *)item)->sampled_ns == fs->sample->now_ns)
		return false;
	free(item);
	return true;
}

static void fs_request(void *state, const struct sampling *sample)
{
	struct fs *fs = state;

	fs->is_idle = fs->is_idle && !mounts_have_changed(fs->watch_fd);
	if (!fs->is_idle)
		worker_request(fs->worker, sample);
}

static void fs_sample(void *state, struct sampling *sample)
{
	struct fs *fs = state;

	if (fs->is_idle) {
		fs->read_ns = sample->now_ns;
		return;
	}
	fs->sample = sample;
	if (worker_collect(fs->worker, sample) == STATE_MISSING) {
		for (size_t i = 0; i < fs->superblocks.count; i++)
			add_missing(fs, fs->superblocks.entries[i]->item);
		return;
	}
	for (size_t i = 0; i < fs->clients->count; i++)
		add_superblock(fs, &fs->clients->readings[i]);
	if (fs->superblocks.count > fs->clients->count)
		index_remove_if(&fs->superblocks, drop_unmounted, fs);
	if (fs->points.count > fs->superblocks.count)
		index_remove_if(&fs->points, drop_unused, fs);
	fs->read_ns = sample->now_ns;
	fs->is_idle = !fs->clients->count && !fs->clients->has_lustre;
}

static void fs_check(void *state, struct checklist *list)
{
	const struct fs *fs = state;
	char finding[64];

	snprintf(finding, sizeof(finding), "NFS or Lustre file systems mounted now: %zu",
		 fs->superblocks.count);
	worker_check(fs->worker, finding, list);
}

static int fs_open(const struct source_config *cfg, struct run *run, void **state,
		   struct error *err)
{
	struct fs *fs;

	if (!clients_exist()) {
		error_format(err,
			     "for other file systems, --jobs counts each job's reads and writes",
			     "this node has no NFS or Lustre client");
		return SOURCE_ABSENT;
	}
	fs = *state = xcalloc(1, sizeof(*fs));
	fs->watch_fd = mounts_watch();
	if (fs->watch_fd < 0)
		return error_set(err, "mount /proc", "cannot read /proc/self/mountinfo: %s",
				 strerror(errno));
	fs->schema = run_add_schema(run, schema_new("fs", NULL, fields, FS_COUNTS));
	fs->clients = clients_new();
	fs->worker = worker_new(&clients_worker_ops, fs->clients, "fs", err);
	if (!fs->worker)
		return -1;
	worker_wait(fs->worker, monotonic_ns() + FIRST_READING_NS);
	return 0;
}

static void fs_close(void *state)
{
	struct fs *fs = state;

	worker_free(fs->worker, monotonic_ns() + FIRST_READING_NS);
	fd_close(&fs->watch_fd);
	index_free(&fs->superblocks, free);
	index_free(&fs->points, free);
	free(fs);
}

const struct source_ops fs_source = {
	.name = "fs",
	.open = fs_open,
	.request = fs_request,
	.sample = fs_sample,
	.check = fs_check,
	.close = fs_close,
};
