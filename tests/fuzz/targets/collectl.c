/* The output of collectl -P. */
#include "../reader.h"

void fuzz(struct span input)
{
	fuzz_kind(&collectl_input, input);
}
