#include "lib/log/seeker.h"

#include <sys/param.h>

#include "lib/base/clock.h"
#include "lib/log/format.h"
#include "lib/model/job.h"

void seeker_free(struct seeker *seeker)
{
	lines_free(&seeker->lines);
	buffer_free(&seeker->text);
}

static void take_header_line(struct log_stretch *header, struct span rest)
{
	struct span keyword = span_take_until(&rest, ' ');
	uint64_t number;

	if (span_is(keyword, "HOST"))
		log_unescape(span_trim(rest), header->host, sizeof(header->host));
	else if (span_is(keyword, "BOOT_ID"))
		log_unescape(span_trim(rest), header->boot_id, sizeof(header->boot_id));
	else if (span_is(keyword, "SCHEMA"))
		header->has_jobs |= span_starts(rest, JOB_SCOPE);
	else if (span_is(keyword, "INTERVAL_NS") && span_take_u64(&rest, &number))
		header->interval_ms = number / NS_PER_MS;
	else if (span_is(keyword, "OPENING_STAT") && span_is(span_take_word(&rest), "cpu0"))
		while (span_take_u64(&rest, &number))
			header->opening_ticks += number;
}

/* True at the closing line of a record. */
static bool take_record_line(struct seeker *seeker, struct span line, struct log_mark *found)
{
	struct span rest = line;
	uint64_t seconds;

	if (line.data[0] == 'P' && span_is(span_take_word(&rest), "PERFQUERY") &&
	    span_take_u64(&rest, &seconds)) {
		found->frame.start_ms = found->frame.end_ms;
		span_take_u64(&rest, &found->frame.end_ms);
	} else if (line.data[0] == 'R') {
		log_decode_record_line(line, &found->frame);
	} else if (line.data[0] == 'E' && log_is_closing_line(line)) {
		span_take_word(&rest);
		return span_take_u64(&rest, &found->sequence) && found->frame.end_ms &&
		       (seeker->skips_crc || log_crc_matches(buffer_span(&seeker->text), rest));
	}
	return false;
}

static void gather(struct seeker *seeker, struct span line, bool takes_data)
{
	struct span data = takes_data ? lines_take_data(&seeker->lines) : span_of("");

	if (!seeker->skips_crc && seeker->text.length < LOG_PART_MAX_BYTES) {
		buffer_add_span(&seeker->text, line);
		buffer_add_char(&seeker->text, '\n');
		buffer_add_span(&seeker->text, data);
	}
}

bool seeker_next(struct seeker *seeker, uint64_t end_position, struct log_mark *record)
{
	bool in_header = false, in_record = false;
	struct log_mark found = { 0 };
	struct error err;
	struct span line;

	for (uint64_t position; (position = lines_position(&seeker->lines)) < end_position;) {
		enum lines_result status = lines_next(&seeker->lines, &line, &err);

		if (status != LINES_OK && status != LINES_DAMAGE)
			break;
		if (status != LINES_OK)
			continue;
		/* Tables have empty lines, which count in the CRC. */
		if (!line.length) {
			gather(seeker, line, false);
			continue;
		}
		/* After a seek into the middle of a member, the line is the next member's first. */
		if (seeker->lines.has_members)
			position = MAX(position, gunzip_position(seeker->lines.gunzip, SIZE_MAX));
		/* A header may follow a torn line. */
		if (line.length > strlen(LOG_MAGIC) && line.data[line.length - 2] == ' ' &&
		    span_starts(span_after(line, line.length - strlen(LOG_MAGIC) - 1), LOG_MAGIC)) {
			seeker->header = (struct log_stretch){ .position = position };
			seeker->has_passed_header = in_header = true;
		} else if (line.data[0] == 'T' && span_starts(line, LOG_RECORD_START)) {
			found = (struct log_mark){ .position = position };
			buffer_clear(&seeker->text);
			in_header = false;
			in_record = true;
		} else if (in_header && !span_starts(line, "PERFQUERY ")) {
			take_header_line(&seeker->header, line);
		} else if (take_record_line(seeker, line, &found)) {
			*record = found;
			record->position = in_record ? found.position : position;
			seeker->size = (struct record_size){
				seeker->text.length + line.length + 1,
				seeker_offset(seeker, lines_position(&seeker->lines)) -
					seeker_offset(seeker, record->position)
			};
			return true;
		} else if (in_header) {
			in_header = false;
		}
		gather(seeker, line, in_record && !in_header);
	}
	return false;
}

bool seeker_from(struct seeker *seeker, uint64_t position, uint64_t end_position,
		 struct log_mark *record)
{
	lines_seek(&seeker->lines, position);
	seeker->has_passed_header = false;
	return seeker_next(seeker, end_position, record);
}

bool log_marks_in_order(const struct log_mark *a, const struct log_mark *b, uint64_t interval_ms)
{
	return a->frame.run_start_ns == b->frame.run_start_ns && a->sequence <= b->sequence &&
	       a->frame.start_ms <= b->frame.end_ms &&
	       b->frame.end_ms - a->frame.start_ms + SLACK_INTERVALS * interval_ms >=
		       (b->sequence - a->sequence) * interval_ms;
}
