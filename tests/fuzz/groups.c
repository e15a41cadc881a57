#include "groups.h"

#include <errno.h>

#include "../unit/fake_machine.h"
#include "lib/log/decode.h"
#include "lib/log/encode.h"
#include "lib/pmu/build.h"
#include "lib/pmu/event_names.h"

static void *made_up;

/* libpfm4 is not ours to fuzz, and loading it takes as long as a hundred inputs. */
typeof(libpfm_encode) __wrap_libpfm_encode;

int __wrap_libpfm_encode(const char *name, struct perf_event_attr *attr, struct error *err)
{
	attr->type = PERF_TYPE_RAW;
	return strlen(name) % 2 ? 0 : error_set(err, NULL, "unknown event '%s'", name);
}

static int refuse_some(const struct perf_event_attr *attr, int cpu)
{
	return attr->config == 1 ? ENOENT : 0;
}

static void remove_machine(void)
{
	fake_close(&made_up);
}

static const struct machine *machine(void)
{
	if (!made_up) {
		require(fake_open(&made_up) == 0 && atexit(remove_machine) == 0);
		fake_pmu(made_up, "cpu",
			 X86_CORE " format/cmask config:24-31 format/ldlat config1:0-15"
				  " events/mem-stores event=0xd0,umask=0x82");
		fake_pmu(made_up, "power",
			 "type 9 cpumask 0 format/event config:0-7 events/energy-pkg event=0x02"
			 " events/energy-pkg.scale 2.3e-10 events/energy-pkg.unit Joules");
		fake_channels(made_up, 2);
		fake_boot(made_up, "skylake-sp");
		((struct fake *)made_up)->machine.try_event = refuse_some;
	}
	return &((struct fake *)made_up)->machine;
}

/* A group that the sampler accepts must not make its log unreadable. */
static void check_header(struct schema *schema)
{
	const struct run run = { .schemas = &schema, .schema_count = 1 };
	AUTO_BUFFER struct buffer text = { 0 };
	struct catalog catalog = { 0 };
	struct log_decoder decoder;
	struct error err;

	encode_header(&run, &(struct snapshot){ 0 }, &text);
	log_decoder_init(&decoder, &catalog);
	require(log_decode_header(&decoder, buffer_span(&text), &err) == 0);
	require(schema_equal(decoder.schemas.schemas[0], schema));
	log_decoder_free(&decoder);
	catalog_free(&catalog);
}

void build_and_check(const char *name, const struct definition *def)
{
	struct group *group = NULL;
	struct error err = { 0 };

	if (group_build(machine(), name, def, &group, &err) == EVENT_OK)
		check_header(group->schema);
	else
		require(!group && err.cause[0]);
	group_free(group);
}
