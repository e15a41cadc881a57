#include "trace/uprobes/runtime.h"

#include <fnmatch.h>

#include "trace/uprobes/probes.h"
#include "trace/uprobes/status.h"

static const char *const plain_libraries[] = {
	"libc.so.*",	 "libm.so.*",	     "libmvec.so.*",	 "libpthread.so.*",
	"librt.so.*",	 "libdl.so.*",	     "ld-linux-*",	 "libgomp.so.*",
	"libgcc_s.so.*", "libgfortran.so.*", "libquadmath.so.*", NULL,
};

/* These unwind or switch stacks, read return addresses, or bring in code that may. */
static const char *const stack_functions[] = {
	"_Unwind_*",  "*_personality*", "*longjmp*",	  "*context",  "sigaltstack",
	"backtrace*", "pthread_exit",	"pthread_cancel", "thrd_exit", "dl*open",
	"dl*sym",     "*mcount",	"__fentry__",	  NULL,
};

static bool is_among(const char *name, const char *const *patterns)
{
	while (*patterns && fnmatch(*patterns, name, 0) != 0)
		patterns++;
	return *patterns;
}

static bool has_symbol_among(const struct binary *binary, const char *const *patterns,
			     bool imports_only)
{
	for (size_t i = 0; i < binary->symbol_count; i++)
		if ((!imports_only || binary->symbols[i].kind == SYMBOL_IMPORT) &&
		    is_among(binary->symbols[i].name, patterns))
			return true;
	return false;
}

bool runtime_is_go(const struct binary *binary)
{
	return binary_has_section(binary, ".go.buildinfo") ||
	       binary_has_section(binary, ".gopclntab") ||
	       binary_has_section(binary, ".note.go.buildid");
}

bool runtime_is_plain(const struct binary *binary, const char *const *more_libraries)
{
	const char *library;

	if (!binary_has_section(binary, ".interp") || binary_dynamic_string(binary, DT_SONAME, 0) ||
	    binary_has_section(binary, ".gcc_except_table"))
		return false;
	for (size_t i = 0; (library = binary_dynamic_string(binary, DT_NEEDED, i)); i++)
		if (!is_among(library, plain_libraries) &&
		    !(more_libraries && is_among(library, more_libraries)))
			return false;
	return !has_symbol_among(binary, stack_functions, true);
}

/*
 * From Linux 6.11 a return probe makes a system call. Until 6.14 and its backports, a seccomp
 * filter could refuse it, which crashes the process. Kernels without links are older than that.
 */
bool runtime_bears_return_probes(pid_t pid)
{
	return !status_field(pid, "Seccomp") || !probes_use_links();
}

bool runtime_checks_leaks(const struct binary *binary)
{
	return has_symbol_among(binary, (const char *const[]){ "__[al]san_init", NULL }, false);
}
