/* Where a report's text goes: standard output or a file. A failure to write ends the program. */
#pragma once

#include "lib/base/buffer.h"

#define OUTPUT_SPILL_BYTES (128 << 10)

struct output {
	struct buffer text; /* add to it, and call output_spill now and then */
	const char *path; /* NULL for standard output */
	int fd; /* -1 until there is something to write, so a failed report leaves the file alone */
	bool fits_tables; /* to a terminal, as box_fit does; spill only between tables */
	bool has_used_terminal;
	char *final_path, *draft_path; /* after output_use_versions; else NULL */
};

/* NULL and "-" are standard output. */
struct output output_to(const char *path);

void output_flush(struct output *out);

static inline void output_spill(struct output *out)
{
	if (out->text.length >= OUTPUT_SPILL_BYTES)
		output_flush(out);
}

/* From now on, text is written beside the file, and replaces it at once in output_publish. */
void output_use_versions(struct output *out);
void output_publish(struct output *out);

/* A report with nothing in it must still replace an earlier one. */
void output_touch(struct output *out);

/* Writes what is left. */
void output_close(struct output *out);
