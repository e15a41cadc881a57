/* The output of sadf -j. */
#include "../reader.h"

void fuzz(struct span input)
{
	fuzz_kind(&sadf_json_input, input);
}
