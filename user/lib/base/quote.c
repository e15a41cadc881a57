#include "lib/base/quote.h"

#include <ctype.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"
#include "lib/base/utf8.h"

#define REPLACEMENT "\xef\xbf\xbd"

/* Of the printable character that starts here; 0 if none does. */
static size_t printable_length(const char *at)
{
	return *at & 0x80 ? utf8_length((struct span){ at, strnlen(at, UTF8_MAX_BYTES) }) :
			    !iscntrl(*at);
}

static bool starts_formula(const char *text)
{
	/* East Asian spreadsheets take the wide forms for the same. */
	static const char *const signs[] = { "=",      "+",	 "-",	   "@",
					     "\uff1d", "\uff0b", "\uff0d", "\uff20" };

	text += strspn(text, " \"");
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (text[0] == signs[i][0] && span_starts(span_of(text), signs[i]))
			return true;
	return false;
}

void quote_csv(struct buffer *out, const char *text)
{
	bool needs_quotes = strpbrk(text, ",\";");

	buffer_add_repeated(out, '"', needs_quotes);
	for (const char *at = text; *at;) {
		size_t length = printable_length(at);

		/* A spreadsheet that splits at semicolons ignores our quotes, so a formula can
		 * start after each semicolon too. */
		if ((at == text || at[-1] == ';') && starts_formula(at))
			buffer_add_char(out, '\'');
		if (*at == '"')
			buffer_add_char(out, '"');
		if (length)
			buffer_add_span(out, (struct span){ at, length });
		else
			buffer_add(out, *at & 0x80 ? REPLACEMENT : "?");
		at += length ?: 1;
	}
	buffer_add_repeated(out, '"', needs_quotes);
}

static bool looks_escaped(const char *at)
{
	return at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
}

static void add_series_name(struct buffer *out, const char *at, const char *after_backslash,
			    const char *unwritable)
{
	while (*at) {
		size_t length = printable_length(at);

		if (strchr(after_backslash, *at)) {
			buffer_add_char(out, '\\');
			buffer_add_char(out, (char)(*at == '\n' ? 'n' : *at));
		} else if (!length || strchr(unwritable, *at) || looks_escaped(at)) {
			buffer_add_char(out, '%');
			buffer_add_hex(out, (unsigned char)*at, 2);
		} else {
			buffer_add_span(out, (struct span){ at, length });
		}
		at += length ?: 1;
	}
}

void quote_prom(struct buffer *out, const char *text)
{
	buffer_add_char(out, '"');
	add_series_name(out, text, "\"\\\n", "");
	buffer_add_char(out, '"');
}

/* Servers disagree about the meaning of a backslash or quote in a name, so both become %xx. */
void quote_influx(struct buffer *out, const char *text)
{
	add_series_name(out, text, " ,=", "\\\"");
}
