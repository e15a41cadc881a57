/* Dates and times of day as other tools, their locales and spreadsheets spell them. */
#pragma once

#include "lib/base/span.h"

#define MS_PER_DAY 86400000

struct date {
	unsigned year, month, day;
	bool is_ambiguous; /* as 01/04/27, which is taken month first */
};

/* 2027-01-04, 20270104, 04.01.2027, 01/04/27 and the like. */
bool date_parse(struct span text, struct date *date);

/* 14:26:41, 14:26:41.250 or 02:26:41, with any marks between the numbers. Takes it off the text. */
bool time_of_day_take(struct span *text, uint64_t *ms);

/* Applies the word after a time if it is AM or PM, and else returns false. */
bool time_of_day_apply_half(struct span word, uint64_t *ms);

/* All zero is valid, and is the local zone. */
struct zone {
	bool is_fixed;
	int64_t offset_s; /* east of UTC, if it is fixed */
	uint64_t cached_hour;
	int64_t cached_s[2]; /* its start; they differ in the hour that autumn repeats */
};

/* Unix time; 0 if there is none. In a repeated hour, the first that is not before `after_ms`. */
uint64_t wall_time_ms(struct zone *zone, struct date date, uint64_t of_day_ms, uint64_t after_ms);

/* Unix seconds, or a date and a time of day, maybe with UTC after them. 0 if it is neither. */
uint64_t wall_time_parse(struct zone *zone, struct span text, uint64_t after_ms);
