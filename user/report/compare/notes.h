/* What a reader of a comparison must know to trust it. */
#pragma once

#include "report/compare/match.h"

/* Adds a sentence a line. */
void compare_add_notes(const struct side sides[2], const struct matching *matching,
		       struct buffer *out);
