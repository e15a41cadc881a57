#include "report/read/moment.h"

#include <ctype.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

#define DIGITS "0123456789"
/* From 1973 to 5138. Other numbers are more likely 20240102, or milliseconds. */
#define UNIX_DIGITS_MIN 9
#define UNIX_DIGITS_MAX 11

/* The first that fits is taken. */
static const char *const layouts[] = {
	"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M",
	"%Y-%m-%d %H:%M",    "%Y-%m-%d",	  "%Y%m%dT%H%M%S",
};

static const char *take_fraction(const char *text, uint64_t *ms)
{
	*ms = 0;
	if ((*text != '.' && *text != ',') || !isdigit((unsigned char)text[1]))
		return text;
	for (uint64_t weight = 100; isdigit((unsigned char)*++text); weight /= 10)
		*ms += weight * (uint64_t)(*text - '0');
	return text;
}

static bool parse_unix(const char *text, uint64_t *ms)
{
	size_t digits = strspn(text, DIGITS);
	uint64_t seconds = strtoull(text, NULL, 10);

	if (!digits || digits > UNIX_DIGITS_MAX || (seconds && digits < UNIX_DIGITS_MIN) ||
	    *take_fraction(text + digits, ms))
		return false;
	*ms += seconds * 1000;
	return true;
}

static bool parse_date(const char *text, const char *layout, uint64_t *ms)
{
	struct tm date = { .tm_isdst = -1 }, zone = { 0 }, normal;
	const char *rest = strptime(text, layout, &date);
	time_t seconds;

	if (!rest)
		return false;
	rest = take_fraction(rest, ms);
	normal = date;
	seconds = *rest ? timegm(&normal) : mktime(&normal);
	if (*rest)
		rest = strptime(rest, "%z", &zone);
	seconds -= zone.tm_gmtoff;
	*ms += (uint64_t)seconds * 1000;
	/* The day changes if the month does not have it. */
	return rest && !*rest && seconds >= 0 && normal.tm_mday == date.tm_mday;
}

int option_moment(void *target, const char *text, struct error *err)
{
	AUTO_FREE char *typed = span_dup(span_trim(span_of(text)));
	struct moment *moment = target;
	uint64_t ns;

	if (typed[0] == '-' && duration_parse(typed + 1, &ns)) {
		*moment = (struct moment){ MOMENT_BEFORE_LAST, ns / NS_PER_MS };
		return 0;
	}
	for (char *at = typed; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	moment->kind = MOMENT_UNIX;
	if (parse_unix(typed, &moment->ms))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (parse_date(typed, layouts[i], &moment->ms))
			return 0;
	return error_set(err, "write it as 1700000000, 2023-11-14T22:13:20Z or -2h",
			 "'%s' is not a time", text);
}

void buffer_add_time(struct buffer *out, uint64_t unix_ms)
{
	time_t seconds = (time_t)(unix_ms / 1000);
	struct tm date = { 0 };
	char text[64];

	gmtime_r(&seconds, &date);
	buffer_add_span(out, (struct span){ text, strftime(text, sizeof(text), "%FT%T", &date) });
	if (unix_ms % 1000)
		buffer_printf(out, ".%03u", (unsigned)(unix_ms % 1000));
	buffer_add_char(out, 'Z');
}
