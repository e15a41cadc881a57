/* Numbers and alarms as people read them, for the text report, the lines and top. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/record.h"

#define FIGURE_HEADING_LINES 3

/* Sets of figures: the headlines, and those that a record has. */
uint64_t headline_figures(void);
uint64_t present_figures(const struct real *values);

/*
 * These add a narrow column for each of the figures. Its heading is the first word of the name, the
 * rest, and the unit. With `is_tight`, a number that is too long is given in thousands.
 */
void readable_heading(struct buffer *out, uint64_t figures, int line);
void readable_figures(struct buffer *out, uint64_t figures, const struct real *values,
		      bool is_tight);

/* Three digits or so, with figure_format's marks: 0, 0.25, 12.5, 1250, 99*, -. */
void readable_number(struct buffer *out, struct real value);

/* A size is "23.5 GiB", or if `is_short` "23.5G". Without a number, `field` may be NULL. */
void readable_field(struct buffer *out, const struct field *field, struct real value,
		    bool is_short);

static inline bool field_is_size(const struct field *field)
{
	return field->unit && strcmp(field->unit, "bytes") == 0;
}

/* In the local time zone, by a layout of strftime. */
void readable_time(struct buffer *out, const char *layout, uint64_t unix_ms);

/*
 * Adds each block's alarms that are not 0, as "port mlx5_0:1 symbol_errors 3, link_downed 1", with
 * `prefix` before it. Returns how many blocks have some.
 */
size_t readable_alarms(struct buffer *out, const struct record *rec, const char *prefix);
