#include "lib/log/format.h"

#include <ctype.h>
#include <libdeflate.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"

#define TEXT_MEMBER(member) offsetof(struct run, member), sizeof(((struct run *)0)->member)
#define NUMBER_MEMBER(member) offsetof(struct run, member), 0

const struct header_line header_lines[] = {
	{ "HOST", TEXT_MEMBER(host) },
	{ "BOOT_ID", TEXT_MEMBER(boot_id) },
	{ "CPU_NAME", TEXT_MEMBER(cpu_name) },
	{ "CPU_TYPE", TEXT_MEMBER(cpu_type) },
	{ "CLOCK_HZ", NUMBER_MEMBER(clock_hz) },
	{ "SOCKETS", NUMBER_MEMBER(sockets) },
	{ "NUMA_DOMAINS", NUMBER_MEMBER(numa_domains) },
	{ "INTERVAL_NS", NUMBER_MEMBER(interval_ns) },
	{ "TICKS_PER_S", NUMBER_MEMBER(ticks_per_s) },
	{ 0 },
};

const char *const field_kind_names[] = {
	[FIELD_COUNT] = "count",
	[FIELD_LEVEL] = "level",
	[FIELD_PEAK] = "peak",
	[FIELD_LAST] = "level", /* the word time=last follows: 0.2.0 refuses a fourth kind */
	NULL,
};

const char *const field_across_names[] = {
	[ACROSS_SUM] = "sum",
	[ACROSS_MEAN] = "mean",
	[ACROSS_MAX] = "max",
	[ACROSS_NONE] = "none",
	NULL,
};

bool log_scope_is_valid(const char *scope)
{
	/* In capitals, these start other lines of a log. */
	static const char *const taken[] = { "bpfsample", "begin",   "timestamp", "perfquery",
					     "record",	  "newlink", "note",	  "fine",
					     "ticks",	  "steps",   "index",	  "end" };

	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		if (strcmp(scope, taken[i]) == 0)
			return false;
	return islower((unsigned char)scope[0]) && strlen(scope) <= NAME_MAX_BYTES &&
	       !scope[strspn(scope, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

static void add_escaped(struct buffer *out, const char *text, unsigned char lowest_plain)
{
	bool is_none;

	buffer_add_char(out, ' ');
	if (!text || !text[0]) {
		buffer_add(out, LOG_NONE);
		return;
	}
	is_none = span_is(span_of(text), LOG_NONE);
	for (const char *at = text; *at; at++) {
		unsigned char c = (unsigned char)*at;
		/* Scripts find an interface with `grep ib0:`, which the port qib0:1 must not match.
		 */
		bool like_interface = c == ':' && strstr(text, "ib");

		if (c < lowest_plain || c == '%' || c == 0x7f || like_interface || is_none) {
			buffer_add_char(out, '%');
			buffer_add_hex(out, c, 2);
		} else {
			buffer_add_char(out, *at);
		}
	}
}

void log_add_word(struct buffer *out, const char *text)
{
	add_escaped(out, text, ' ' + 1);
}

void log_add_text(struct buffer *out, const char *text)
{
	add_escaped(out, text, ' ');
}

static bool is_hex(struct span text)
{
	for (size_t i = 0; i < text.length; i++)
		if (!isxdigit((unsigned char)text.data[i]))
			return false;
	return true;
}

bool log_unescape(struct span written, char *out, size_t size)
{
	size_t length = 0;

	if (span_is(written, LOG_NONE))
		written.length = 0;
	for (size_t i = 0; i < written.length; i++) {
		char c = written.data[i];

		if (c == '%' && i + 2 < written.length &&
		    is_hex((struct span){ written.data + i + 1, 2 })) {
			c = (char)strtol((char[]){ written.data[i + 1], written.data[i + 2], 0 },
					 NULL, 16);
			i += 2;
		}
		if (!c || length + 1 == size)
			return false;
		out[length++] = c;
	}
	out[length] = '\0';
	return true;
}

uint32_t log_crc(struct span text)
{
	return libdeflate_crc32(0, text.data, text.length);
}

bool log_is_closing_line(struct span line)
{
	struct span rest = line, crc;
	uint64_t sequence;

	span_take_word(&rest);
	if (!span_starts(line, LOG_HEADER_END) &&
	    !(span_starts(line, LOG_RECORD_END) && span_take_u64(&rest, &sequence)))
		return false;
	crc = span_trim(rest);
	return crc.length == LOG_CRC_DIGITS && is_hex(crc);
}
