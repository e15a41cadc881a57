/* The hosts and cores that may stand out. The page judges them, and looks for an interval itself.
 */
#pragma once

#include "lib/base/json.h"
#include "report/formats/summary.h"

/* Adds the member "findings". The summary is settled. */
void findings_json_add(struct summary *summary, struct json *json);
