/* The text of a log's headers and records, whole and with a right CRC, as the record model. */
#pragma once

#include "lib/log/snapshot_text.h"

#define LOG_PART_MAX_BYTES (16 << 20)

/* When a record is, and where. */
struct log_frame {
	uint64_t start_ms, end_ms, elapsed_ns;
	uint64_t header_bytes_back;
	uint64_t start_ns, run_start_ns; /* by the monotonic clock; 0 in logs of 0.2.0 */
};

/* False unless this is a RECORD line. */
bool log_decode_record_line(struct span line, struct log_frame *frame);

/* `written` is the rest of the closing line, from the blank before its CRC. */
bool log_crc_matches(struct span text, struct span written);

/* Takes a record's lines up to RECORD off `text`. Its /proc parts go to `proc`, unless NULL. */
bool log_decode_frame(struct span *text, struct proc *proc, struct log_frame *frame);

struct log_decoder {
	struct catalog *catalog;
	struct proc *proc;
	const struct run *run; /* of the last header; NULL if it could not be read */
	struct run schemas; /* only lists that header's, which belong to the catalog */
	size_t schema_capacity;
	struct index layers; /* that header's, by scope and name as a record writes them */
	struct record record;
	struct log_frame frame; /* of the record */
	struct span steps_text; /* the record's text from its FINE line on; empty without one */
	size_t value_count; /* of the record */
};

void log_decoder_init(struct log_decoder *decoder, struct catalog *catalog);
void log_decoder_free(struct log_decoder *decoder);

/* Each takes the lines before the closing one, ending in LF. */
int log_decode_header(struct log_decoder *decoder, struct span text, struct error *err);

/* The /proc parts go to decoder->proc, and the caller closes that reading. */
int log_decode_record(struct log_decoder *decoder, struct span text, struct error *err);
