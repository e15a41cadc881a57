#include "unit.h"

#include <iconv.h>
#include <math.h>

#include "lib/base/json.h"
#include "lib/base/row_writer.h"

static void check(struct span text, const char *expected)
{
	AUTO_BUFFER struct buffer out = { 0 };

	json_add_string(&out, text);
	assert_string_equal(buffer_string(&out), expected);
}

static void special_characters_are_escaped(void **state)
{
	check(span_of(""), "\"\"");
	check(span_of("a\"b\\c\n</"), "\"a\\\"b\\\\c\\u000a\\u003c/\"");
	check((struct span){ "\0", 1 }, "\"\\u0000\"");
	check(span_of("\xc3\xa4\xc3"), "\"\xc3\xa4\\ufffd\"");
}

static void printable_text_has_no_control_character(void **state)
{
	AUTO_BUFFER struct buffer out = { 0 };

	buffer_add_printable(&out, "a\033[\x7f\xc2\x9b\xc2\xb5\xc3\x9b\xc2");
	assert_string_equal(buffer_string(&out), "a?[??\xc2\xb5\xc3\x9b\xc2");
}

static bool is_utf8(iconv_t converter, struct span text)
{
	char wide[512], *in = (char *)text.data, *out = wide;
	size_t room = sizeof(wide);

	return iconv(converter, &in, &text.length, &out, &room) != (size_t)-1;
}

static void exactly_the_text_that_iconv_accepts_is_kept(void **state)
{
	static const char edges[] = "a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xed\xef\xf0\xf4"
				    "\xf5\xf8\xff";
	iconv_t converter = iconv_open("UTF-16", "UTF-8");
	AUTO_BUFFER struct buffer out = { 0 };
	uint64_t seed = 1;

	for (int round = 0; round < 100000; round++) {
		char bytes[5];
		struct span text = { bytes, 1 + random_below(&seed, sizeof(bytes)) };

		for (size_t i = 0; i < text.length; i++)
			bytes[i] = edges[random_below(&seed, sizeof(edges) - 1)];
		buffer_clear(&out);
		json_add_string(&out, text);
		assert_true(is_utf8(converter, buffer_span(&out)));
		assert_int_equal(out.length == text.length + 2, is_utf8(converter, text));
	}
	iconv_close(converter);
}

static void commas_survive_an_emptied_buffer(void **state)
{
	AUTO_BUFFER struct buffer out = { 0 };
	struct json json = { .out = &out };

	json_open(&json, NULL, '{');
	json_open(&json, "none", '[');
	json_close(&json, ']');
	json_open(&json, "list", '[');
	json_u64(&json, NULL, UINT64_MAX);
	assert_string_equal(buffer_string(&out), "{\"none\":[],\"list\":[18446744073709551615");
	buffer_clear(&out);
	json_double(&json, NULL, NAN);
	json_double(&json, NULL, 0.5);
	json_close(&json, ']');
	json_text(&json, "a\"", NULL);
	json_bool(&json, "b", true);
	json_close(&json, '}');
	assert_string_equal(buffer_string(&out), ",null,0.5],\"a\\\"\":null,\"b\":true}");
}

static void check_rows(enum row_format format, const char *expected)
{
	AUTO_BUFFER struct buffer out = { 0 };
	struct row_writer row = { format, (const char *const[]){ "a", "b", "c", NULL }, &out, 0 };

	row_heading(&row);
	for (int has_values = 1; has_values >= 0; has_values--) {
		row_text(&row, has_values ? "=x,y" : NULL);
		row_decimal(&row, has_values, 1500, 3);
		row_double(&row, has_values ? -2.5 : INFINITY);
		row_end(&row);
	}
	assert_string_equal(buffer_string(&out), expected);
}

static void the_same_calls_give_csv_and_json_lines(void **state)
{
	check_rows(ROW_CSV, "a,b,c\n\"'=x,y\",1.500,-2.5\n,,\n");
	check_rows(ROW_JSON, "{\"a\":\"=x,y\",\"b\":1.500,\"c\":-2.5}\n"
			     "{\"a\":null,\"b\":null,\"c\":null}\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(special_characters_are_escaped),
		cmocka_unit_test(printable_text_has_no_control_character),
		cmocka_unit_test(exactly_the_text_that_iconv_accepts_is_kept),
		cmocka_unit_test(commas_survive_an_emptied_buffer),
		cmocka_unit_test(the_same_calls_give_csv_and_json_lines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
