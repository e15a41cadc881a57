#include "lib/pmu/pmu.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/directory.h"
#include "lib/base/file.h"
#include "lib/base/nearest.h"

#define LINE_MAX_BYTES 256
#define NANOJOULES_PER_JOULE 1e9
/* They stop at 48 bits, after some days of full bandwidth, and Linux long did not clear them. */
#define AMD_CHANNEL_COUNT_LIMIT (1ULL << 47)
/* Energy reaches 63 bits in two months, and BPF would take that for an error. */
#define COUNT_LIMIT (1ULL << 62)

static bool has_file(const struct pmu *pmu, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", pmu->path, name);

	return access(path, F_OK) == 0;
}

/* Leaves out ".", ".." and the companions of an event, such as NAME.scale. */
static int has_no_dot(const struct dirent *entry)
{
	return !strchr(entry->d_name, '.');
}

void pmu_list_read(const char *root, struct pmu_list *list)
{
	AUTO_DIRECTORY struct directory pmus = directory_list(NULL, "%s", root);

	*list = (struct pmu_list){ .items = xcalloc((size_t)pmus.count, sizeof(struct pmu)) };
	for (int i = 0; i < pmus.count; i++) {
		struct pmu *pmu = &list->items[list->count];
		uint64_t type;

		if (!span_copy(span_of(pmus.entries[i]->d_name), pmu->name, sizeof(pmu->name)) ||
		    file_read_u64(&type, "%s/%s/type", root, pmu->name) < 0)
			continue;
		pmu->path = xasprintf("%s/%s", root, pmu->name);
		pmu->type = (uint32_t)type;
		pmu->is_core = strcmp(pmu->name, "cpu") == 0 || has_file(pmu, "cpus");
		pmu->is_shared = !pmu->is_core && has_file(pmu, "cpumask");
		list->core_count += pmu->is_core;
		list->count++;
	}
}

void pmu_list_free(struct pmu_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i].path);
	free(list->items);
	*list = (struct pmu_list){ 0 };
}

bool pmu_is_called(const struct pmu *pmu, struct span name)
{
	struct span own = span_of(pmu->name);
	uint64_t box;

	if (span_starts(own, "uncore_") && !span_starts(name, "uncore_"))
		own = span_after(own, strlen("uncore_"));
	if (own.length < name.length || memcmp(own.data, name.data, name.length) != 0)
		return false;
	own = span_after(own, name.length);
	return !own.length || (own.data[0] == '_' && span_to_u64(span_after(own, 1), &box));
}

void pmu_set_cpus(const struct pmu *pmu, struct event *event)
{
	const char *file = pmu->is_core ? "cpus" : "cpumask";

	if (!has_file(pmu, file))
		return;
	event->cpus_path = xasprintf("%s/%s", pmu->path, file);
	event->cpus = xcalloc(1, sizeof(*event->cpus));
	cpuset_read(event->cpus_path, event->cpus);
}

static __u64 *config_word(struct perf_event_attr *attr, struct span name)
{
	if (span_is(name, "config"))
		return &attr->config;
	if (span_is(name, "config1"))
		return &attr->config1;
	return span_is(name, "config2") ? &attr->config2 : NULL;
}

/* `format` is as "config:0-7,32-35". False if the value does not fit. */
static bool place_bits(struct span format, uint64_t value, struct perf_event_attr *attr)
{
	__u64 *word = config_word(attr, span_take_until(&format, ':'));
	struct cpuset bits;

	if (!word || !cpuset_parse(format, &bits))
		return false;
	for (int bit = 0; bit < 64; bit++) {
		if (!cpuset_has(&bits, bit))
			continue;
		*word = (*word & ~(1ULL << bit)) | (value & 1) << bit;
		value >>= 1;
	}
	return value == 0;
}

static int unknown_term(const struct pmu *pmu, struct span name, bool has_value, struct error *err)
{
	AUTO_FREE char *wanted = span_dup(name);
	struct nearest nearest = { .wanted = wanted };
	AUTO_DIRECTORY struct directory terms =
		directory_list(has_no_dot, "%s/%s", pmu->path, has_value ? "format" : "events");

	for (int i = 0; i < terms.count; i++)
		nearest_offer(&nearest, span_of(terms.entries[i]->d_name));
	error_format(err, NULL, "the PMU %s has no %s '%s'", pmu->name,
		     has_value ? "term" : "event", wanted);
	nearest_suggest(&nearest, err);
	return -1;
}

static int apply_term(const struct pmu *pmu, struct span term, struct event *event,
		      struct error *err)
{
	struct span text = term, name = span_take_until(&text, '=');
	bool has_value = name.length < term.length;
	char format[LINE_MAX_BYTES];
	uint64_t value = 1;

	if (config_word(&event->attr, name))
		snprintf(format, sizeof(format), "%.*s:0-63", SPAN_ARG(name));
	else if (file_read_line(format, sizeof(format), "%s/format/%.*s", pmu->path,
				SPAN_ARG(name)) < 0)
		return unknown_term(pmu, name, has_value, err);
	if (has_value && !span_to_number(text, &value))
		return error_set(err, "write it in decimal or with 0x", "'%.*s' needs a number",
				 SPAN_ARG(term));
	if (!place_bits(span_of(format), value, &event->attr))
		return error_set(err, NULL, "'%.*s' does not fit the bits %s of the PMU %s",
				 SPAN_ARG(term), format, pmu->name);
	return 0;
}

/* Only energy is scaled: the kernel's other scales would turn exact counts into fractions. */
static double energy_scale(const struct pmu *pmu, const char *name)
{
	char line[LINE_MAX_BYTES];

	file_read_line(line, sizeof(line), "%s/events/%s.unit", pmu->path, name);
	if (strcmp(line, "Joules") != 0)
		return 0;
	file_read_line(line, sizeof(line), "%s/events/%s.scale", pmu->path, name);
	return strtod(line, NULL) * NANOJOULES_PER_JOULE;
}

int pmu_encode(const struct pmu *pmu, struct span terms, struct event *event, struct error *err)
{
	event->attr.type = pmu->type;
	event->count_limit = pmu_is_called(pmu, span_of("amd_umc")) ? AMD_CHANNEL_COUNT_LIMIT :
								      COUNT_LIMIT;
	if (!terms.length)
		return unknown_term(pmu, terms, false, err);
	while (terms.length) {
		struct span term = span_take_until(&terms, ',');
		AUTO_FREE char *name = span_dup(term);
		char line[LINE_MAX_BYTES];

		for (char *c = name; *c; c++)
			*c = (char)tolower((unsigned char)*c);
		term = span_of(name);
		if (!strchr(name, '.') &&
		    file_read_line(line, sizeof(line), "%s/events/%s", pmu->path, name) >= 0) {
			term = span_of(line);
			event->scale = energy_scale(pmu, name);
		}
		do {
			if (apply_term(pmu, span_take_until(&term, ','), event, err) < 0)
				return -1;
		} while (term.length);
	}
	return 0;
}

bool pmu_lists_config(const struct pmu *pmu, uint64_t config)
{
	AUTO_DIRECTORY struct directory events = directory_list(has_no_dot, "%s/events", pmu->path);
	bool found = false;

	for (int i = 0; i < events.count && !found; i++) {
		struct event event = { 0 };
		struct error ignored;

		found = pmu_encode(pmu, span_of(events.entries[i]->d_name), &event, &ignored) ==
				0 &&
			event.attr.config == config;
	}
	return found;
}
