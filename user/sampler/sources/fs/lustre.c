#include "sampler/sources/fs/lustre.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

/* Others, such as inode_permission and opencount, count the same calls again. */
static const char *const metadata_calls[] = {
	"open",	  "close",  "getattr", "setattr",  "truncate", "create",    "mknod",
	"link",	  "unlink", "symlink", "mkdir",	   "rmdir",    "rename",    "readdir",
	"statfs", "fsync",  "flock",   "getxattr", "setxattr", "listxattr", "removexattr",
};

/* A line NAME COUNT samples [UNIT] MIN MAX SUM, in which the last three may be absent. */
struct statistic {
	struct value count, sum;
};

static bool take_number(struct span *line, uint64_t *number)
{
	return span_to_u64(span_take_word(line), number);
}

/* The sum has a number only if the unit starts with `unit`. */
static struct statistic parse_statistic(struct span line, const char *unit)
{
	struct statistic result = { value_none(STATE_MISSING), value_none(STATE_MISSING) };
	uint64_t count, sum;

	if (!take_number(&line, &count) || !span_is(span_take_word(&line), "samples"))
		return result;
	result.count = value_ok(count);
	if (span_starts(span_take_word(&line), unit) && take_number(&line, &sum) &&
	    take_number(&line, &sum) && take_number(&line, &sum))
		result.sum = value_ok(sum);
	return result;
}

static bool is_metadata_call(struct span name)
{
	for (size_t i = 0; i < ARRAY_SIZE(metadata_calls); i++)
		if (span_is(name, metadata_calls[i]))
			return true;
	return false;
}

/* A sum that lacks a part would look like counters that were cleared. */
static void add(struct value *total, struct value part)
{
	total->count += part.count;
	total->state = state_worse(total->state, part.state);
}

static uint64_t parse_epoch(struct span line)
{
	uint64_t seconds = 0, fraction = 0;

	span_take_u64(&line, &seconds);
	span_take_until(&line, '.');
	span_take_u64(&line, &fraction);
	return seconds * NS_PER_S + fraction;
}

void lustre_parse_totals(struct span text, struct fs_totals *totals)
{
	/* For reading and writing. A line is absent while its count is zero. */
	struct statistic bytes[2] = { 0 }, calls[2] = { 0 };
	struct value *counts = totals->counts;
	bool is_statistics = false;
	struct span line;

	*totals = (struct fs_totals){ .age_s = AGE_UNKNOWN };
	while (span_take_line(&text, &line)) {
		struct span name = span_take_word(&line);

		if (span_is(name, "snapshot_time")) {
			is_statistics = true;
		} else if (span_is(name, "start_time")) {
			totals->epoch = parse_epoch(line);
		} else if (span_is(name, "read_bytes") || span_is(name, "write_bytes")) {
			bytes[name.data[0] == 'w'] = parse_statistic(line, "[bytes]");
			is_statistics = true;
		} else if (span_is(name, "read") || span_is(name, "write")) {
			calls[name.data[0] == 'w'] = parse_statistic(line, "[usec");
		} else if (is_metadata_call(name)) {
			struct statistic call = parse_statistic(line, "[usec");

			add(&counts[COUNT_METADATA_OPS], call.count);
			add(&counts[COUNT_METADATA_TIME], call.sum);
			is_statistics = true;
		}
	}
	for (int i = 0; i < 2; i++) {
		/* Before 2.14 there are only the lines of bytes, and no times. */
		if (calls[i].count.state == STATE_OK && !calls[i].count.count &&
		    (bytes[i].count.count || bytes[i].count.state != STATE_OK))
			calls[i] = (struct statistic){ bytes[i].count, value_none(STATE_MISSING) };
		counts[COUNT_READ_BYTES + i] = bytes[i].sum;
		counts[COUNT_READS + i] = calls[i].count;
		counts[COUNT_READ_TIME + i] = calls[i].sum;
	}
	for (int i = 0; !is_statistics && i < FS_COUNTS; i++)
		counts[i] = value_none(STATE_MISSING);
	counts[COUNT_RETRANSMISSIONS] = counts[COUNT_TIMEOUTS] = value_none(STATE_MISSING);
}

struct span lustre_name_of_instance(struct span instance)
{
	const char *dash = instance.length ? memrchr(instance.data, '-', instance.length) : NULL;

	return (struct span){ instance.data, dash ? (size_t)(dash - instance.data) : 0 };
}

struct span lustre_name_of_source(struct span source)
{
	struct span servers = span_take_until(&source, '/');

	if (!servers.length || servers.data[servers.length - 1] != ':')
		return (struct span){ source.data, 0 };
	return span_take_until(&source, '/');
}
