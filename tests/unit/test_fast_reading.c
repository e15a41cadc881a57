/* The fast ways through a log's text give what the plain ones do. */
#include "unit.h"

#include <libdeflate.h>
#include <sys/param.h>

#include "lib/log/digits.h"
#include "lib/log/gunzip.h"

static void test_numbers_are_those_of_span_take_u64(void **state)
{
	static const char others[] = " \t/:-\xb0\xff";
	uint64_t seed = 1, long_count = 0;

	for (int round = 0; round < 200000; round++) {
		size_t length = random_below(&seed, 24);
		AUTO_FREE char *text = xcalloc(length, 1);
		struct span fast = { text, length }, plain = fast;
		uint64_t fast_number = 0, plain_number = 0;

		for (size_t i = 0; i < length; i++)
			text[i] = (char)(random_below(&seed, 12) ?
						 (i ? '0' + (int)random_below(&seed, 10) : ' ') :
						 others[random_below(&seed, sizeof(others))]);
		assert_int_equal(log_take_u64(&fast, &fast_number),
				 span_take_u64(&plain, &plain_number));
		assert_int_equal(fast_number, plain_number);
		assert_ptr_equal(fast.data, plain.data);
		assert_int_equal(fast.length, plain.length);
		long_count += fast_number > UINT64_MAX / 2;
	}
	assert_true(long_count > 100);
}

static bool is_damaged(struct span packed, size_t text_bytes)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct gunzip *gunzip = gunzip_new(0);
	enum gunzip_result result = GUNZIP_HUNGRY;

	/* In pieces that cut the trailer too. */
	for (size_t fed = 0; fed < packed.length && result == GUNZIP_HUNGRY; fed += 5) {
		gunzip_feed(gunzip,
			    (struct span){ packed.data + fed, MIN(5, packed.length - fed) });
		while ((result = gunzip_unpack(gunzip, false, &text)) == GUNZIP_TEXT)
			;
	}
	gunzip_free(gunzip);
	assert_int_equal(text.length, text_bytes);
	return result == GUNZIP_DAMAGE;
}

static void test_a_member_that_comes_in_pieces_has_its_trailer_checked(void **state)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(0);
	char text[1000] = "stored as it is", packed[1100];
	size_t size =
		libdeflate_gzip_compress(compressor, text, sizeof(text), packed, sizeof(packed));

	libdeflate_free_compressor(compressor);
	assert_false(is_damaged((struct span){ packed, size }, sizeof(text)));
	/* In the text, the CRC and the length. */
	for (size_t back = 1; back < 12; back++) {
		packed[size - back] ^= 1;
		assert_true(is_damaged((struct span){ packed, size }, sizeof(text)));
		packed[size - back] ^= 1;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_numbers_are_those_of_span_take_u64),
		cmocka_unit_test(test_a_member_that_comes_in_pieces_has_its_trailer_checked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
