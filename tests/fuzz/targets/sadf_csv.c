/* The output of sadf, plain or with -d or -dh. */
#include "../reader.h"

void fuzz(struct span input)
{
	fuzz_kind(&sadf_csv_input, input);
}
