#include "lib/pmu/group_file.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/pmu/definition.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

char *group_file_folder(const struct cpu_model *model)
{
	const char *caller = getenv("SUDO_USER");
	const struct passwd *account = caller ? getpwnam(caller) : NULL;
	const char *home = account ? account->pw_dir : getenv("HOME");

	return xasprintf("%s/.likwid/groups/%s", home ? home : "", model->likwid_name);
}

int group_file_read(const char *path, struct buffer *text, struct error *err)
{
	AUTO_BUFFER struct buffer raw = { 0 };
	struct span rest;

	if (file_read(path, GROUP_FILE_MAX_BYTES, &raw) < 0) {
		if (errno == EFBIG)
			return error_set(err, "check that it is a group file",
					 "it is larger than %d KiB", GROUP_FILE_MAX_BYTES / 1024);
		return error_set(err, "check the path", "cannot read it: %s", strerror(errno));
	}
	rest = buffer_span(&raw);
	if (memchr(rest.data, '\0', rest.length))
		return error_set(err, "save it as UTF-8 text", "it is UTF-16, or no text");
	if (span_starts(rest, UTF8_BOM))
		rest = span_after(rest, strlen(UTF8_BOM));
	while (rest.length) {
		size_t length =
			1 + (span_starts(rest, "\r\n") || span_starts(rest, NO_BREAK_SPACE));
		char c = rest.data[0];

		if (c == '\r')
			c = '\n';
		else if (c == '\t' || length > 1)
			c = ' ';
		buffer_add_char(text, c);
		rest = span_after(rest, length);
	}
	return 0;
}

char *group_file_name(const char *path)
{
	char *name = xstrdup(basename(path)), *ending = strrchr(name, '.');

	if (ending && ending > name)
		*ending = '\0';
	for (char *c = name; *c; c++)
		if ((unsigned char)*c <= ' ' || *c == 0x7f)
			*c = '_';
	return name;
}
