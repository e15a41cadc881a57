#include "lib/base/json.h"

#include <math.h>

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

static void start_line(const struct json *json)
{
	if (!json->indent)
		return;
	buffer_add_char(json->out, '\n');
	buffer_add_repeated(json->out, ' ', (size_t)json->indent * json->depth);
}

struct buffer *json_value(struct json *json, const char *key)
{
	if (json->depth) {
		buffer_add_repeated(json->out, ',', json->has_item);
		start_line(json);
	}
	json->has_item = true;
	if (key) {
		json_add_string(json->out, span_of(key));
		buffer_add(json->out, json->indent ? ": " : ":");
	}
	return json->out;
}

void json_open(struct json *json, const char *key, char bracket)
{
	buffer_add_char(json_value(json, key), bracket);
	json->depth++;
	json->has_item = false;
}

void json_close(struct json *json, char bracket)
{
	json->depth--;
	json->has_item = true;
	start_line(json);
	buffer_add_char(json->out, bracket);
}

void json_text(struct json *json, const char *key, const char *text)
{
	if (text)
		json_add_string(json_value(json, key), span_of(text));
	else
		buffer_add(json_value(json, key), "null");
}

void json_double(struct json *json, const char *key, double number)
{
	if (isfinite(number))
		buffer_add_double(json_value(json, key), number);
	else
		json_text(json, key, NULL);
}

void json_u64(struct json *json, const char *key, uint64_t number)
{
	buffer_add_u64(json_value(json, key), number);
}

void json_bool(struct json *json, const char *key, bool is_true)
{
	buffer_add(json_value(json, key), is_true ? "true" : "false");
}
