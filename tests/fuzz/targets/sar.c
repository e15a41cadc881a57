/* sar's text. */
#include "../reader.h"

void fuzz(struct span input)
{
	fuzz_kind(&sar_text_input, input);
}
