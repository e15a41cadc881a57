/* What a block device lies on, from sysfs. `number` is MAJOR:MINOR. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

/* Adds the whole disks below it, as in layers.h. `root` goes before /sys. */
void disk_add_lower(const char *root, struct span number, struct buffer *lower);

/* True if it passes its requests on to other devices or to memory, by sysfs or by its name. */
bool disk_is_stacked(struct span number);
