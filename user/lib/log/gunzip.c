#include "lib/log/gunzip.h"

#include <endian.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <sys/param.h>
#include <zlib.h>

#include "lib/base/alloc.h"

#define MAGIC_BYTES 3
#define STEP_BYTES (256 << 10)
#define RATIO_FREE_BYTES (16 << 20)
/* zlib takes the members after a torn one for its rest, and notices within this distance. */
#define LOOK_BACK_BYTES (512 << 10)

struct gunzip {
	z_stream stream;
	struct libdeflate_decompressor *whole; /* for members that have been fed to their end */
	struct buffer packed;
	size_t position; /* of the next byte to unpack */
	size_t retry_position; /* where to look for a member if this one fails */
	uint32_t crc; /* of the text that zlib gave of this member; its own check is far slower */
	bool in_member;
	bool searching; /* since damage, no member has given any text */
	bool damage_untold;
	size_t last_member_bytes, expected_bytes;
	uint64_t packed_bytes;
	uint64_t text_bytes;
	uint64_t first_offset, member_offset;
};

const char *gunzip_find_log_member(struct span bytes)
{
	static const char start[8] = GZIP_MAGIC;

	return memmem(bytes.data, bytes.length, start, sizeof(start));
}

struct gunzip *gunzip_new(uint64_t offset)
{
	struct gunzip *gunzip = xcalloc(1, sizeof(*gunzip));

	gunzip->whole = libdeflate_alloc_decompressor();
	if (!gunzip->whole || inflateInit2(&gunzip->stream, MAX_WBITS + 16) != Z_OK)
		abort();
	inflateValidate(&gunzip->stream, false);
	gunzip->first_offset = offset;
	return gunzip;
}

void gunzip_free(struct gunzip *gunzip)
{
	if (!gunzip)
		return;
	inflateEnd(&gunzip->stream);
	libdeflate_free_decompressor(gunzip->whole);
	buffer_free(&gunzip->packed);
	free(gunzip);
}

void gunzip_feed(struct gunzip *gunzip, struct span packed)
{
	size_t dropped = gunzip->in_member ? gunzip->retry_position : gunzip->position;

	/* Not at each feed, which would move each byte many times. */
	if (gunzip->position - dropped > 2 * LOOK_BACK_BYTES)
		dropped = gunzip->position - LOOK_BACK_BYTES;
	gunzip->packed.length -= dropped;
	if (dropped)
		memmove(gunzip->packed.data, gunzip->packed.data + dropped, gunzip->packed.length);
	if (!gunzip->packed.length && !packed.length)
		buffer_free(&gunzip->packed);
	gunzip->position -= dropped;
	gunzip->retry_position = 0;
	gunzip->packed_bytes += packed.length;
	buffer_add_span(&gunzip->packed, packed);
}

void gunzip_expect(struct gunzip *gunzip, size_t text_bytes)
{
	gunzip->expected_bytes = text_bytes;
}

bool gunzip_runs_low(const struct gunzip *gunzip)
{
	return !gunzip->in_member &&
	       gunzip->packed.length - gunzip->position < gunzip->last_member_bytes / 4 * 5;
}

static uint64_t next_offset(const struct gunzip *gunzip)
{
	return gunzip->first_offset + gunzip->packed_bytes - gunzip->packed.length +
	       gunzip->position;
}

uint64_t gunzip_position(const struct gunzip *gunzip, size_t bytes_back)
{
	uint64_t given = gunzip->stream.total_out;

	if (!bytes_back && !gunzip->in_member)
		return next_offset(gunzip) << GUNZIP_MEMBER_SHIFT;
	return gunzip->member_offset << GUNZIP_MEMBER_SHIFT |
	       MIN(given - MIN(given, bytes_back), (1U << GUNZIP_MEMBER_SHIFT) - 1);
}

static bool start_member(struct gunzip *gunzip)
{
	struct span rest = span_after(buffer_span(&gunzip->packed), gunzip->position);
	const char *found = memmem(rest.data, rest.length, GZIP_MAGIC, MAGIC_BYTES);
	size_t skipped;

	if (rest.length < MAGIC_BYTES)
		return false;
	skipped = found ? (size_t)(found - rest.data) : rest.length - (MAGIC_BYTES - 1);
	if (skipped && !gunzip->searching)
		gunzip->searching = gunzip->damage_untold = true;
	gunzip->position += skipped;
	gunzip->retry_position = gunzip->position + 1;
	gunzip->in_member = found;
	gunzip->member_offset = next_offset(gunzip);
	gunzip->crc = 0;
	inflateReset(&gunzip->stream);
	return found;
}

