/* What the page shows of a host besides its charts, as members of a JSON object. */
#pragma once

#include "lib/base/json.h"
#include "report/formats/columns.h"
#include "report/formats/outliers.h"

struct host_json {
	struct json *json;
	struct column_cache columns; /* the caller frees it */
	const struct outliers *outliers;
	bool has_cores;
	size_t block_limit; /* for one scope of one host; the busiest or longest-lived stay */
};

void host_json_add(struct host_json *hosts, const struct host_summary *host);

/* Adds the member "findings". The page looks for an interval itself, as it has all their times. */
void host_json_add_outliers(struct json *json, const struct outliers *outliers);
