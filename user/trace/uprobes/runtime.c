#include "trace/uprobes/runtime.h"

#include <fnmatch.h>

bool runtime_is_go(const struct binary *binary)
{
	return binary_has_section(binary, ".go.buildinfo") ||
	       binary_has_section(binary, ".gopclntab") ||
	       binary_has_section(binary, ".note.go.buildid");
}

bool runtime_checks_leaks(const struct binary *binary)
{
	for (size_t i = 0; i < binary->symbol_count; i++)
		if (fnmatch("__[al]san_init", binary->symbols[i].name, 0) == 0)
			return true;
	return false;
}
