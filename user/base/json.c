#include "base/json.h"

#include "base/number.h"

#define REPLACEMENT_CHARACTER 0xfffd

/* The length of the well-formed multi-byte character that starts `text`, or 0. */
static size_t utf8_length(struct span text)
{
	static const uint32_t lowest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	uint8_t lead = (uint8_t)text.data[0];
	size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
	uint32_t code = lead & (0x7f >> length);

	if (lead < 0xc0 || lead >= 0xf8 || length > text.length)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((text.data[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text.data[i] & 0x3f);
	}
	if (code < lowest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return length;
}

static void add_escaped(struct buffer *out, unsigned code)
{
	buffer_add(out, "\\u");
	buffer_add_hex(out, code, 4);
}

void json_add_string(struct buffer *out, struct span text)
{
	buffer_add_char(out, '"');
	while (text.length) {
		uint8_t byte = (uint8_t)text.data[0];
		size_t length = byte < 0x80 ? 1 : utf8_length(text);

		if (!length) {
			add_escaped(out, REPLACEMENT_CHARACTER);
			length = 1;
		} else if (length > 1) {
			buffer_add_span(out, (struct span){ text.data, length });
		} else if (byte < ' ' || byte == 0x7f || byte == '<') {
			add_escaped(out, byte);
		} else {
			if (byte == '"' || byte == '\\')
				buffer_add_char(out, '\\');
			buffer_add_char(out, (char)byte);
		}
		text = span_after(text, length);
	}
	buffer_add_char(out, '"');
}
