#include "lib/model/known_fields.h"

#include <fnmatch.h>

#include "lib/base/alloc.h"

/* Files are read a little after the moment of their sample, and the kernel books time in steps. */
#define ELAPSED "1.1*time+1"

/*
 * The sampler's own schemas are completed from here too, so a field that 0.2.0 had is described
 * once, and means the same in old and new logs. Names are patterns. Of the rows that match a
 * field, the first that has a property gives it.
 */
static const struct {
	const char *scope; /* NULL for any */
	struct field field;
} known[] = {
	{ "memory", { .name = "total_bytes", .kind = FIELD_LAST } },
	{ "memory", { .name = "swap_total_bytes", .kind = FIELD_LAST } },
	{ "memory", { .name = "used_bytes", .at_most = "total_bytes" } },
	{ "memory", { .name = "free_bytes", .at_most = "total_bytes" } },
	{ "memory", { .name = "shared_bytes", .at_most = "total_bytes" } },
	{ "memory", { .name = "cache_bytes", .at_most = "total_bytes" } },
	{ "memory", { .name = "available_bytes", .at_most = "total_bytes" } },
	{ "memory", { .name = "dirty_bytes", .at_most = "total_bytes" } },
	{ "memory", { .name = "swap_used_bytes", .at_most = "swap_total_bytes" } },
	{ "memory", { .name = "swap_free_bytes", .at_most = "swap_total_bytes" } },

	{ "time", { .name = "*_s", .at_most = ELAPSED } },
	{ "pressure", { .name = "*_s", .at_most = ELAPSED } },
	{ "disk", { .name = "busy_s", .at_most = ELAPSED } },
	/* A terabyte a second is beyond any device, and far below the leap of a broken counter. */
	{ "disk", { .name = "*_bytes", .at_most = "1e12*(time+1)" } },
	{ "traffic", { .name = "?x_bytes", .at_most = "1e12*(time+1)" } },
	{ "netdev", { .name = "?x_*", .at_most = "1e12*(time+1)" } },

	{ "job", { .name = "start_s", .unit = "unix_s", .across = ACROSS_NONE } },
	{ "job", { .name = "end_s", .unit = "unix_s", .kind = FIELD_LAST, .across = ACROSS_MAX } },
	{ "job", { .name = "owner_uid", .unit = "id", .kind = FIELD_LAST, .across = ACROSS_NONE } },
	{ "job", { .name = "allocated_cpus", .kind = FIELD_LAST } },
	{ "job", { .name = "memory_limit_bytes", .kind = FIELD_LAST } },

	{ "port", { .name = "ip[46]*Octets", .unit = "bytes" } },
	{ "port", { .name = "*_bytes_cnt", .unit = "bytes" } },
	{ "port", { .name = "watermark_*", .kind = FIELD_LAST } },

	{ NULL, { .name = "*_bytes", .unit = "bytes" } },
	{ NULL, { .name = "*_bytes_*per_s", .unit = "bytes/s" } },
	{ NULL, { .name = "*_per_s", .unit = "1/s" } },
	{ NULL, { .name = "*_s", .unit = "s" } },
};

void known_field_complete(const char *scope, struct field *field)
{
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		const struct field *row = &known[i].field;

		if ((known[i].scope && strcmp(known[i].scope, scope) != 0) ||
		    fnmatch(row->name, field->name, 0) != 0)
			continue;
		/* 0.2.0 called both of them levels. */
		if (field->kind == FIELD_LEVEL && row->kind == FIELD_LAST)
			field->kind = FIELD_LAST;
		field->unit = field->unit ?: row->unit;
		field->across = field->across ?: row->across;
		field->at_most = field->at_most ?: row->at_most;
	}
}
