#include "report/diagnosis/words.h"

#include <stdio.h>
#include <time.h>

#include "lib/base/alloc.h"

#define MS_PER_DAY 86400000

static struct words amount_words(double amount, int decimals, const char *unit)
{
	struct words words;

	snprintf(words.text, sizeof(words.text), "%.*f%s", decimals, amount < 1e18 ? amount : 1e18,
		 unit);
	return words;
}

struct words percent_words(double share)
{
	return amount_words(100 * share, share > 0 && share < 0.0095, "%");
}

struct words cores_words(double cores)
{
	return amount_words(cores, 1 + (cores < 0.095), "");
}

struct words bytes_words(double bytes)
{
	static const char *const units[] = { " bytes", " KiB", " MiB", " GiB", " TiB", " PiB" };
	size_t unit = 0;

	for (; bytes >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
		bytes /= 1024;
	return amount_words(bytes, unit && bytes < 9.95,
			    !unit && bytes >= 0.5 && bytes < 1.5 ? " byte" : units[unit]);
}

struct words duration_words(double seconds)
{
	static const struct {
		double seconds;
		const char *name;
	} units[] = { { 86400, " days" }, { 3600, " h" }, { 60, " min" }, { 1, " s" } };
	size_t unit = 0;

	while (unit + 1 < ARRAY_SIZE(units) && seconds < 2 * units[unit].seconds)
		unit++;
	seconds /= units[unit].seconds;
	return amount_words(seconds, (seconds < 9.95) + (seconds < 0.095), units[unit].name);
}

struct words clock_words(uint64_t unix_ms, uint64_t near_ms)
{
	time_t seconds = (time_t)(unix_ms / 1000);
	struct words words = { "" };
	struct tm date = { 0 };

	gmtime_r(&seconds, &date);
	strftime(words.text, sizeof(words.text),
		 unix_ms / MS_PER_DAY == near_ms / MS_PER_DAY ? "%T" : "%F %T", &date);
	return words;
}
