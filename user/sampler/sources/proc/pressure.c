/* The source of pressure stall times: how long tasks waited for CPU, memory and I/O. */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "sampler/sources/proc/proc_file.h"
#include "sampler/sources/source.h"

#define FOLDER "/proc/pressure/"

enum { SOME, FULL, FIELD_TOTAL };

static const struct field fields[FIELD_TOTAL] = {
	[SOME] = { .name = "some_s", .decimals = 6 },
	[FULL] = { .name = "full_s", .decimals = 6 },
};

enum { CPU, MEMORY, IO, RESOURCES };

static const char *const paths[RESOURCES] = { FOLDER "cpu", FOLDER "memory", FOLDER "io" };

struct pressure {
	const struct schema *schema; /* NULL where the kernel keeps no such times */
	struct proc_file files[RESOURCES];
	struct value previous[RESOURCES][FIELD_TOTAL];
	struct buffer text;
};

static int pressure_open(const struct source_config *cfg, struct run *run, void **state,
			 struct error *err)
{
	struct pressure *pressure = *state = xcalloc(1, sizeof(*pressure));
	AUTO_FREE char *path = xasprintf("%s%s", source_root(), paths[CPU]);

	for (int i = 0; i < RESOURCES; i++)
		pressure->files[i] = proc_file_at(paths[i], false);
	if (file_read(path, 4096, &pressure->text) == 0)
		pressure->schema =
			run_add_schema(run, schema_new("pressure", NULL, fields, FIELD_TOTAL));
	return 0;
}

/* A line reads "some avg10=0.00 avg60=0.00 avg300=0.00 total=123". */
static struct value take_total(struct span *rest)
{
	struct span line = span_take_until(rest, '\n');
	const char *sign = memrchr(line.data, '=', line.length);
	uint64_t total_us;

	if (sign && span_to_u64(span_after(line, (size_t)(sign - line.data) + 1), &total_us))
		return value_ok(total_us);
	return value_none(STATE_MISSING);
}

static void pressure_sample(void *state, struct sampling *sample)
{
	struct pressure *pressure = state;

	for (int i = 0; pressure->schema && i < RESOURCES; i++) {
		struct value *values = record_add_values(sample->record, pressure->schema,
							 paths[i] + strlen(FOLDER),
							 sample->now_ns - sample->previous_ns);
		struct span rest;

		proc_file_read(&pressure->files[i], &pressure->text);
		rest = buffer_span(&pressure->text);
		for (int field = 0; field < FIELD_TOTAL; field++)
			values[field] =
				value_advance(&pressure->previous[i][field], take_total(&rest));
		/* A whole node cannot wait for its own CPUs; the kernel prints a 0 regardless. */
		if (i == CPU)
			values[FULL] = value_none(STATE_UNDEFINED);
	}
}

static void pressure_check(void *state, struct checklist *list)
{
	const struct pressure *pressure = state;
	struct error absent;

	error_format(&absent, "boot with psi=1", "the kernel keeps no stall times in " FOLDER);
	list->add(list, "pressure", "stall times of CPU, memory and I/O",
		  pressure->schema ? NULL : &absent);
}

static void pressure_close(void *state)
{
	struct pressure *pressure = state;

	for (int i = 0; i < RESOURCES; i++)
		proc_file_close(&pressure->files[i]);
	buffer_free(&pressure->text);
	free(pressure);
}

const struct source_ops pressure_source = {
	.name = "pressure",
	.open = pressure_open,
	.sample = pressure_sample,
	.check = pressure_check,
	.close = pressure_close,
};
