#include "sampler/node/kernel_files.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"

/* sysfs gives no more than a page. */
#define LINE_MAX_BYTES 4096

static int compare_paths(const void *left, const void *right)
{
	return strverscmp(*(char *const *)left, *(char *const *)right);
}

glob_t paths_matching(const char *folder, const char *pattern)
{
	AUTO_FREE char *whole = xasprintf("%s/%s", folder, pattern);
	glob_t paths = { 0 };

	if (glob(whole, GLOB_NOSORT, NULL, &paths) == 0)
		qsort((void *)paths.gl_pathv, paths.gl_pathc, sizeof(char *), compare_paths);
	return paths;
}

void add_file_text(struct item *object, const char *key, const char *folder, const char *name)
{
	char line[LINE_MAX_BYTES];

	file_read_line(line, sizeof(line), "%s/%s", folder, name);
	item_add_text(object, key, line);
}

void add_file_number(struct item *object, const char *key, const char *folder, const char *name)
{
	uint64_t number;

	if (file_read_u64(&number, "%s/%s", folder, name) == 0)
		item_add_number(object, key, number);
}

void add_cpu_list(struct item *object, const char *key, const struct cpuset *cpus)
{
	AUTO_BUFFER struct buffer list = { 0 };

	cpuset_format(cpus, &list);
	item_add_span(object, key, buffer_span(&list));
}

struct span field_value(struct span text, const char *name, char separator)
{
	struct span line;

	while (span_take_line(&text, &line))
		if (span_is(span_trim(span_take_until(&line, separator)), name))
			return span_trim(line);
	return span_of("");
}

void add_kib_field(struct item *object, const char *key, struct span text, const char *name)
{
	struct span value = field_value(text, name, ':');
	uint64_t kib;

	if (span_take_u64(&value, &kib))
		item_add_number(object, key, kib * 1024);
}
