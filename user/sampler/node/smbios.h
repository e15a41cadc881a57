/* Memory modules, from the firmware's SMBIOS table (DMTF DSP0134). */
#pragma once

#include "sampler/node/item.h"

/*
 * Adds "modules", with equal ones counted together, and "empty_slots". Reading ends at the first
 * damaged structure. Serial numbers and asset tags are never read.
 */
void smbios_describe_modules(struct span table, struct item *memory);
