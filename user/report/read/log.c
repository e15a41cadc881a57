/* Our own logs: finds the headers and records among the lines, and checks each before its use. */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/log/decode.h"
#include "lib/log/format.h"
#include "report/read/input.h"

enum part { NO_PART, HEADER, RECORD };

/*
 * A part's first line may follow other text, as after a torn write or a command's output. It is
 * believed once the second line fits too.
 */
static const struct {
	const char *name, *first, *second, *last;
} parts[] = {
	[HEADER] = { "header", LOG_MAGIC, "HOST ", LOG_HEADER_END },
	[RECORD] = { "record", LOG_RECORD_START, "PERFQUERY 0 ", LOG_RECORD_END },
};

struct log_reader {
	struct input *input;
	struct log_decoder decoder;
	enum part part; /* the one being gathered in `text` */
	struct buffer text;
	uint64_t first_line_number;
	enum part announced; /* by the line before, which is kept in `announcement` */
	struct buffer announcement;
	bool is_announced_after_text;
	uint64_t sequence; /* of the last record read since the header; 0 if none */
	uint64_t bytes_since_header;
	bool told_of_no_header;
	uint64_t stray_line_number; /* of the first text since the last part; or 0 */
	bool stray_is_like_record;
	bool in_told_gap; /* no part has started since lines were lost */
	bool follows_known_gap; /* no record was read since */
};

static struct span without_trailing_blanks(struct span line)
{
	while (line.length &&
	       (line.data[line.length - 1] == ' ' || line.data[line.length - 1] == '\t'))
		line.length--;
	return line;
}

/* The part that the end of this line would start. `start` is that end. */
static enum part find_start(struct span line, struct span *start)
{
	size_t end;

	line = without_trailing_blanks(line);
	end = line.length;
	while (end && line.data[end - 1] >= '0' && line.data[end - 1] <= '9')
		end--;
	for (enum part part = HEADER; end < line.length && part <= RECORD; part++) {
		size_t length = strlen(parts[part].first);

		if (end < length || line.data[end - length] != parts[part].first[0])
			continue;
		*start = span_after(line, end - length);
		if (span_starts(*start, parts[part].first))
			return part;
	}
	return NO_PART;
}

static bool recognises(struct span head)
{
	bool has_record_line = false;
	struct span line, start;

	while (span_take_line(&head, &line)) {
		has_record_line |= span_starts(line, "RECORD ");
		if (find_start(line, &start) == HEADER ||
		    (has_record_line && log_is_closing_line(line)))
			return true;
	}
	return false;
}

static void *open_log(struct input *input)
{
	struct log_reader *reader = xcalloc(1, sizeof(*reader));

	reader->input = input;
	log_decoder_init(&reader->decoder, input->catalog);
	return reader;
}

static void close_log(void *state)
{
	struct log_reader *reader = state;

	log_decoder_free(&reader->decoder);
	buffer_free(&reader->text);
	buffer_free(&reader->announcement);
	free(reader);
}

static void drop_part(struct log_reader *reader)
{
	if (reader->part == HEADER)
		reader->decoder.run = NULL;
	proc_lose_track(reader->decoder.proc);
	reader->part = NO_PART;
	reader->follows_known_gap = true;
}

static void skip_part(struct log_reader *reader, const char *why)
{
	input_damage(reader->input, reader->first_line_number, "skipped a damaged %s: %s",
		     parts[reader->part].name, why);
	drop_part(reader);
}

static void take_gap(void *state)
{
	struct log_reader *reader = state;

	drop_part(reader);
	reader->announced = NO_PART;
	reader->stray_line_number = 0;
	reader->in_told_gap = true;
}

static void take_header(struct log_reader *reader)
{
	struct error err;

	if (log_decode_header(&reader->decoder, buffer_span(&reader->text), &err) < 0) {
		skip_part(reader, err.cause);
		return;
	}
	reader->sequence = 0;
	reader->told_of_no_header = reader->follows_known_gap = false;
}

/* Says so if records are missing before this one, as after a write torn in its first bytes. */
static void check_succession(struct log_reader *reader, uint64_t sequence, uint64_t offset)
{
	struct span text = buffer_span(&reader->text);
	struct log_frame frame;

	if ((reader->sequence && sequence == reader->sequence + 1) ||
	    !log_decode_frame(&text, NULL, &frame))
		return;
	/* The CRC does not cover the sequence number, so the times have the last word. */
	if (reader->sequence ? frame.start_ms == reader->decoder.record.end_ms :
			       frame.header_bytes_back <= offset)
		return;
	proc_lose_track(reader->decoder.proc);
	if (reader->sequence && sequence <= reader->sequence)
		reader->decoder.run = NULL;
	else if (reader->stray_line_number && !reader->follows_known_gap)
		input_damage(reader->input, reader->stray_line_number,
			     "skipped a damaged record: it is cut short");
	else if (!reader->follows_known_gap)
		input_notice(reader->input, reader->first_line_number,
			     "records are missing before this line");
}

