/* Given other tools' values, our text must be theirs, character for character. */
#include "lib/base/number.h"
#include "lib/log/encode.h"
#include "lib/log/format.h"
#include "lib/model/meminfo.h"
#include "lib/pmu/machine.h"
#include "unit.h"

static const char *after(const char *text, const char *mark)
{
	const char *found = strstr(text, mark);

	assert_non_null(found);
	return found + strlen(mark);
}

static void haswell_icache_tables_equal_likwids(void **state)
{
	AUTO_BUFFER struct buffer theirs = { 0 }, ours = { 0 };
	struct run run = { .cpu_name = "Intel(R) Core(TM) i7-4770S CPU @ 3.10GHz",
			   .cpu_type = "Intel Core Haswell processor",
			   .clock_hz = 3092714726 };
	struct tables tables = { 0 };
	struct record rec = { 0 };
	struct block *block;
	struct machine haswell = { .model = cpu_model_find(span_of("haswell")), .on_paper = true };
	struct group *group;
	struct error err;

	read_reference_or_skip("likwid/rebuilt_seed002.txt", &theirs);
	assert_int_equal(group_resolve_on(&haswell, "ICACHE", &group, &err), EVENT_OK);
	block = record_add_block(&rec, run_add_schema(&run, group->schema), "ICACHE");
	group->schema = NULL;
	group_free(group);
	for (int cpu = 0; cpu < 8; cpu++)
		block_add_row(block, cpu, 45967800000);
	for (size_t i = 0; i < block->schema->field_count; i++) {
		struct span line =
			span_of(after(buffer_string(&theirs), block->schema->fields[i].counter));

		for (size_t cpu = 0; cpu < 8; cpu++) {
			uint64_t count = 0;

			span_take_until(&line, '|');
			assert_true(span_take_u64(&line, &count));
			block_values(block, cpu)[i] = value_ok(count);
		}
	}
	tables_add(&tables, &run, &rec, &ours);
	assert_string_equal(buffer_string(&ours), buffer_string(&theirs));
	tables_free(&tables);
	record_free(&rec);
	run_clear(&run);
}

static void cells_without_a_number_stay_out_of_the_statistics(void **state)
{
	const struct field fields[] = { { .name = "A", .counter = "X" },
					{ .name = "B", .counter = "Y" } };
	struct schema *schema = schema_new("counter", "G", fields, 2);
	AUTO_BUFFER struct buffer text = { 0 };
	struct tables tables = { 0 };
	struct record rec = { 0 };
	struct block *block = record_add_block(&rec, schema, "G\nEND");
	struct error err;

	assert_int_equal(schema_add_metric(schema, "inverse", "-1/X", &err), 0);
	block_add_row(block, 0, 1)[0] = value_ok(0);
	block_add_row(block, 2, 1);
	block_add_row(block, 10, 1)[0] = (struct value){ 8, STATE_SCALED };
	tables_add(&tables, &(struct run){ 0 }, &rec, &text);
	assert_contains(buffer_string(&text), "CPU clock:\t-\n");
	assert_contains(text.data, "Group 1: G?END\n");
	assert_contains(text.data, "| Event | Counter | Core 0 | Core 2 | Core 10 |\n");
	assert_contains(text.data, "|   A   |    X    |      0 |    -   |       8 |\n");
	assert_contains(text.data, "| A STAT |    X    |   8 |   0 |   8 |   4 |\n");
	assert_contains(text.data, "| B STAT |    Y    |  -  |  -  |  -  |  -  |\n");
	assert_contains(text.data, "| inverse |    -   |    -   | -0.1250 |\n");
	assert_contains(text.data, "| inverse STAT | -0.1250 | -0.1250 | -0.1250 | -0.1250 |\n");
	assert_contains(text.data, "NOTE scaled");
	tables_free(&tables);
	record_free(&rec);
	schema_free(schema);
}

static void copy_between(const char *text, const char *start, const char *end, struct buffer *out)
{
	const char *first = after(text, start) - strlen(start);

	buffer_add_span(out,
			(struct span){ first, (size_t)(after(first, end) - first) - strlen(end) });
}

