/* Which block devices can be added up without counting a byte twice. */
#pragma once

#include "lib/model/block.h"

/*
 * Drops those that pass their I/O on to others, or hold it in memory, unless there are no others.
 * Gives the number left.
 */
size_t disks_drop_stacked(const struct block **disks, size_t count);
