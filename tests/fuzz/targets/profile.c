/* The names of the profile's rows. */
#include "lib/model/profile.h"

#include "../harness.h"

void fuzz(struct span input)
{
	char name[NAME_MAX_BYTES + 1], again[NAME_MAX_BYTES + 1];
	struct profile_name parts, parts_again;

	span_copy(input, name, sizeof(name));
	if (!profile_name_parse(name, &parts))
		return;
	require(binary_kind_of(parts.binary) <= BINARY_UNKNOWN);
	profile_name_format(&parts, again);
	require(profile_name_parse(again, &parts_again) && parts_again.pid == parts.pid &&
		span_equals(parts_again.job, parts.job) &&
		span_equals(parts_again.process, parts.process) &&
		span_equals(parts_again.binary, parts.binary));
}
