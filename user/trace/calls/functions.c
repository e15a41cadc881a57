#include "trace/calls/functions.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "calls_slots.h"
#include "lib/base/alloc.h"
#include "lib/base/nearest.h"
#include "lib/base/safe_open.h"
#include "trace/calls/demangle.h"
#include "trace/calls/probe_plan.h"
#include "trace/uprobes/locate.h"

static char *locate(const struct functions *functions, const char *name)
{
	AUTO_FREE char *program = functions->program ? realpath(functions->program, NULL) : NULL;
	struct stat status;
	char *library;

	if (strchr(name, '/'))
		return xstrdup(name);
	if (program && (strcmp(basename(program), name) == 0 ||
			strcmp(basename(functions->program), name) == 0))
		return xstrdup(functions->program);
	library = locate_library(name, functions->pid, functions->program);
	if (library)
		return library;
	if (stat(name, &status) == 0 && S_ISREG(status.st_mode))
		return xstrdup(name);
	return locate_program(name);
}

/* A cold part is jumped to from the middle of its function, never called. */
static bool is_callable(const struct symbol *symbol)
{
	return (symbol->kind == SYMBOL_FUNCTION || symbol->kind == SYMBOL_RESOLVER) &&
	       symbol->offset && !strstr(symbol->name, ".cold");
}

static struct plain_names *demangle_all(const struct binary *binary)
{
	struct plain_names *names = xcalloc(binary->symbol_count + 1, sizeof(*names));

	for (size_t i = 0; i < binary->symbol_count; i++)
		if (is_callable(&binary->symbols[i]))
			names[i] = (struct plain_names){ demangle(binary->symbols[i].name, true),
							 demangle(binary->symbols[i].name, false) };
	return names;
}

static bool is_go(const struct binary *binary)
{
	return binary_has_section(binary, ".go.buildinfo") ||
	       binary_has_section(binary, ".gopclntab") ||
	       binary_has_section(binary, ".note.go.buildid");
}

/* Gives the file's number, or -1. */
static int open_file(struct functions *functions, const char *name, struct error *err)
{
	AUTO_FREE char *path = NULL;
	struct binary binary;
	struct stat status;

	for (size_t i = 0; i < functions->file_count; i++)
		if (strcmp(functions->files[i].given_name, name) == 0)
			return (int)i;
	path = locate(functions, name);
	if (!path)
		return error_set(err, "give its path", "found no program or library named %s",
				 name);
	if (binary_open(&binary, path, err) < 0)
		return -1;
	if (is_go(&binary)) {
		binary_close(&binary);
		return error_set(err, "use Go's own profiler, pprof",
				 "%s is a Go program, whose moving stacks do not bear probes",
				 path);
	}
	for (size_t i = 0; i < functions->file_count; i++)
		if (fstat(binary.fd, &status) == 0 &&
		    fd_is_file(functions->files[i].binary.fd, &status)) {
			binary_close(&binary);
			return (int)i;
		}
	functions->files = xreallocarray(functions->files, functions->file_count + 1,
					 sizeof(*functions->files));
	functions->files[functions->file_count] = (struct traced_file){
		.given_name = xstrdup(name),
		.binary = binary,
		.names = demangle_all(&binary),
	};
	return (int)functions->file_count++;
}

/* Names such as operator[] and f(char*) can be typed as they are. */
static bool text_matches(const char *pattern, const char *text)
{
	return strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0;
}

static bool symbol_matches(const char *pattern, const struct symbol *symbol,
			   struct plain_names names)
{
	return text_matches(pattern, names.full) || text_matches(pattern, names.bare) ||
	       (pattern[0] == '_' && text_matches(pattern, symbol->name));
}

static int no_such_function(const struct binary *binary, const char *pattern, struct error *err)
{
	struct nearest nearest = { .wanted = pattern };

	for (size_t i = 0; i < binary->symbol_count; i++) {
		const struct symbol *symbol = &binary->symbols[i];
		AUTO_FREE char *name = demangle(symbol->name, strchr(pattern, '('));

		if (symbol->kind == SYMBOL_IMPORT && strcmp(name, pattern) == 0)
			return error_set(err, "name the library that defines it, as in libc:read",
					 "%s only calls %s", binary->path, pattern);
		if (is_callable(symbol))
			nearest_offer(&nearest, span_of(name));
	}
	error_format(err,
		     binary_has_section(binary, ".symtab") ?
			     "a function that was inlined has no symbol" :
			     "the file is stripped, so only exported functions have names",
		     "%s has no function %s", binary->path, pattern);
	nearest_suggest(&nearest, err);
	return -1;
}

