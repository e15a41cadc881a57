/* Writing JSON. */
#pragma once

#include "lib/base/buffer.h"

/*
 * Adds `text` in quotes, as valid JSON whatever its bytes: one that is not UTF-8 becomes U+FFFD.
 * '<' is escaped, so that the result is also safe inside an HTML script element.
 */
void json_add_string(struct buffer *out, struct span text);
