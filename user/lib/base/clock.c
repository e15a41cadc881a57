#include "lib/base/clock.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/span.h"

#define DURATION_MAX_NS (100 * 365.25 * 86400 * 1e9)

static const struct {
	const char *suffix;
	double ns;
} units[] = {
	{ "", 1e9 },   { "us", 1e3 },	{ "ms", 1e6 },	 { "s", 1e9 },	   { "sec", 1e9 },
	{ "m", 60e9 }, { "min", 60e9 }, { "h", 3600e9 }, { "d", 86400e9 },
};

bool duration_parse(const char *text, uint64_t *ns)
{
	char *end;
	double number = strtod(text, &end);

	/* strtod takes more than we want: signs, "inf", hexadecimal. */
	if (end == text || end != text + strspn(text, "0123456789."))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		double total_ns = number * units[i].ns + 0.5;

		if (span_is_any_case(span_trim(span_of(end)), units[i].suffix) &&
		    total_ns <= DURATION_MAX_NS) {
			*ns = (uint64_t)total_ns;
			return true;
		}
	}
	return false;
}