static struct function *find_function(struct functions *functions, size_t file, uint64_t address)
{
	for (size_t i = 0; i < functions->count; i++)
		if (functions->items[i].file == file && functions->items[i].address == address)
			return &functions->items[i];
	return NULL;
}

/* Of a function's names, "free" is better known than "__libc_free" and "cfree". */
static bool is_plainer(const char *name, const char *other)
{
	size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");

	return underscores == other_underscores ? strlen(name) < strlen(other) :
						  underscores < other_underscores;
}

/* NULL, or why it cannot be counted. */
static const char *add_function(struct functions *functions, size_t file,
				const struct symbol *symbol)
{
	struct function function = { .file = file, .address = symbol->address };
	struct function *alias = find_function(functions, file, symbol->address);
	const char *obstacle;

	if (symbol->kind == SYMBOL_RESOLVER)
		return "it only picks, as the file is loaded, a variant that suits the CPU";
	if (alias) {
		if (is_plainer(symbol->name, alias->name)) {
			free(alias->name);
			alias->name = demangle(symbol->name, true);
		}
		return NULL;
	}
	obstacle = probe_plan_choose(&functions->files[file], &function, functions->count,
				     functions->needs_results);
	if (obstacle)
		return obstacle;
	function.name = demangle(symbol->name, true);
	*ARRAY_APPEND(functions->items, functions->count, functions->capacity) = function;
	return NULL;
}

/* The compiler names its special copies of a function NAME.constprop.0, NAME.isra.0 and so on. */
static void mention_copy(const char *pattern, const struct symbol *symbol)
{
	if (span_starts(span_of(symbol->name), pattern) && symbol->name[strlen(pattern)] == '.' &&
	    !strstr(symbol->name, ".localalias"))
		notice("some calls of %s may go to its copy %s; '%s*' names both", pattern,
		       symbol->name, pattern);
}

int functions_add(struct functions *functions, const char *binary_name, const char *pattern,
		  struct error *err)
{
	int file = open_file(functions, binary_name, err);
	size_t match_count = 0, refused_count = 0;
	const struct binary *binary;

	if (file < 0)
		return -1;
	binary = &functions->files[file].binary;
	for (size_t i = 0; i < binary->symbol_count; i++) {
		const struct symbol *symbol = &binary->symbols[i];
		struct plain_names names = functions->files[file].names[i];
		const char *obstacle;

		if (!names.full)
			continue;
		if (!symbol_matches(pattern, symbol, names)) {
			mention_copy(pattern, symbol);
			continue;
		}
		match_count++;
		obstacle = add_function(functions, (size_t)file, symbol);
		if (obstacle) {
			notice("cannot count %s: %s", names.full, obstacle);
			refused_count++;
		}
		if (functions->count > CALLS_FUNCTIONS_MAX)
			return error_set(err, "use a narrower pattern",
					 "with %s there are more than %d functions", pattern,
					 CALLS_FUNCTIONS_MAX);
	}
	if (!match_count)
		return no_such_function(binary, pattern, err);
	if (refused_count == match_count)
		return error_set(err, "name a function that calls it",
				 "nothing that matches %s can be counted", pattern);
	return 0;
}

static void close_file(struct traced_file *file)
{
	for (size_t i = 0; i < file->binary.symbol_count; i++) {
		free(file->names[i].full);
		free(file->names[i].bare);
	}
	binary_close(&file->binary);
	free(file->given_name);
	free(file->names);
	free(file->points.items);
	index_free(&file->ending_unseen, NULL);
}

void functions_free(struct functions *functions)
{
	for (size_t i = 0; i < functions->count; i++)
		free(functions->items[i].name);
	for (size_t i = 0; i < functions->file_count; i++)
		close_file(&functions->files[i]);
	free(functions->items);
	free(functions->files);
}
