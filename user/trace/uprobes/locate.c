#include "trace/uprobes/locate.h"

#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/directory.h"
#include "lib/base/file.h"
#include "trace/uprobes/binary.h"

#define LIST_LIMIT_BYTES (64 << 20)

char *locate_program(const char *name)
{
	const char *folders = getenv("PATH");
	struct stat status;

	if (strchr(name, '/'))
		return xstrdup(name);
	for (struct span rest = span_of(folders ? folders : "/bin:/usr/bin"); rest.length;) {
		struct span folder = span_take_until(&rest, ':');
		char *path =
			xasprintf("%.*s%s/%s", SPAN_ARG(folder), folder.length ? "" : ".", name);

		if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
			return path;
		free(path);
	}
	return NULL;
}

/* True for NAME, NAME.so, NAME.so.1.2 and, as old C libraries have it, NAME-2.31.so. */
static bool is_version_of(const char *file, const char *name)
{
	const char *rest;

	if (!span_starts(span_of(file), name))
		return false;
	rest = file + strlen(name);
	if (rest[0] == '-' && strspn(rest + 1, "0123456789.") > 1)
		rest += strspn(rest + 1, "0123456789.");
	if (span_starts(span_of(rest), ".so"))
		rest += strlen(".so");
	else if (!strstr(name, ".so"))
		return !rest[0];
	return !rest[0] || (rest[0] == '.' && !rest[strspn(rest, "0123456789.")]);
}

static bool answers_to(const char *file, const char *name)
{
	return is_version_of(file, name) ||
	       (span_starts(span_of(file), "lib") && is_version_of(file + strlen("lib"), name));
}

/* Linker scripts and other machines' libraries have such names too. */
static char *keep_if_loadable(char *path)
{
	struct binary binary;
	struct error ignored;

	if (binary_open(&binary, path, &ignored) < 0) {
		free(path);
		return NULL;
	}
	binary_close(&binary);
	return path;
}

static char *search_mappings(const char *name, pid_t pid)
{
	AUTO_BUFFER struct buffer maps = { 0 };
	struct span rest, line;
	char *found = NULL;

	if (file_readf(&maps, LIST_LIMIT_BYTES, "/proc/%d/maps", pid) < 0)
		return NULL;
	for (rest = buffer_span(&maps); !found && span_take_line(&rest, &line);) {
		AUTO_FREE char *text = span_dup(line);
		char *file = strrchr(text, '/'), *deleted = strstr(text, " (deleted)");

		if (deleted)
			*deleted = '\0';
		if (!file || !answers_to(file + 1, name))
			continue;
		/* The process may be in a container, and the file may have been replaced. */
		found = keep_if_loadable(
			deleted ? xasprintf("/proc/%d/map_files/%lx-%lx", pid,
					    strtoul(text, NULL, 16),
					    strtoul(strchr(text, '-') + 1, NULL, 16)) :
				  xasprintf("/proc/%d/root%s", pid, strchr(text, '/')));
	}
	return found;
}

/* Of several versions it takes the newest. */
static char *search_folder(const char *name, const char *folder)
{
	AUTO_DIRECTORY struct directory files = directory_list(NULL, "%s", folder);
	char *found = NULL;

	for (int i = files.count - 1; i >= 0 && !found; i--) {
		const char *file = files.entries[i]->d_name;

		if (strstr(file, ".so") && answers_to(file, name))
			found = keep_if_loadable(xasprintf("%s/%s", folder, file));
	}
	return found;
}

static void add_folders(struct buffer *folders, const char *list, const char *origin)
{
	for (struct span rest = span_of(list ? list : ""); rest.length;) {
		struct span folder = span_take_until(&rest, ':');

		if (span_starts(folder, "$ORIGIN") || span_starts(folder, "${ORIGIN}")) {
			buffer_add(folders, origin);
			span_take_until(&folder, '/');
			buffer_add_char(folders, '/');
		}
		buffer_printf(folders, "%.*s\n", SPAN_ARG(folder));
	}
}

static void add_system_folders(struct buffer *folders)
{
	AUTO_BUFFER struct buffer text = { 0 };
	glob_t files = { 0 };

	glob("/etc/ld.so.conf.d/*.conf", 0, NULL, &files);
	glob("/etc/ld.so.conf", GLOB_APPEND, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		struct span rest, line;

		if (file_read(files.gl_pathv[i], LIST_LIMIT_BYTES, &text) < 0)
			continue;
		for (rest = buffer_span(&text); span_take_line(&rest, &line);)
			if (span_starts(line = span_trim(line), "/"))
				buffer_printf(folders, "%.*s\n", SPAN_ARG(line));
	}
	globfree(&files);
#ifdef __aarch64__
	add_folders(folders, "/lib/aarch64-linux-gnu:/usr/lib/aarch64-linux-gnu", "");
#else
	add_folders(folders, "/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu", "");
#endif
	add_folders(folders, "/lib64:/usr/lib64:/lib:/usr/lib", "");
}

char *locate_library(const char *name, pid_t pid, const char *program)
{
	AUTO_FREE char *real_program = program ? realpath(program, NULL) : NULL;
	AUTO_BUFFER struct buffer folders = { 0 };
	char *found = pid ? search_mappings(name, pid) : NULL;
	const char *origin = ".", *rpath = NULL, *runpath = NULL, *needed;
	struct binary binary = { 0 };
	struct span rest, line;
	struct error ignored;

	if (real_program && binary_open(&binary, real_program, &ignored) == 0) {
		origin = dirname(real_program);
		runpath = binary_dynamic_string(&binary, DT_RUNPATH, 0);
		rpath = runpath ? NULL : binary_dynamic_string(&binary, DT_RPATH, 0);
		/* The program may need another version than the newest. */
		for (size_t i = 0; (needed = binary_dynamic_string(&binary, DT_NEEDED, i)); i++)
			if (answers_to(needed, name))
				name = needed;
	}
	add_folders(&folders, rpath, origin);
	add_folders(&folders, getenv("LD_LIBRARY_PATH"), origin);
	add_folders(&folders, runpath, origin);
	add_system_folders(&folders);
	for (rest = buffer_span(&folders); !found && span_take_line(&rest, &line);) {
		AUTO_FREE char *folder = span_dup(line);

		found = search_folder(name, folder);
	}
	binary_close(&binary);
	return found;
}
