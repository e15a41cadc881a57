/* The system description as text. */
#pragma once

#include "sampler/node/item.h"

void format_info_text(const struct item *node, struct buffer *out);
void format_info_spec(const struct item *node, struct buffer *out);

/* The members of an object as the text format shows them, indented by `margin`. */
void format_members(const struct item *object, size_t margin, struct buffer *out);
