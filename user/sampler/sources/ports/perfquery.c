#include "sampler/sources/ports/perfquery.h"

#include "lib/base/number.h"

#define LABEL_COLUMNS 33

static void add_label(struct buffer *out, const char *label)
{
	struct span text = span_of(label);

	buffer_add_span(out, text);
	buffer_add_char(out, ':');
	buffer_add_repeated(out, '.', LABEL_COLUMNS - 1 - text.length);
}

/* As "%0*X". */
static void add_mask(struct buffer *out, uint32_t mask, unsigned digits)
{
	while (digits < 8 && mask >> 4 * digits)
		digits++;
	while (digits--)
		buffer_add_char(out, "0123456789ABCDEF"[mask >> 4 * digits & 0xf]);
}

static void add_heading(struct buffer *out, const struct port_reading *reading)
{
	buffer_add(out, PERFQUERY_HEADING);
	buffer_add_u64(out, reading->lid);
	buffer_add(out, " port ");
	buffer_add_u64(out, reading->number);
	if (reading->cap_mask_count) {
		buffer_add(out, " (CapMask: 0x");
		add_mask(out, reading->cap_masks[0], 2);
		if (reading->cap_mask_count > 1) {
			buffer_add(out, " CapMask2: 0x");
			add_mask(out, reading->cap_masks[1], 7);
		}
		buffer_add_char(out, ')');
	}
	buffer_add_char(out, '\n');
}

/* Returns the number of lines. */
static size_t add_counters(struct buffer *out, const struct port_reading *reading, size_t first,
			   size_t end)
{
	size_t lines = 0;

	for (size_t i = first; i < end; i++) {
		if (reading->values[i].state == STATE_MISSING)
			continue;
		add_label(out, port_counters[i].label);
		buffer_add_u64(out, reading->values[i].count);
		buffer_add_char(out, '\n');
		lines++;
	}
	return lines;
}

void perfquery_format(const struct port_reading *reading, struct buffer *out)
{
	size_t start = out->length;

	add_heading(out, reading);
	add_label(out, "PortSelect");
	buffer_add_u64(out, reading->number);
	/* The selectors choose what a Set clears. A Get leaves them 0. */
	buffer_add(out, "\nCounterSelect:...................0x0000\n");
	if (!add_counters(out, reading, 0, PORT_FIRST_ERROR)) {
		out->length = start;
	} else if (reading->wide_errors) {
		buffer_add(out, "CounterSelect2:..................0x00000000\n");
		add_counters(out, reading, PORT_FIRST_ERROR, PORT_COUNTERS);
	}
}
