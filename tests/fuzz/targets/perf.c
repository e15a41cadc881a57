/* The output of perf stat, in all its forms. */
#include "../reader.h"

void fuzz(struct span input)
{
	fuzz_kind(&perf_stat_input, input);
}
