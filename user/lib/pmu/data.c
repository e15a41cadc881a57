#include "lib/pmu/data.h"

/* What tail(1) puts before each file's path. */
#define HEADING "==> "

__asm__(".pushsection .rodata.group_data, \"a\"\n"
	".globl group_data\n"
	".hidden group_data\n"
	"group_data: .incbin \"" BUILD_FOLDER "/group-data.txt\"\n"
	".byte 0\n"
	".popsection");

extern const char group_data[];

bool data_next(const char *folder, struct data_file *file)
{
	const char *at = file->text.data ? file->text.data : group_data;

	while ((at = strstr(at, HEADING))) {
		struct span rest = span_of(at += strlen(HEADING));
		const char *end;

		if (!span_is(span_take_until(&rest, '/'), folder))
			continue;
		file->name = span_take_until(&rest, '.');
		span_take_until(&rest, '\n');
		end = strstr(rest.data, HEADING);
		file->text =
			(struct span){ rest.data, end ? (size_t)(end - rest.data) : rest.length };
		return true;
	}
	return false;
}

bool data_find(const char *folder, struct span name, struct data_file *file)
{
	*file = (struct data_file){ 0 };
	while (data_next(folder, file))
		if (span_equals_any_case(file->name, name))
			return true;
	return false;
}
