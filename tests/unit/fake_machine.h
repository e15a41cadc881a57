/* A made-up machine for the tests of groups: a sysfs tree in a temporary folder, and no kernel. */
#pragma once

#include <ftw.h>
#include <sys/stat.h>

#include "lib/pmu/machine.h"
#include "unit.h"

struct fake {
	char root[64];
	struct machine machine;
	struct group *group; /* the latest, which it owns */
	struct error err;
	enum event_result result;
	struct buffer text;
};

#define fake_test(test) cmocka_unit_test_setup_teardown(test, fake_open, fake_close)

static inline int fake_open(void **state)
{
	struct fake *fake = *state = xcalloc(1, sizeof(*fake));

	snprintf(fake->root, sizeof(fake->root), "/tmp/bpfsample-groups-XXXXXX");
	return mkdtemp(fake->root) ? 0 : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
			       struct FTW *at)
{
	return remove(path);
}

static inline int fake_close(void **state)
{
	struct fake *fake = *state;
	int result = nftw(fake->root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

	machine_free(&fake->machine);
	group_free(fake->group);
	buffer_free(&fake->text);
	free(fake);
	return result;
}

static inline void fake_write(struct fake *fake, const char *folder, const char *name,
			      struct span content)
{
	AUTO_FREE char *path = xasprintf("%s/%s/%s", fake->root, folder, name);
	FILE *file;

	for (char *slash = path + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	file = fopen(path, "w");
	assert_non_null(file);
	assert_int_equal(fwrite(content.data, 1, content.length, file), content.length);
	assert_int_equal(fclose(file), 0);
}

/* `files` is as "type 4 format/event config:0-7". */
static inline void fake_pmu(struct fake *fake, const char *pmu, const char *files)
{
	for (struct span rest = span_of(files); rest.length;) {
		AUTO_FREE char *name = span_dup(span_take_word(&rest));

		fake_write(fake, pmu, name, span_take_word(&rest));
	}
}

/* Reads the PMUs that were added so far. */
static inline void fake_boot(struct fake *fake, const char *model)
{
	machine_free(&fake->machine);
	fake->machine.model = cpu_model_find(span_of(model));
	assert_non_null(fake->machine.model);
	pmu_list_read(fake->root, &fake->machine.pmus);
}

static inline struct group *fake_try(struct fake *fake, const char *argument)
{
	group_free(fake->group);
	fake->result = group_resolve_on(&fake->machine, argument, &fake->group, &fake->err);
	return fake->group;
}

static inline const struct event *fake_resolve(struct fake *fake, const char *argument)
{
	if (!fake_try(fake, argument)) {
		fail_msg("%s: %s", fake->machine.model->name, fake->err.cause);
		abort();
	}
	return fake->group->events;
}

static inline void fake_refuses(struct fake *fake, const char *argument, const char *words)
{
	AUTO_FREE char *message = NULL;

	assert_null(fake_try(fake, argument));
	message = xasprintf("%s; %s", fake->err.cause, fake->err.cure);
	assert_contains(message, words);
}

/* The latest group in one line: "COUNTER NAME ENCODING|...METRIC=FORMULA|...". */
static inline const char *fake_rows(struct fake *fake)
{
	const struct schema *schema = fake->group->schema;

	buffer_clear(&fake->text);
	for (const struct field *field = schema->fields;
	     field < schema->fields + schema->field_count; field++)
		buffer_printf(&fake->text, "%s %s %s|", field->counter, field->name,
			      field->encoding);
	for (size_t i = 0; i < schema->metric_count; i++)
		buffer_printf(&fake->text, "%s=%s|", schema->metrics[i].name,
			      schema->metrics[i].text);
	return buffer_string(&fake->text);
}

#define X86_CORE "type 4 format/event config:0-7 format/umask config:8-15 format/inv config:23"
#define IMC                                                                                         \
	"format/event config:0-7 format/umask config:8-15 cpumask 0,24 "                            \
	"events/cas_count_read event=0x04,umask=0x03 events/cas_count_write event=0x04,umask=0x0c " \
	"events/cas_count_read.scale 6.103515625e-5 events/cas_count_read.unit MiB"

static inline void fake_channels(struct fake *fake, int count)
{
	for (int i = 0; i < count; i++) {
		AUTO_FREE char *name = xasprintf("uncore_imc_%d", i);
		AUTO_FREE char *files = xasprintf("type %d " IMC, 20 + i);

		fake_pmu(fake, name, files);
	}
}
