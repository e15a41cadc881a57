/* libpfm4 is loaded for one name and unloaded again, as it would add 2.5 MiB for the whole run. */
#include <dlfcn.h>
#include <perfmon/pfmlib.h>

#include "groups/event_names.h"

#define LIBRARY "libpfm.so.4"
#define FUNCTION(library, name) ((typeof(name) *)dlsym(library, #name))

/* pfm_perf_encode_arg_t, whose header clashes with linux/perf_event.h. */
struct encode_argument {
	struct perf_event_attr *attr;
	char **full_name;
	size_t size;
	int index, cpu, flags, padding;
};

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
		error_format(err, "give libpfm4's exact EVENT:UMASK, or the event's code as rNNNN",
			     "unknown event '%s' (libpfm4: %s)", name,
			     FUNCTION(library, pfm_strerror)(code));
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
