#include "unit.h"

#include <iconv.h>

#include "lib/base/json.h"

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(special_characters_are_escaped),
		cmocka_unit_test(printable_text_has_no_control_character),
		cmocka_unit_test(exactly_the_text_that_iconv_accepts_is_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
