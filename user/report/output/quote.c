#include "report/output/quote.h"

#include "base/number.h"

#define REPLACEMENT "\xef\xbf\xbd"

/* The length of the valid sequence of several bytes that starts here, or 0. */
static size_t sequence_length(const unsigned char *at)
{
	static const uint32_t lowest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
	uint32_t code = at[0] & (0x7f >> length);

	if (at[0] < 0xc0 || at[0] > 0xf4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (at[i] & 0x3f);
	}
	if (code < lowest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return length;
}

static void add_text(struct buffer *out, const char *text, void (*add_ascii)(struct buffer *, char))
{
	while (*text) {
		size_t length = sequence_length((const unsigned char *)text);

		if (!(*text & 0x80))
			add_ascii(out, *text);
		else if (length)
			buffer_add_span(out, (struct span){ text, length });
		else
			buffer_add(out, REPLACEMENT);
		text += length ? length : 1;
	}
}

static bool is_control(char c)
{
	return c < ' ' || c == 0x7f;
}

static void add_csv_char(struct buffer *out, char c)
{
	if (c == '"')
		buffer_add_char(out, c);
	buffer_add_char(out, (char)(is_control(c) ? '?' : c));
}

void quote_csv(struct buffer *out, const char *text)
{
	/* Some spreadsheets split at semicolons too. */
	bool needs_quotes = strpbrk(text, ",\";");
	char first = text[strspn(text, " ")];

	buffer_add_repeated(out, '"', needs_quotes);
	if (first && strchr("=+-@", first))
		buffer_add_char(out, '\'');
	add_text(out, text, add_csv_char);
	buffer_add_repeated(out, '"', needs_quotes);
}

static void add_json_char(struct buffer *out, char c)
{
	if (is_control(c) || c == '<') {
		buffer_add(out, "\\u");
		buffer_add_hex(out, (uint64_t)c, 4);
		return;
	}
	if (c == '"' || c == '\\')
		buffer_add_char(out, '\\');
	buffer_add_char(out, c);
}

void quote_json(struct buffer *out, const char *text)
{
	buffer_add_char(out, '"');
	add_text(out, text, add_json_char);
	buffer_add_char(out, '"');
}

static void add_prom_char(struct buffer *out, char c)
{
	if (c == '"' || c == '\\' || c == '\n')
		buffer_add_char(out, '\\');
	buffer_add_char(out, (char)(c == '\n' ? 'n' : is_control(c) ? '?' : c));
}

void quote_prom(struct buffer *out, const char *text)
{
	buffer_add_char(out, '"');
	add_text(out, text, add_prom_char);
	buffer_add_char(out, '"');
}

static void add_influx_char(struct buffer *out, char c)
{
	if (c == ' ' || c == ',' || c == '=')
		buffer_add_char(out, '\\');
	buffer_add_char(out, (char)(is_control(c) || c == '\\' || c == '"' ? '?' : c));
}

void quote_influx(struct buffer *out, const char *text)
{
	add_text(out, text, add_influx_char);
}
