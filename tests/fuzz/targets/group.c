/* Users' group files. */
#include "../groups.h"
#include "lib/pmu/group_file.h"

void fuzz(struct span input)
{
	AUTO_MEMORY_FILE struct memory_file file = memory_file_of(input);
	AUTO_DEFINITION struct definition def = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };
	struct error err;

	if (group_file_read(file.path, &text, &err) == 0 &&
	    definition_parse_file(buffer_span(&text), &def, &err) == 0)
		build_and_check("MINE", &def);
}
