/* The output of sadf -d. */
#include "../reader.h"

void fuzz(struct span input)
{
	fuzz_kind(&sadf_csv_input, input);
}
