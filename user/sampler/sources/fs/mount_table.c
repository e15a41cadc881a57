#include "sampler/sources/fs/mount_table.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/index.h"
#include "sampler/sources/fs/lustre.h"
#include "sampler/sources/fs/nfs.h"

static bool is_octal(char c)
{
	return c >= '0' && c <= '7';
}

/* The kernel writes blanks, line ends and backslashes as \ooo. */
static void unescape(struct span text, char *out, size_t size)
{
	size_t length = 0;

	while (text.length && length < size - 1) {
		const char *c = text.data;
		bool is_escape = text.length >= 4 && c[0] == '\\' && is_octal(c[1]) &&
				 is_octal(c[2]) && is_octal(c[3]);

		out[length++] =
			(char)(is_escape ? (c[1] & 7) << 6 | (c[2] & 7) << 3 | (c[3] & 7) : c[0]);
		text = span_after(text, is_escape ? 4 : 1);
	}
	out[length] = '\0';
}

/* ID PARENT DEVICE ROOT PATH OPTIONS [TAG]... - TYPE SOURCE OPTIONS */
static bool parse_mount(struct span line, struct mount *mount)
{
	struct span words[5], type;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = span_take_until(&line, ' ');
	while (line.length && !span_is(span_take_until(&line, ' '), "-"))
		;
	type = span_take_until(&line, ' ');
	mount->device = words[2];
	mount->escaped_path = words[4];
	mount->lustre_name = span_is(type, "lustre") ?
				     lustre_name_of_source(span_take_until(&line, ' ')) :
				     span_of("");
	return mount->escaped_path.length && (mount->lustre_name.length || nfs_is_type(type));
}

void mount_table_parse(struct mount_table *table, struct span text)
{
	struct index devices = { 0 };
	struct mount mount;
	struct span line;

	table->count = 0;
	while (span_take_line(&text, &line)) {
		size_t devices_before = devices.count;

		if (!parse_mount(line, &mount))
			continue;
		index_entry(&devices, mount.device);
		mount.is_repeat = devices.count == devices_before;
		unescape(mount.escaped_path, mount.path, sizeof(mount.path));
		*ARRAY_APPEND(table->mounts, table->count, table->capacity) = mount;
	}
	index_free(&devices, NULL);
}

void mount_table_free(struct mount_table *table)
{
	free(table->mounts);
	*table = (struct mount_table){ 0 };
}
