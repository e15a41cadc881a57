#include "report/import/perf_name.h"

/* The modes, and those that change only how an event is scheduled or sampled. */
#define PLAIN_MODIFIERS "ukhDpPSWeb"

struct perf_name perf_name_parse(struct span name)
{
	size_t end = name.length;
	bool user = false, kernel = false, hypervisor = false;

	while (end && name.data[end - 1] && strchr(PLAIN_MODIFIERS, name.data[end - 1])) {
		end--;
		user |= name.data[end] == 'u';
		kernel |= name.data[end] == 'k';
		hypervisor |= name.data[end] == 'h';
	}
	if (!end || (name.data[end - 1] != ':' && name.data[end - 1] != '/') ||
	    (!user && (kernel || hypervisor)))
		return (struct perf_name){ name, false };
	return (struct perf_name){ { name.data, end - (name.data[end - 1] == ':') },
				   user && !kernel };
}
