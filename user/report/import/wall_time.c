#include "report/import/wall_time.h"

#include <ctype.h>
#include <time.h>

#include "report/import/cells.h"

#define MS_PER_HOUR 3600000
#define YEAR_MAX 2200
#define UNIX_S_MIN 1e8
#define UNIX_S_MAX 7e9

static bool starts_with_digit(struct span text)
{
	return text.length && isdigit((unsigned char)text.data[0]);
}

/* Returns how many digits it had. */
static size_t take_digits(struct span *text, uint64_t *number)
{
	size_t length = text->length;

	return starts_with_digit(*text) && span_take_u64(text, number) ? length - text->length : 0;
}

/* Some languages put a letter there. */
static void take_mark(struct span *text)
{
	if (text->length && strchr("-/.:", text->data[0]))
		*text = span_after(*text, 1);
	else
		while (text->length && text->data[0] & 0x80)
			*text = span_after(*text, 1);
}

bool date_parse(struct span text, struct date *date)
{
	uint64_t first = 0, second = 0, third = 0, year, month, day;
	size_t digits = take_digits(&text, &first);
	bool has_slashes = span_starts(text, "/");

	take_mark(&text);
	take_digits(&text, &second);
	take_mark(&text);
	if (!take_digits(&text, &third) && digits != 8)
		return false;
	take_mark(&text);
	if (digits == 8) {
		year = first / 10000, month = first / 100 % 100, day = first % 100;
	} else if (digits == 4) {
		year = first, month = second, day = third;
	} else {
		bool is_month_first = has_slashes && first <= 12;

		year = third < 100 ? 2000 + third : third;
		month = is_month_first ? first : second;
		day = is_month_first ? second : first;
	}
	*date = (struct date){ (unsigned)year, (unsigned)month, (unsigned)day,
			       has_slashes && digits <= 2 && first <= 12 && second <= 12 &&
				       first != second };
	return !text.length && year > 1970 && year < YEAR_MAX && month >= 1 && month <= 12 &&
	       day >= 1 && day <= 31;
}

bool time_of_day_take(struct span *text, uint64_t *ms)
{
	static const uint64_t limits[] = { 23, 59, 60 };
	struct span rest = *text;
	uint64_t part, seconds = 0;

	for (size_t i = 0; i < 3; i++) {
		size_t digits;

		if (i)
			take_mark(&rest);
		digits = take_digits(&rest, &part);
		if (digits > 2 || digits < (i ? 2U : 1U) || part > limits[i])
			return false;
		seconds = seconds * 60 + part;
	}
	*ms = seconds * 1000;
	if (take_prefix(&rest, "."))
		for (uint64_t weight = 100; starts_with_digit(rest); weight /= 10) {
			*ms += weight * (uint64_t)(rest.data[0] - '0');
			rest = span_after(rest, 1);
		}
	else if (rest.length && rest.data[0] & 0x80)
		take_mark(&rest);
	*text = rest;
	return true;
}

bool time_of_day_apply_half(struct span word, uint64_t *ms)
{
	bool is_late = word.length == 2 && span_is_any_case(word, "PM");

	if (!is_late && !(word.length == 2 && span_is_any_case(word, "AM")))
		return false;
	*ms = *ms % (MS_PER_DAY / 2) + (is_late ? MS_PER_DAY / 2 : 0);
	return true;
}

/* mktime is slow, so it is asked once for each hour of the file. */
static void find_hour(struct zone *zone, struct date date, int hour)
{
	struct tm fields = { .tm_year = (int)date.year - 1900,
			     .tm_mon = (int)date.month - 1,
			     .tm_mday = (int)date.day,
			     .tm_hour = hour,
			     .tm_isdst = -1 },
		  other;
	time_t start = zone->is_fixed ? timegm(&fields) : mktime(&fields);
	time_t before = start - 3600, after = start + 3600;

	zone->cached_s[0] = zone->cached_s[1] = start;
	if (!zone->is_fixed && localtime_r(&before, &other) && other.tm_hour == hour)
		zone->cached_s[0] = before;
	if (!zone->is_fixed && localtime_r(&after, &other) && other.tm_hour == hour)
		zone->cached_s[1] = after;
}

uint64_t wall_time_ms(struct zone *zone, struct date date, uint64_t of_day_ms, uint64_t after_ms)
{
	uint64_t hour = of_day_ms / MS_PER_HOUR, rest_ms = of_day_ms % MS_PER_HOUR;
	uint64_t key = (uint64_t)date.year << 48 | (uint64_t)date.month << 40 |
		       (uint64_t)date.day << 8 | hour << 1 | zone->is_fixed;
	int64_t ms = 0;

	if (key != zone->cached_hour)
		find_hour(zone, date, (int)hour);
	zone->cached_hour = key;
	for (size_t i = 0; i < 2 && (!i || ms < (int64_t)after_ms); i++)
		ms = (zone->cached_s[i] - (zone->is_fixed ? zone->offset_s : 0)) * 1000 +
		     (int64_t)rest_ms;
	return ms > MS_PER_DAY ? (uint64_t)ms : 0;
}

uint64_t wall_time_parse(struct zone *zone, struct span text, uint64_t after_ms)
{
	struct span day = { text.data, 0 };
	struct shown_number seconds;
	uint64_t of_day_ms;
	struct date date;

	if (cell_shown_number(text, &seconds))
		return seconds.value > UNIX_S_MIN && seconds.value < UNIX_S_MAX ?
			       (uint64_t)(seconds.value * 1000 + 0.5) :
			       0;
	while (day.length < text.length && !strchr(" \t,;|T\"", text.data[day.length]))
		day.length++;
	for (text = span_after(text, day.length); text.length && !starts_with_digit(text);)
		text = span_after(text, 1);
	if (!date_parse(day, &date) || date.is_ambiguous || !time_of_day_take(&text, &of_day_ms))
		return 0;
	text = span_trim(text);
	time_of_day_apply_half(text, &of_day_ms);
	if (span_is_any_case(text, "UTC") || span_is(text, "Z"))
		zone->is_fixed = true;
	else if (text.length && strchr("+-", text.data[0]))
		return 0;
	return wall_time_ms(zone, date, of_day_ms, after_ms);
}