static void give_up_member(struct gunzip *gunzip)
{
	gunzip->damage_untold |= !gunzip->searching;
	gunzip->searching = true;
	gunzip->in_member = false;
	gunzip->position = gunzip->retry_position;
}

/* Twice as fast as zlib, which is left with what is cut, damaged or large. */
static bool unpack_whole_member(struct gunzip *gunzip, struct buffer *text)
{
	struct span rest = span_after(buffer_span(&gunzip->packed), gunzip->position);
	size_t room = MAX(STEP_BYTES, gunzip->expected_bytes), taken, given;

	gunzip->expected_bytes = 0;
	if (gunzip->stream.total_in ||
	    libdeflate_gzip_decompress_ex(gunzip->whole, rest.data, rest.length,
					  buffer_reserve(text, room), room, &taken,
					  &given) != LIBDEFLATE_SUCCESS)
		return false;
	gunzip->position += gunzip->last_member_bytes = taken;
	text->length += gunzip->stream.total_out = given;
	gunzip->text_bytes += given;
	return true;
}

static int inflate_step(struct gunzip *gunzip, struct buffer *text)
{
	z_stream *stream = &gunzip->stream;
	uint32_t trailer[2];
	int status;

	stream->next_in = (Bytef *)gunzip->packed.data + gunzip->position;
	stream->avail_in = (uInt)(gunzip->packed.length - gunzip->position);
	stream->next_out = (Bytef *)buffer_reserve(text, STEP_BYTES);
	stream->avail_out = STEP_BYTES;
	status = inflate(stream, Z_SYNC_FLUSH);
	gunzip->position = gunzip->packed.length - stream->avail_in;
	gunzip->crc = libdeflate_crc32(gunzip->crc, text->data + text->length,
				       STEP_BYTES - stream->avail_out);
	text->length += STEP_BYTES - stream->avail_out;
	gunzip->text_bytes += STEP_BYTES - stream->avail_out;
	if (status != Z_STREAM_END)
		return status;
	/* The length matters too: where it was cut off, the next member's start has been taken. */
	memcpy(trailer, stream->next_in - sizeof(trailer), sizeof(trailer));
	return le32toh(trailer[0]) == gunzip->crc &&
			       le32toh(trailer[1]) == (uint32_t)stream->total_out ?
		       status :
		       Z_DATA_ERROR;
}

/* Tells a torn member with others after it from the unfinished last one. */
static bool member_follows(const struct gunzip *gunzip)
{
	struct span rest = span_after(buffer_span(&gunzip->packed), gunzip->retry_position);

	/* The fourth byte, the flags, is 0 in the members of a log. */
	return memmem(rest.data, rest.length, GZIP_MAGIC, MAGIC_BYTES + 1);
}

enum gunzip_result gunzip_unpack(struct gunzip *gunzip, bool at_end, struct buffer *text)
{
	for (size_t length = text->length; text->length == length;) {
		bool has_member = gunzip->in_member || start_member(gunzip);
		int status;

		if (gunzip->damage_untold) {
			gunzip->damage_untold = false;
			return GUNZIP_DAMAGE;
		}
		if (!has_member)
			return GUNZIP_HUNGRY;
		status = unpack_whole_member(gunzip, text) ? Z_STREAM_END :
							     inflate_step(gunzip, text);
		if (status == Z_BUF_ERROR && !(at_end && member_follows(gunzip)))
			return GUNZIP_HUNGRY;
		if (status != Z_OK && status != Z_STREAM_END) {
			give_up_member(gunzip);
			continue;
		}
		gunzip->in_member = status == Z_OK;
		gunzip->searching &= text->length == length;
	}
	/* By what was unpacked, as a whole file may have been fed at once. */
	if (gunzip->text_bytes >
	    RATIO_FREE_BYTES + (next_offset(gunzip) - gunzip->first_offset) * GUNZIP_RATIO_MAX)
		return GUNZIP_BOMB;
	return GUNZIP_TEXT;
}