/* test_port_counters.c has the port blocks themselves. */
static void record_starts_as_a_snapshot_file(void **state)
{
	/* Kilobytes that round down to the file's megabytes. */
	static const char meminfo[] =
		"MemTotal:       131814900 kB\nMemFree:        116124500 kB\n"
		"MemAvailable:   115637300 kB\nBuffers:          100000 kB\nCached:          1348500 kB\n"
		"SwapCached:          777 kB\nSwapTotal:       4194300 kB\nSwapFree:        4194300 kB\n"
		"Dirty:                 4 kB\nShmem:           1100900 kB\nSReclaimable:     200000 kB\n";
	const struct record rec = { .start_ms = 1545269519867,
				    .end_ms = 1545269529922,
				    .elapsed_ns = 10055000000 };
	AUTO_BUFFER struct buffer theirs = { 0 }, ours = { 0 };
	struct snapshot opening = { 0 }, closing = { 0 };
	struct value levels[MEMORY_LEVELS];
	const char *text;

	read_reference_or_skip("snapshot/rebuilt_seed000.txt", &theirs);
	text = buffer_string(&theirs);
	copy_between(text, "# Port", "PERFQUERY", &opening.ports);
	copy_between(after(text, "PERFQUERY 10"), "# Port", "Inter-|", &closing.ports);
	copy_between(text, "Inter-|", "              total", &closing.netdev);
	buffer_add(&closing.stat, after(text, "\ncpu  ") - strlen("cpu  "));
	meminfo_parse(span_of(meminfo), levels);
	meminfo_format_free(levels, &closing.memory);

	encode_record(&(struct log_entry){ &(struct run){ .host = "" }, &rec, &opening, &closing, 1,
					   0, 0, .steps = NULL },
		      0, NULL, &ours);
	assert_true(span_starts(span_after(buffer_span(&ours), theirs.length), "RECORD "));
	ours.length = theirs.length;
	assert_string_equal(buffer_string(&ours), text);
	snapshot_free(&opening);
	snapshot_free(&closing);
}

static void damaged_meminfo_gives_whole_lines_or_none(void **state)
{
	AUTO_BUFFER struct buffer real = { 0 }, damaged = { 0 }, text = { 0 };
	uint64_t seed = 4;

	assert_int_equal(file_read("/proc/meminfo", 1 << 16, &real), 0);
	for (int round = 0; round < 5000; round++) {
		struct value levels[MEMORY_LEVELS];

		random_damage(&seed, buffer_span(&real), &damaged);
		meminfo_parse(buffer_span(&damaged), levels);
		buffer_clear(&text);
		meminfo_format_free(levels, &text);
		if (levels[MEMORY_USED].state == STATE_OK)
			assert_true(levels[MEMORY_USED].count <= levels[MEMORY_TOTAL].count);
		else
			assert_int_equal(text.length, 0);
	}
}

static void any_name_is_one_word_and_reads_back(void **state)
{
	static const char alphabet[] = "ib0:%- \n\t\x7f\xc3"
				       "2a";
	AUTO_BUFFER struct buffer text = { 0 };
	uint64_t seed = 5;

	for (int round = 0; round < 20000; round++) {
		char name[8] = "", again[8];
		struct span rest, word;

		for (size_t i = random_below(&seed, sizeof(name)); i--;)
			name[i] = alphabet[random_below(&seed, sizeof(alphabet) - 1)];
		buffer_clear(&text);
		log_add_word(&text, name);
		assert_null(strstr(buffer_string(&text), "ib0:"));
		rest = buffer_span(&text);
		word = span_take_word(&rest);
		assert_int_equal(rest.length, 0);
		assert_true(log_unescape(word, again, sizeof(again)));
		assert_string_equal(again, name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(haswell_icache_tables_equal_likwids),
		cmocka_unit_test(cells_without_a_number_stay_out_of_the_statistics),
		cmocka_unit_test(record_starts_as_a_snapshot_file),
		cmocka_unit_test(damaged_meminfo_gives_whole_lines_or_none),
		cmocka_unit_test(any_name_is_one_word_and_reads_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
