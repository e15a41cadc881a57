#include "sampler/sources/ports/perfquery.h"
#include "unit.h"

static void take_counter(struct span line, struct port_reading *reading)
{
	struct span label = span_take_until(&line, ':');

	while (span_starts(line, "."))
		line = span_after(line, 1);
	for (size_t i = 0; i < PORT_COUNTERS; i++) {
		if (!span_is(label, port_counters[i].label))
			continue;
		assert_true(span_to_u64(line, &reading->values[i].count));
		reading->values[i].state = STATE_OK;
		reading->wide_errors |= i >= PORT_FIRST_ERROR;
	}
}

static unsigned number_after(const char *heading, const char *word, unsigned *found)
{
	const char *at = strstr(heading, word);

	*found += at != NULL;
	return at ? (unsigned)strtoul(at + strlen(word), NULL, 0) : 0;
}

static void take_heading(struct span line, struct port_reading *reading)
{
	AUTO_FREE char *heading = span_dup(line);
	unsigned found = 0, lid = number_after(heading, "Lid ", &found);

	port_reading_clear(reading, lid, number_after(heading, " port ", &found));
	assert_int_equal(found, 2);
	reading->cap_masks[0] = number_after(heading, "CapMask: ", &reading->cap_mask_count);
	reading->cap_masks[1] = number_after(heading, "CapMask2: ", &reading->cap_mask_count);
}

static void assert_reprinted(const char *name)
{
	AUTO_BUFFER struct buffer file = { 0 }, expected = { 0 }, printed = { 0 };
	struct port_reading reading;
	struct span rest, line;

	read_reference_or_skip(name, &file);
	port_reading_clear(&reading, 0, 0);
	for (rest = buffer_span(&file); span_take_line(&rest, &line);) {
		if (span_starts(line, "#")) {
			perfquery_format(&reading, &printed);
			take_heading(line, &reading);
		} else if (memmem(line.data, line.length, ":..", 3)) {
			take_counter(line, &reading);
		} else {
			continue;
		}
		buffer_printf(&expected, "%.*s\n", SPAN_ARG(line));
	}
	perfquery_format(&reading, &printed);
	assert_true(expected.length > 0);
	assert_string_equal(buffer_string(&printed), buffer_string(&expected));
}

static void prints_real_blocks_character_for_character(void **state)
{
	assert_reprinted("snapshot/rebuilt_seed000.txt");
	assert_reprinted("snapshot/parts/perfquery_x_capmask2.txt");
	assert_reprinted("snapshot/parts/perfquery_x_capmask5300.txt");
	assert_reprinted("snapshot/parts/perfquery_x_two_ports.txt");
}

static void prints_only_what_was_read(void **state)
{
	AUTO_BUFFER struct buffer out = { 0 };
	struct port_reading reading;

	port_reading_clear(&reading, 25, 2);
	reading.values[PORT_SYMBOL_ERRORS] = value_ok(3);
	perfquery_format(&reading, &out);
	assert_int_equal(out.length, 0);

	reading.values[PORT_RCV_DATA] = port_counter_value(UINT32_MAX, 32);
	perfquery_format(&reading, &out);
	assert_string_equal(buffer_string(&out), "# Port extended counters: Lid 25 port 2\n"
						 "PortSelect:......................2\n"
						 "CounterSelect:...................0x0000\n"
						 "PortRcvData:.....................4294967295\n");
}

static void prints_masks_as_printf_does(void **state)
{
	AUTO_BUFFER struct buffer out = { 0 };
	struct port_reading reading;
	uint64_t seed = 1;
	char expected[64];

	port_reading_clear(&reading, 1, 1);
	reading.values[PORT_XMIT_DATA] = value_ok(0);
	reading.cap_mask_count = 2;
	for (int round = 0; round < 1000; round++) {
		for (size_t i = 0; i < 2; i++)
			reading.cap_masks[i] = (uint32_t)random_next(&seed) >>
					       random_below(&seed, 32);
		snprintf(expected, sizeof(expected), " (CapMask: 0x%02X CapMask2: 0x%07X)\n",
			 reading.cap_masks[0], reading.cap_masks[1]);
		buffer_clear(&out);
		perfquery_format(&reading, &out);
		assert_contains(buffer_string(&out), expected);
	}
}

static void rises_are_real_or_say_why_not(void **state)
{
	static const struct {
		enum port_counter_id id;
		unsigned bits;
		uint64_t before, after;
		struct value rise;
	} cases[] = {
		{ PORT_XMIT_DATA, 64, 153811067886087, 153811067886760, { 2692, STATE_OK } },
		{ PORT_XMIT_PACKETS, 64, 5, 16, { 11, STATE_OK } },
		{ PORT_RCV_DATA, 64, 0, UINT32_MAX, { 4ULL * UINT32_MAX, STATE_OK } },
		{ PORT_RCV_DATA, 64, 0, 1ULL << 62, { 0, STATE_SATURATED } },
		{ PORT_RCV_DATA, 32, 7, UINT32_MAX, { 0, STATE_SATURATED } },
		{ PORT_RCV_DATA, 32, UINT32_MAX, UINT32_MAX, { 0, STATE_SATURATED } },
		{ PORT_RCV_DATA, 32, UINT32_MAX, 7, { 0, STATE_RESET } },
		{ PORT_LINK_DOWNED, 8, 2, 1, { 0, STATE_RESET } },
		{ PORT_EXCESSIVE_BUFFER_OVERRUNS, 4, 14, 15, { 0, STATE_SATURATED } },
	};
	struct port_reading before, after;
	struct value rises[PORT_COUNTERS];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		port_reading_clear(&before, 1, 1);
		after = before;
		before.values[cases[i].id] = port_counter_value(cases[i].before, cases[i].bits);
		after.values[cases[i].id] = port_counter_value(cases[i].after, cases[i].bits);
		after.values[PORT_XMIT_WAIT] = value_ok(9);
		port_reading_rises(&before, &after, rises);
		assert_int_equal(rises[cases[i].id].count, cases[i].rise.count);
		assert_int_equal(rises[cases[i].id].state, cases[i].rise.state);
		assert_int_equal(rises[PORT_XMIT_WAIT].state, STATE_MISSING);
	}
}

static void narrow_errors_are_not_subtracted_from_wide_ones(void **state)
{
	struct port_reading before, after;
	struct value rises[PORT_COUNTERS];

	port_reading_clear(&before, 1, 1);
	before.values[PORT_XMIT_PACKETS] = before.values[PORT_XMIT_WAIT] = value_ok(1);
	after = before;
	after.wide_errors = true;
	port_reading_rises(&before, &after, rises);
	assert_int_equal(rises[PORT_XMIT_PACKETS].state, STATE_OK);
	assert_int_equal(rises[PORT_XMIT_WAIT].state, STATE_MISSING);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(prints_real_blocks_character_for_character),
		cmocka_unit_test(prints_only_what_was_read),
		cmocka_unit_test(prints_masks_as_printf_does),
		cmocka_unit_test(rises_are_real_or_say_why_not),
		cmocka_unit_test(narrow_errors_are_not_subtracted_from_wide_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
