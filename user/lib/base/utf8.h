/* Characters in text that may hold any bytes. */
#pragma once

#include "lib/base/span.h"

#define UTF8_MAX_BYTES 4

/* The length of the well-formed multi-byte character that starts `text`, or 0. */
size_t utf8_length(struct span text);

/* Copies with '?' for each control character, and gives the length. `out` may be text.data. */
size_t utf8_copy_printable(struct span text, char *out);
