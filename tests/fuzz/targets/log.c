/* Our own logs, as the reader takes them and as the sampler looks at one before appending. */
#include <unistd.h>
#include <zlib.h>

#include "../reader.h"
#include "lib/base/number.h"
#include "lib/log/format.h"
#include "lib/log/gunzip.h"
#include "sampler/writer/tail.h"

enum form { PLAIN, AS_IT_IS, GZIP, TORN_GZIP, FORM_COUNT };

/* Small tables, as setting up the usual ones would take most of the time. */
#define WINDOW_BITS (9 + 16)
#define MEMORY_LEVEL 1

static void add_member(struct buffer *out, struct span text)
{
	z_stream stream = { .next_in = (Bytef *)text.data, .avail_in = (uInt)text.length };

	require(deflateInit2(&stream, 1, Z_DEFLATED, WINDOW_BITS, MEMORY_LEVEL, 0) == Z_OK);
	stream.avail_out = (uInt)deflateBound(&stream, text.length);
	stream.next_out = (Bytef *)buffer_reserve(out, stream.avail_out);
	require(deflate(&stream, Z_FINISH) == Z_STREAM_END);
	out->length += stream.total_out;
	deflateEnd(&stream);
}

struct mender {
	enum form form;
	struct buffer part; /* the header or record that is still open */
	size_t part_count;
	uint64_t bytes_since_header; /* to the start of `part` */
	struct buffer *out;
};

static void end_part(struct mender *mender)
{
	struct buffer *out = mender->out;
	size_t start = out->length;

	if (!mender->part.length)
		return;
	if (mender->form == PLAIN)
		buffer_add_span(out, buffer_span(&mender->part));
	else
		add_member(out, buffer_span(&mender->part));
	if (mender->form == TORN_GZIP && ++mender->part_count % 3 == 0)
		out->length -= mender->part.length % (out->length - start);
	mender->bytes_since_header += mender->part.length;
	buffer_clear(&mender->part);
}

/* Puts right what no mutation would: the CRCs, and each record's distance from its header. */
static void mend_line(struct mender *mender, struct span line)
{
	const char *blank = memrchr(line.data, ' ', line.length);
	struct span kept = { line.data, blank ? (size_t)(blank + 1 - line.data) : 0 };
	bool closes = span_starts(line, LOG_HEADER_END) || span_starts(line, LOG_RECORD_END);
	struct buffer *part = &mender->part;

	if (span_starts(line, LOG_MAGIC) || span_starts(line, LOG_RECORD_START))
		end_part(mender);
	if (span_starts(line, LOG_MAGIC))
		mender->bytes_since_header = 0;
	if (closes) {
		uint32_t crc = log_crc(buffer_span(part));

		buffer_add_span(part, kept);
		buffer_add_hex(part, crc, LOG_CRC_DIGITS);
	} else if (span_starts(line, "RECORD ")) {
		buffer_add_span(part, kept);
		buffer_add_u64(part, mender->bytes_since_header);
	} else {
		buffer_add_span(part, line);
	}
	buffer_add_char(part, '\n');
	if (closes)
		end_part(mender);
}

static void make_log(enum form form, struct span text, struct buffer *out)
{
	struct mender mender = { .form = form, .out = out };
	struct span line;

	if (form == AS_IT_IS) {
		buffer_add_span(out, text);
		return;
	}
	while (span_take_line(&text, &line))
		mend_line(&mender, line);
	end_part(&mender);
	buffer_free(&mender.part);
}

/* Once a torn end is cut off, there is nothing more to cut. */
static void check_tail(struct span log)
{
	AUTO_MEMORY_FILE struct memory_file file = memory_file_of(log);
	bool gzip = span_starts(log, GZIP_MAGIC);
	struct log_tail tail;

	if (!log_starts_as_ours(file.fd, gzip))
		return;
	require(log_find_tail(file.fd, (off_t)log.length, gzip, &tail) == 0);
	require(tail.start >= 0 && tail.start <= tail.end && tail.end <= (off_t)log.length);
	require(ftruncate(file.fd, tail.start) == 0);
	require(log_find_tail(file.fd, tail.start, gzip, &tail) == 0 && tail.kind == TAIL_KEPT);
}

void fuzz(struct span input)
{
	AUTO_BUFFER struct buffer log = { 0 }, other = { 0 };
	const char *command = take_command(&input);
	enum form form = (enum form)take_choice(&input, FORM_COUNT);

	make_log(form, form == AS_IT_IS ? input : span_take_until(&input, '\f'), &log);
	if (form != AS_IT_IS)
		make_log(PLAIN, input, &other);
	check_tail(buffer_span(&log));
	run_reader(command, buffer_span(&log), buffer_span(other.length ? &other : &log));
}