static void take_record(struct log_reader *reader, uint64_t sequence, struct span closing_line)
{
	struct log_decoder *decoder = &reader->decoder;
	struct sample sample = { .run = decoder->run,
				 .record = &decoder->record,
				 .sequence = sequence };
	struct error err;

	if (decoder->run)
		check_succession(reader, sequence,
				 reader->bytes_since_header - reader->text.length -
					 closing_line.length - 1);
	if (!decoder->run) {
		if (!reader->told_of_no_header)
			input_damage(
				reader->input, reader->first_line_number,
				"skipped the records from here to the next header, as their own is lost");
		reader->told_of_no_header = true;
		return;
	}
	if (log_decode_record(decoder, buffer_span(&reader->text), &err) < 0) {
		skip_part(reader, err.cause);
		return;
	}
	reader->sequence = sequence;
	reader->follows_known_gap = false;
	sample.stamp = (struct stamp){ .start_ns = decoder->frame.start_ns,
				       .run_start_ns = decoder->frame.run_start_ns,
				       .opening_ticks = proc_uptime_ticks(decoder->proc) };
	proc_add_interval(decoder->proc, decoder->run->ticks_per_s, &decoder->record);
	sample.stamp.closing_ticks = proc_uptime_ticks(decoder->proc);
	sample.steps_text = decoder->steps_text;
	sample.steps_elapsed_ns = decoder->record.elapsed_ns;
	input_give(reader->input, sample);
}

/* A log that was copied from a terminal may have gained some. The CRC tells if that was all. */
static void drop_trailing_blanks(struct buffer *text)
{
	struct span rest = buffer_span(text), line;

	buffer_clear(text);
	while (span_take_line(&rest, &line)) {
		line = without_trailing_blanks(line);
		memmove(text->data + text->length, line.data, line.length);
		text->length += line.length;
		text->data[text->length++] = '\n';
	}
}

static bool is_intact(struct buffer *text, struct span crc)
{
	if (log_crc_matches(buffer_span(text), crc))
		return true;
	drop_trailing_blanks(text);
	return log_crc_matches(buffer_span(text), crc);
}

static void close_part(struct log_reader *reader, struct span line)
{
	struct span rest = span_after(line, strlen(parts[reader->part].last));
	uint64_t sequence = 0;

	if (reader->part == RECORD)
		span_take_u64(&rest, &sequence);
	if (!is_intact(&reader->text, rest)) {
		if (!reader->input->lines.unterminated || log_is_closing_line(line))
			skip_part(reader, "its CRC does not match");
	} else if (reader->part == HEADER) {
		take_header(reader);
	} else {
		take_record(reader, sequence, line);
	}
	reader->stray_line_number = 0;
	reader->part = NO_PART;
}

static void gather(struct log_reader *reader, struct span line)
{
	buffer_add_span(&reader->text, line);
	buffer_add_char(&reader->text, '\n');
}

static void start_part(struct log_reader *reader)
{
	/* A run's last record was torn within its first two lines. */
	if (!reader->part && reader->announced == HEADER && reader->stray_line_number &&
	    reader->stray_is_like_record &&
	    reader->stray_line_number + 2 >= reader->input->lines.number) {
		reader->part = RECORD;
		reader->first_line_number = reader->stray_line_number;
	}
	if (reader->part)
		skip_part(reader, "it is cut short");
	reader->part = reader->announced;
	reader->first_line_number = reader->input->lines.number - 1;
	reader->in_told_gap = false;
	if (reader->stray_line_number == reader->first_line_number &&
	    !reader->is_announced_after_text)
		reader->stray_line_number = 0;
	buffer_clear(&reader->text);
	gather(reader, buffer_span(&reader->announcement));
	if (reader->part == HEADER)
		reader->bytes_since_header = reader->text.length;
}

static void check_version(struct log_reader *reader, struct span start)
{
	struct span version = span_after(start, strlen(LOG_MAGIC));
	struct error err;
	uint64_t number;

	if (span_to_u64(version, &number) && number <= LOG_VERSION)
		return;
	error_format(&err, "read it with a newer bpfsample",
		     "the log has format version %.*s, and this release knows versions up to %d",
		     SPAN_ARG(version), LOG_VERSION);
	input_refuse(reader->input, &err);
}

/* As a rule, the output of a command that shares standard output with the sampler. */
static void take_stray_line(struct log_reader *reader, struct span line)
{
	if (!reader->stray_line_number) {
		reader->stray_line_number = reader->input->lines.number;
		reader->stray_is_like_record = span_starts(line, LOG_RECORD_START);
	}
	if (!log_is_closing_line(line))
		return;
	reader->part = span_starts(line, LOG_HEADER_END) ? HEADER : RECORD;
	reader->first_line_number = reader->input->lines.number;
	if (reader->in_told_gap)
		drop_part(reader);
	else
		skip_part(reader, "it ends here and has no start");
}

static void take_line(void *state, struct span line)
{
	struct log_reader *reader = state;
	struct span start;

	if (reader->announced && span_starts(line, parts[reader->announced].second))
		start_part(reader);
	reader->bytes_since_header += line.length + 1;
	reader->announced = find_start(line, &start);
	if (reader->announced) {
		buffer_clear(&reader->announcement);
		buffer_add_span(&reader->announcement, start);
		reader->is_announced_after_text = start.data != line.data;
		if (reader->announced == HEADER && !reader->is_announced_after_text)
			check_version(reader, start);
	}
	if (!reader->part) {
		take_stray_line(reader, line);
	} else if (line.length && line.data[0] == parts[reader->part].last[0] &&
		   span_starts(line, parts[reader->part].last)) {
		close_part(reader, line);
	} else if (reader->text.length > LOG_PART_MAX_BYTES) {
		skip_part(reader, "it is longer than 16 MiB");
		reader->in_told_gap = true;
	} else {
		gather(reader, line);
		if (reader->part == RECORD && !reader->announced) {
			line = lines_take_data(&reader->input->lines);
			buffer_add_span(&reader->text, line);
			reader->bytes_since_header += line.length;
		}
	}
}

const struct input_kind log_input = {
	.name = "bpfsample logs",
	.recognises = recognises,
	.open = open_log,
	.take_line = take_line,
	.take_gap = take_gap,
	.close = close_log,
};
