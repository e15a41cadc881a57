/* A group as it is written: in LIKWID's file syntax, or as a list of events. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/schema.h"
#include "lib/pmu/cpu_model.h"

#define GROUP_FILE_MAX_BYTES (256 * 1024)
/* Leaves room for what is added to a name that occurs twice. */
#define WRITTEN_NAME_MAX (NAME_MAX_BYTES - 15)

/* Spans point into the parsed text. */
struct event_line {
	unsigned line;
	struct span counter; /* with its options; empty or "PMC" for the next free PMCn */
	struct span event;
	struct span role; /* built-in groups: its name in formulas. Lines may share one */
	bool optional;
};

struct metric_line {
	unsigned line;
	struct span name;
	struct span formula;
};

struct definition {
	struct span summary;
	struct span description;
	struct event_line *events;
	size_t event_count;
	struct metric_line *metrics;
	size_t metric_count;
	bool needs_smt_off;
	bool is_for_model; /* built-in groups: its CPUS line covers the model */
};

#define AUTO_DEFINITION __attribute__((cleanup(definition_free)))

/* `def` starts all zero. Errors start with the line's number. */
int definition_parse_file(struct span text, struct definition *def, struct error *err);

/* Keeps the lines that hold for `model`. docs/groups.md has the additions to the syntax. */
int definition_parse_builtin(struct span text, const struct cpu_model *model,
			     struct definition *def, struct error *err);

int definition_parse_list(struct span text, struct definition *def, struct error *err);
void definition_free(struct definition *def);
