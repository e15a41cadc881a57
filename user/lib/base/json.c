#include "lib/base/json.h"

#include "lib/base/number.h"
#include "lib/base/utf8.h"

#define REPLACEMENT_CHARACTER 0xfffd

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
