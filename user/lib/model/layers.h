/*
 * Which interface, disk or port lies on which, so that a node's sum counts each byte once.
 *
 * A block's `lower` names the blocks of its scope that count its bytes again, with blanks between
 * them. It has all below it, not only the next, as those between may not be measured.
 */
#pragma once

#include "lib/model/block.h"

/* Lies on devices that cannot be named, as a tunnel or a loop device does, or only on memory. */
#define LOWER_ANY "*"

/* True if the name alone tells that the device lies on others. */
bool layers_is_stacked_name(const char *scope, const char *name);

/*
 * Of blocks of one scope, keeps those that count towards their sum, in order, and gives their
 * number. One is dropped if a block that it lies on is among them. At least one stays.
 */
size_t layers_drop_stacked(const struct block **blocks, size_t count);
