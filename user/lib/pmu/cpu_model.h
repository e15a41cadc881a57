/* The CPU models that the event tables know. */
#pragma once

#include "lib/base/span.h"

struct cpu_model {
	const char *name; /* in the data files and for --cpu */
	const char *vendor; /* intel, amd or arm: the name of its event table */
	const char *likwid_name; /* LIKWID's folder of groups for it */
	const char *ids; /* an extended shell pattern; see cpu_model_of_id() */
	const char *type_name;
};

/* By vendor, then by age. The last, "unknown", fits every CPU; a zero row follows it. */
extern const struct cpu_model cpu_models[];

/* `id` is VENDOR-FAMILY-MODEL-STEPPING on x86 and arm-IMPLEMENTER-PART on Arm, in hex. */
const struct cpu_model *cpu_model_of_id(const char *id);
const struct cpu_model *cpu_model_detect(void);

/* By our name or LIKWID's, in any case. NULL if there is none. */
const struct cpu_model *cpu_model_find(struct span name);

/* True if `list` covers the model. Its items are vendors, models and ranges: amd,haswell..skylake
 */
bool cpu_model_in(const struct cpu_model *model, struct span list);

/* The log's "CPU type", such as "Intel Core Haswell processor". */
void cpu_type_name(char *out, size_t size);
