/* From files of /proc and /sys into the description. A file that cannot be read adds nothing. */
#pragma once

#include <glob.h>

#include "lib/base/cpuset.h"
#include "sampler/node/item.h"

#define CPU_FOLDER "/sys/devices/system/cpu"

#define AUTO_GLOB __attribute__((cleanup(globfree)))

/* What matches `pattern` in `folder`, with node2 before node10. */
glob_t paths_matching(const char *folder, const char *pattern);

/* The first line of a file, or the number in it. */
void add_file_text(struct item *object, const char *key, const char *folder, const char *name);
void add_file_number(struct item *object, const char *key, const char *folder, const char *name);

void add_cpu_list(struct item *object, const char *key, const struct cpuset *cpus);

/* The value in the first line that has `name` before the separator. Empty if there is none. */
struct span field_value(struct span text, const char *name, char separator);

/* The same for a line such as "MemTotal: 16 kB". */
void add_kib_field(struct item *object, const char *key, struct span text, const char *name);
