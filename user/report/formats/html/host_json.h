/* What the page shows of a host besides its charts, as members of a JSON object. */
#pragma once

#include "lib/base/json.h"
#include "report/formats/columns.h"
#include "report/formats/summary.h"

struct host_json {
	struct json *json;
	struct column_cache columns; /* the caller frees it */
	bool has_cores;
	size_t block_limit; /* for one scope of one host; the busiest or longest-lived stay */
};

void host_json_add(struct host_json *hosts, const struct host_summary *host);

/* As the text report shows it. */
void host_json_add_figure(struct json *json, const char *key, struct real value);
