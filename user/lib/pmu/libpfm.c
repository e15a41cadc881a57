/* libpfm4 is loaded for one name and unloaded again, as it would add 2.5 MiB for the whole run. */
#include <dlfcn.h>
#include <perfmon/pfmlib.h>

#include "lib/pmu/event_names.h"

#define LIBRARY "libpfm.so.4"
#define FUNCTION(library, name) ((typeof(name) *)dlsym(library, #name))

/* pfm_perf_encode_arg_t, whose header clashes with linux/perf_event.h. */
struct encode_argument {
	struct perf_event_attr *attr;
	char **full_name;
	size_t size;
	int index, cpu, flags, padding;
};

static void offer_unit_masks(void *library, const pfm_event_info_t *event, struct nearest *nearest)
{
	for (int i = 0; i < event->nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };
		char name[NEAREST_NAME_MAX];

		if (FUNCTION(library, pfm_get_event_attr_info)(event->idx, i, PFM_OS_NONE, &mask) !=
			    PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		snprintf(name, sizeof(name), "%s:%s", event->name, mask.name);
		nearest_offer(nearest, span_of(name));
	}
}

static void unknown_event(void *library, const char *name, int code, struct error *err)
{
	struct nearest nearest = { .wanted = name };

	for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };
		pfm_event_info_t event = { .size = sizeof(event) };

		if (FUNCTION(library, pfm_get_pmu_info)(id, &pmu) != PFM_SUCCESS ||
		    !pmu.is_present || pmu.type != PFM_PMU_TYPE_CORE)
			continue;
		for (int i = pmu.first_event; i >= 0; i = FUNCTION(library, pfm_get_event_next)(i))
			if (FUNCTION(library, pfm_get_event_info)(i, PFM_OS_NONE, &event) ==
			    PFM_SUCCESS)
				offer_unit_masks(library, &event, &nearest);
	}
	error_format(err,
		     nearest.count ?
			     NULL :
			     "libpfm4 does not know this CPU: give the event's code as rNNNN",
		     "unknown event '%s' (libpfm4: %s)", name,
		     FUNCTION(library, pfm_strerror)(code));
	nearest_suggest(&nearest, err);
}

int libpfm_encode(const char *name, struct perf_event_attr *attr, struct error *err)
{
	struct perf_event_attr encoded = { .size = sizeof(encoded) };
	struct encode_argument argument = { .attr = &encoded, .size = sizeof(argument) };
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	int code;

	if (!library)
		return error_set(err, "install libpfm4, or give the event's code as rNNNN",
				 "the event '%s' needs %s", name, dlerror());
	code = FUNCTION(library, pfm_initialize)();
	if (code == PFM_SUCCESS)
		code = FUNCTION(library, pfm_get_os_event_encoding)(name, PFM_PLM0 | PFM_PLM3,
								    PFM_OS_PERF_EVENT, &argument);
	if (code != PFM_SUCCESS)
		unknown_event(library, name, code, err);
	FUNCTION(library, pfm_terminate)();
	dlclose(library);
	if (code != PFM_SUCCESS)
		return -1;
	attr->type = encoded.type;
	attr->config = encoded.config;
	attr->config1 = encoded.config1;
	attr->config2 = encoded.config2;
	attr->exclude_user = encoded.exclude_user;
	attr->exclude_kernel = encoded.exclude_kernel;
	return 0;
}
