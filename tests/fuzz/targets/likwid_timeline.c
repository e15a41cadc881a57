/* The lines of likwid-perfctr -t. */
#include "../reader.h"

void fuzz(struct span input)
{
	fuzz_kind(&likwid_timeline_input, input);
}
