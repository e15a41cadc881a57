#include "sampler/sources/fs/nfs.h"

#include "lib/base/alloc.h"

#define US_PER_MS 1000
#define MOUNT_START "device "

/* The columns of "bytes:" that hold what was exchanged with the server. */
enum { SERVER_READ = 4, SERVER_WRITTEN, BYTE_COLUMNS };

/* The columns of an operation. Newer kernels have more. */
enum { CALLS, TRANSMISSIONS, TIMEOUTS, TOTAL_MS = 7, OPERATION_COLUMNS };

enum operation_kind { READING, WRITING, METADATA, OTHER };

_Static_assert(COUNT_READS + METADATA == COUNT_METADATA_OPS &&
		       COUNT_READ_TIME + METADATA == COUNT_METADATA_TIME,
	       "a kind is an offset into the counts");

/* These move or secure data, or keep up a lease or session, which an idle client does too. */
static const char *const other_operations[] = {
	"NULL",		 "COMMIT",	   "RENEW",	     "SEQUENCE",
	"SETCLIENTID",	 "EXCHANGE_ID",	   "CREATE_SESSION", "SETCLIENTID_CONFIRM",
	"COPY",		 "CLONE",	   "GET_LEASE_TIME", "RECLAIM_COMPLETE",
	"LAYOUTSTATS",	 "OFFLOAD_STATUS", "COPY_NOTIFY",    "BIND_CONN_TO_SESSION",
	"OFFLOAD_CANCEL"
};

static enum operation_kind kind_of(struct span name)
{
	if (span_is(name, "READ") || span_is(name, "READ_PLUS"))
		return READING;
	if (span_is(name, "WRITE"))
		return WRITING;
	for (size_t i = 0; i < ARRAY_SIZE(other_operations); i++)
		if (span_is(name, other_operations[i]))
			return OTHER;
	return METADATA;
}

bool nfs_next_mount(struct span *rest, struct span *mount_point)
{
	struct span line;

	/* device SOURCE mounted on PATH with fstype TYPE */
	while (span_take_line(rest, &line)) {
		struct span words[8];

		if (!span_starts(line, MOUNT_START))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			words[i] = span_take_until(&line, ' ');
		*mount_point = words[4];
		if (nfs_is_type(words[7]))
			return true;
	}
	return false;
}

static bool take_columns(struct span line, uint64_t *columns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!span_take_u64(&line, &columns[i]) || (line.length && line.data[0] != ' '))
			return false;
	return true;
}

/* Gives the operation's kind. */
static enum operation_kind add_operation(struct span name, struct span line, struct value *counts)
{
	uint64_t columns[OPERATION_COLUMNS];
	enum operation_kind kind = kind_of(name);

	if (!take_columns(line, columns, OPERATION_COLUMNS)) {
		counts[COUNT_RETRANSMISSIONS].state = counts[COUNT_TIMEOUTS].state = STATE_MISSING;
		if (kind != OTHER)
			counts[COUNT_READS + kind].state = counts[COUNT_READ_TIME + kind].state =
				STATE_MISSING;
		return kind;
	}
	/* A call that was given up is never sent. A healthy mount may send its first NULL twice. */
	if (columns[TRANSMISSIONS] > columns[CALLS] && !span_is(name, "NULL"))
		counts[COUNT_RETRANSMISSIONS].count += columns[TRANSMISSIONS] - columns[CALLS];
	counts[COUNT_TIMEOUTS].count += columns[TIMEOUTS];
	if (kind != OTHER) {
		counts[COUNT_READS + kind].count += columns[CALLS];
		counts[COUNT_READ_TIME + kind].count += columns[TOTAL_MS] * US_PER_MS;
	}
	return kind;
}

static bool is_operation(struct span name)
{
	for (size_t i = 0; i < name.length; i++)
		if ((name.data[i] < 'A' || name.data[i] > 'Z') && name.data[i] != '_')
			return false;
	return name.length;
}

void nfs_take_totals(struct span *rest, struct fs_totals *totals)
{
	struct value *counts = totals->counts;
	uint64_t bytes[BYTE_COLUMNS];
	bool has_bytes = false, has_kind[OTHER + 1] = { 0 };
	struct span line;

	*totals = (struct fs_totals){ .age_s = AGE_UNKNOWN };
	while (!span_starts(*rest, MOUNT_START) && span_take_line(rest, &line)) {
		struct span name = span_take_until(&line, ':');

		/* Most operations have never been called. */
		if (span_starts(line, " 0 0 0 0 0 0 0 0") && has_kind[READING] &&
		    has_kind[WRITING] && has_kind[METADATA])
			continue;
		name = span_trim(name);
		if (span_is(name, "bytes"))
			has_bytes = take_columns(line, bytes, BYTE_COLUMNS);
		else if (span_is(name, "age"))
			span_take_u64(&line, &totals->age_s);
		else if (line.length && is_operation(name))
			has_kind[add_operation(name, line, counts)] = true;
	}
	counts[COUNT_READ_BYTES] = has_bytes ? value_ok(bytes[SERVER_READ]) :
					       value_none(STATE_MISSING);
	counts[COUNT_WRITE_BYTES] = has_bytes ? value_ok(bytes[SERVER_WRITTEN]) :
						value_none(STATE_MISSING);
	for (int kind = READING; kind < OTHER; kind++)
		if (!has_kind[kind])
			counts[COUNT_READS + kind].state = counts[COUNT_READ_TIME + kind].state =
				counts[COUNT_RETRANSMISSIONS].state = counts[COUNT_TIMEOUTS].state =
					STATE_MISSING;
}
