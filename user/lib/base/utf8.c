#include "lib/base/utf8.h"

size_t utf8_length(struct span text)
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

size_t utf8_copy_printable(struct span text, char *out)
{
	const uint8_t *bytes = (const uint8_t *)text.data;
	size_t length = 0;

	/* Most names are plain ASCII to their end. */
	for (; length < text.length && (uint8_t)(bytes[length] - ' ') < 0x7f - ' '; length++)
		out[length] = (char)bytes[length];
	for (size_t i = length; i < text.length; i++) {
		/* U+0080 to U+009F are control characters too. */
		bool is_wide_control = bytes[i] == 0xc2 && i + 1 < text.length &&
				       bytes[i + 1] >> 5 == 4;

		out[length++] = (char)(is_wide_control || bytes[i] < ' ' || bytes[i] == 0x7f ?
					       '?' :
					       bytes[i]);
		i += is_wide_control;
	}
	return length;
}
