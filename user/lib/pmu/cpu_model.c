#include "lib/pmu/cpu_model.h"

#include <fnmatch.h>
#include <sched.h>
#include <stdio.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "lib/base/file.h"

#define ID_MAX 48
#define INTEL(name, likwid_name, ids, type)                                                   \
	{                                                                                     \
		name, "intel", likwid_name, "GenuineIntel-6-" ids, "Intel " type " processor" \
	}
#define AMD(name, likwid_name, ids, type)                                                       \
	{                                                                                       \
		name, "amd", likwid_name, "AuthenticAMD-" ids "-*", "AMD " type " architecture" \
	}

const struct cpu_model cpu_models[] = {
	INTEL("sandybridge", "sandybridge", "2a-*", "Core SandyBridge"),
	INTEL("sandybridge-ep", "sandybridgeEP", "2d-*", "Xeon SandyBridge EN/EP"),
	INTEL("ivybridge", "ivybridge", "3a-*", "Core IvyBridge"),
	INTEL("ivybridge-ep", "ivybridgeEP", "3e-*", "Xeon IvyBridge EN/EP/EX"),
	INTEL("haswell", "haswell", "@(3c|45|46)-*", "Core Haswell"),
	INTEL("haswell-ep", "haswellEP", "3f-*", "Xeon Haswell EN/EP/EX"),
	INTEL("broadwell", "broadwell", "@(3d|47)-*", "Core Broadwell"),
	INTEL("broadwell-d", "broadwellD", "56-*", "Xeon D Broadwell"),
	INTEL("broadwell-ep", "broadwellEP", "4f-*", "Xeon Broadwell EN/EP/EX"),
	INTEL("skylake", "skylake", "@(4e|5e|8e|9e|a5|a6)-*", "Skylake"),
	INTEL("skylake-sp", "skylakeX", "55-[0-4]", "Skylake SP"),
	INTEL("cascadelake", "CLX", "55-*", "Cascadelake SP"),
	INTEL("icelake", "ICL", "7[de]-*", "Icelake"),
	INTEL("icelake-sp", "ICX", "6[ac]-*", "Icelake SP"),
	INTEL("sapphirerapids", "SPR", "8f-*", "SapphireRapids"),
	INTEL("emeraldrapids", "EMR", "cf-*", "EmeraldRapids"),
	INTEL("graniterapids", "GNR", "a[de]-*", "GraniteRapids"),
	AMD("zen1", "zen", "17-[0125]?", "K17 (Zen)"),
	AMD("zen2", "zen2", "17-??", "K17 (Zen2)"),
	AMD("zen3", "zen3", "19-[02345]?", "K19 (Zen3)"),
	AMD("zen4", "zen4", "19-??", "K19 (Zen4)"),
	AMD("zen5", "zen5", "1a-[012467]?", "K1A (Zen5)"),
	{ "neoverse-n1", "arm", "arm8_n1", "arm-41-d0c", "ARM Neoverse N1" },
	{ "neoverse-v1", "arm", "graviton3", "arm-41-d40", "ARM Neoverse V1" },
	{ "neoverse-v2", "arm", "nvidia_grace", "arm-41-d4f", "ARM Neoverse V2" },
	{ "a64fx", "arm", "arm64fx", "arm-46-001", "Fujitsu A64FX" },
	{ "unknown", "unknown", "unknown", "*", NULL },
	{ 0 },
};

#ifdef __x86_64__
static void read_id(char id[ID_MAX])
{
	unsigned vendor[3], signature, unused, family;

	__cpuid(0, unused, vendor[0], vendor[2], vendor[1]);
	__cpuid(1, signature, unused, unused, unused);
	family = signature >> 8 & 0xf;
	if (family == 0xf)
		family += signature >> 20 & 0xff;
	snprintf(id, ID_MAX, "%.12s-%x-%02x-%x", (const char *)vendor, family,
		 (signature >> 12 & 0xf0) | (signature >> 4 & 0xf), signature & 0xf);
}
#else
static void read_id(char id[ID_MAX])
{
	uint64_t midr = 0;

	file_read_u64(&midr, "/sys/devices/system/cpu/cpu%d/regs/identification/midr_el1",
		      sched_getcpu());
	snprintf(id, ID_MAX, "arm-%02x-%03x", (unsigned)(midr >> 24 & 0xff),
		 (unsigned)(midr >> 4 & 0xfff));
}
#endif

const struct cpu_model *cpu_model_of_id(const char *id)
{
	const struct cpu_model *model = cpu_models;

	while (model->type_name && fnmatch(model->ids, id, FNM_EXTMATCH) != 0)
		model++;
	return model;
}

const struct cpu_model *cpu_model_detect(void)
{
	char id[ID_MAX];

	read_id(id);
	return cpu_model_of_id(id);
}

const struct cpu_model *cpu_model_find(struct span name)
{
	for (const struct cpu_model *model = cpu_models; model->name; model++)
		if (span_is_any_case(name, model->name) ||
		    span_is_any_case(name, model->likwid_name))
			return model;
	return NULL;
}

bool cpu_model_in(const struct cpu_model *model, struct span list)
{
	while (list.length) {
		struct span item = span_take_until(&list, ',');
		struct span start = span_take_until(&item, '.');
		const struct cpu_model *first = cpu_model_find(start);
		const struct cpu_model *last = item.length ? cpu_model_find(span_after(item, 1)) :
							     first;

		if (span_is(start, model->vendor) ||
		    (first && last && first <= model && model <= last))
			return true;
	}
	return false;
}

void cpu_type_name(char *out, size_t size)
{
	const struct cpu_model *model;
	char id[ID_MAX];

	read_id(id);
	model = cpu_model_of_id(id);
	if (model->type_name)
		snprintf(out, size, "%s", model->type_name);
	else
		snprintf(out, size, "Unknown processor (%s)", id);
}
