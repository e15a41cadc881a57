/* The Lustre client's counters, from the text of llite/INSTANCE/stats. */
#pragma once

#include "sampler/sources/fs/totals.h"

/* A damaged line costs the counts that it is part of. */
void lustre_parse_totals(struct span text, struct fs_totals *totals);

/* The file system's name in an instance, FSNAME-ADDRESS. Empty if that is no instance. */
struct span lustre_name_of_instance(struct span instance);

/* The same in a client's mount source, NIDS:/FSNAME[/FOLDER]. Empty for a server's mount. */
struct span lustre_name_of_source(struct span source);
