#include "unit.h"

#include <unistd.h>

#include "sampler/node/describe.h"
#include "sampler/node/formats.h"
#include "sampler/node/node.h"

static void header_facts_are_those_of_the_full_description(void **state)
{
	struct item *node = describe_in_full();
	struct run run = { 0 };

	node_describe(&run);
	assert_true(run.fact_count >= 8);
	for (size_t i = 0; i < run.fact_count; i++)
		assert_string_equal(run.facts[i].text, item_text(node, run.facts[i].key));
	assert_string_equal(run.host, item_text(node, "host.name"));
	assert_int_equal(strlen(run.boot_id), 36);
	assert_true(run.cpu_name[0] && run.cpu_type[0] && run.sockets);
	assert_int_equal(run.ticks_per_s, sysconf(_SC_CLK_TCK));
	assert_int_equal(item_number(node, "cpu.threads"), sysconf(_SC_NPROCESSORS_ONLN));
	run_clear(&run);
	item_free(node);
}

static void notes_keep_three_digits_on_a_large_machine(void **state)
{
	struct item *node = item_new();
	AUTO_BUFFER struct buffer out = { 0 };
	struct span rest, line;
	size_t notes = 0;

	for (uint64_t id = 0; id < 256; id++)
		item_add_number(
			item_add_entry(item_list(item_object(node, "memory"), "numa_nodes")), "id",
			id);
	format_info_spec(node, &out);
	for (rest = buffer_span(&out); span_take_line(&rest, &line);) {
		char start[64];

		snprintf(start, sizeof(start), "notes_plat_sysinfo_%03zu = ", notes);
		notes += span_starts(line, start);
	}
	assert_in_range(notes, 257, 999);
	item_free(node);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(header_facts_are_those_of_the_full_description),
		cmocka_unit_test(notes_keep_three_digits_on_a_large_machine),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
