/* The statistics of a Lustre client. */
#include "sampler/sources/fs/lustre.h"

#include "../harness.h"

void fuzz(struct span input)
{
	AUTO_BUFFER struct buffer longer = { 0 };
	struct fs_totals plain, again;

	buffer_add(&longer, "unknown 1 samples [bytes] 1 1 1\n");
	buffer_add_span(&longer, input);
	lustre_parse_totals(input, &plain);
	lustre_parse_totals(buffer_span(&longer), &again);
	for (int i = 0; i < FS_COUNTS; i++)
		require(plain.counts[i].state == again.counts[i].state &&
			plain.counts[i].count == again.counts[i].count);
	require(lustre_name_of_instance(input).length <= input.length);
	require(lustre_name_of_source(input).length <= input.length);
}
