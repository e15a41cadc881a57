#include "unit.h"

#include "sampler/node/formats.h"
#include "sampler/node/smbios.h"

#define DEVICE_BYTES 0x5c
#define DDR4 0x1a

static void put(uint8_t *fields, size_t offset, size_t bytes, uint64_t number)
{
	for (size_t i = 0; i < bytes; i++)
		fields[offset + i] = (uint8_t)(number >> 8 * i);
}

static void add_device(struct buffer *table, uint8_t length, uint64_t mib, uint64_t speed)
{
	static const char strings[] = "Maker\0SERIAL\0ASSET\0Part   \0";
	uint8_t fields[DEVICE_BYTES] = { 17, length, [0x12] = DDR4, [0x17] = 1, 2, 3, 4, 2 };

	put(fields, 0x0c, 2, mib < 0x7fff ? mib : 0x7fff);
	put(fields, 0x1c, 4, mib < 0x7fff ? 0 : mib);
	put(fields, 0x15, 2, speed < 0xffff ? speed : 0xffff);
	put(fields, 0x54, 4, speed < 0xffff ? 0 : speed);
	buffer_add_span(table, (struct span){ (const char *)fields, length });
	buffer_add_span(table, (struct span){ strings, sizeof(strings) });
}

/* From a copy of the exact size, so that the sanitizer sees any read past the end. */
static struct item *parse(struct span table)
{
	AUTO_FREE char *copy = memcpy(xcalloc(table.length ?: 1, 1), table.data, table.length);
	struct item *memory = item_new();

	smbios_describe_modules((struct span){ copy, table.length }, memory);
	return memory;
}

static uint64_t count_slots(const struct item *memory)
{
	uint64_t slots = item_number(memory, "empty_slots");

	item_for_each (module, item_find(memory, "modules"))
		slots += item_number(module, "count");
	return slots;
}

static void random_modules_add_up(void **state)
{
	static const uint64_t sizes_mib[] = { 0, 512, 16384, 32766, 32767, 32768, 1 << 20 };
	AUTO_BUFFER struct buffer table = { 0 };
	uint64_t seed = 1;

	for (int round = 0; round < 500; round++) {
		uint64_t slots = 1 + random_below(&seed, 32), bytes = 0, speeds = 0;
		struct item *memory;

		buffer_clear(&table);
		for (uint64_t i = 0; i < slots; i++) {
			uint64_t mib = sizes_mib[random_below(&seed, ARRAY_SIZE(sizes_mib))];
			uint64_t speed = random_below(&seed, 2) ? 3200 : 70000;

			add_device(&table, DEVICE_BYTES, mib, speed);
			bytes += mib << 20;
			speeds += mib ? speed : 0;
		}
		memory = parse(buffer_span(&table));
		assert_int_equal(count_slots(memory), slots);
		item_for_each (module, item_find(memory, "modules")) {
			bytes -= item_number(module, "count") * item_number(module, "size_bytes");
			speeds -= item_number(module, "count") *
				  item_number(module, "rated_mt_per_s");
			assert_string_equal(item_text(module, "part"), "Part");
		}
		assert_int_equal(bytes, 0);
		assert_int_equal(speeds, 0);
		item_free(memory);
	}
}

static void an_old_structure_gives_only_the_fields_it_has(void **state)
{
	AUTO_BUFFER struct buffer table = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };
	struct item *memory;

	add_device(&table, 0x15, 1024, 3200);
	memory = parse(buffer_span(&table));
	format_members(item_find(memory, "modules"), 0, &text);
	assert_string_equal(buffer_string(&text), "- type DDR4, size 1 GiB, count 1\n");
	item_free(memory);
}

static void a_cut_table_gives_its_whole_structures(void **state)
{
	AUTO_BUFFER struct buffer table = { 0 };

	for (int i = 0; i < 3; i++)
		add_device(&table, DEVICE_BYTES, 8192, 3200);
	for (size_t length = 0; length <= table.length; length++) {
		struct item *memory = parse((struct span){ table.data, length });

		assert_int_equal(count_slots(memory), length / (table.length / 3));
		item_free(memory);
	}
}

static void damaged_tables_are_read_safely(void **state)
{
	AUTO_BUFFER struct buffer table = { 0 };
	AUTO_BUFFER struct buffer damaged = { 0 };
	uint64_t seed = 2;

	for (int i = 0; i < 4; i++)
		add_device(&table, i % 2 ? DEVICE_BYTES : 0x22, 65536, 3200);
	for (int round = 0; round < 20000; round++) {
		struct item *memory;

		random_damage(&seed, buffer_span(&table), &damaged);
		memory = parse(buffer_span(&damaged));
		assert_true(count_slots(memory) <= 5);
		item_free(memory);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_modules_add_up),
		cmocka_unit_test(an_old_structure_gives_only_the_fields_it_has),
		cmocka_unit_test(a_cut_table_gives_its_whole_structures),
		cmocka_unit_test(damaged_tables_are_read_safely),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
