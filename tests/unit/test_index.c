/* The hash table, against an array that is indexed by the key. */
#include "unit.h"

#include "lib/base/index.h"

#define KEYS 300

static int items[KEYS];

/* Keys of 0 to 22 bytes that differ only at their end, or only in their length. */
static struct span key_of(size_t number, char text[static 32])
{
	memset(text, 0, 32);
	if (number >= 23)
		text[number % 22] = (char)(number / 22);
	return (struct span){ text, number < 23 ? number : number % 22 + 1 };
}

static bool is_dropped(void *item, void *context)
{
	bool *is_present = context;
	ptrdiff_t number = (int *)item - items;

	is_present[number] = number % 3;
	return !is_present[number];
}

static void it_holds_what_was_added_and_not_removed(void **state)
{
	bool is_present[KEYS] = { false };
	struct index index = { 0 };
	size_t next = 0;
	char text[32];

	for (uint64_t round = 0, seed = 1; round < 20000; round++) {
		size_t number = random_below(&seed, KEYS), count = 0;
		struct span key = key_of(number, text);
		void *expected = is_present[number] ? &items[number] : NULL;
		uint64_t action = random_below(&seed, 200);

		assert_ptr_equal(index_find(&index, key), expected);
		if (action < 120) {
			struct index_entry *entry =
				action % 2 ? index_entry(&index, key) :
					     index_entry_in_order(&index, key, &next);

			assert_ptr_equal(entry->item, expected);
			entry->item = &items[number];
			assert_true(expected ||
				    index.entries[index.count - 1]->item == &items[number]);
			is_present[number] = true;
		} else if (action < 198) {
			assert_ptr_equal(index_remove(&index, key), expected);
			is_present[number] = false;
		} else if (action == 198) {
			index_sort(&index);
		} else {
			index_remove_if(&index, is_dropped, is_present);
		}
		for (size_t i = 0; i < KEYS; i++)
			count += is_present[i];
		assert_int_equal(index.count, count);
		for (size_t i = 0; i < count; i++)
			assert_true(is_present[(int *)index.entries[i]->item - items]);
	}
	index_free(&index, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_holds_what_was_added_and_not_removed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
