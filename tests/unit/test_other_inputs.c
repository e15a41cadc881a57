/* Properties of reading other tools' files, and of the periods that compare intersects. */
#include <inttypes.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "unit.h"

#include "lib/base/cpuset.h"
#include "lib/log/tables.h"
#include "report/import/cells.h"
#include "report/read/input.h"
#include "report/read/periods.h"
#include "report/read/rows.h"
#include "sampler/sources/ports/perfquery.h"

#define ROUNDS 300
#define FIELDS 3

static const struct field fields[FIELDS] = {
	{ .name = "cycles:u", .counter = "PMC0" },
	{ .name = "imc/event=0x04,umask=0x0f/", .counter = "PMC1" },
	{ .name = "L1-icache-loads", .counter = "PMC2" },
};

/* The block that each sample must start with, or NULL. */
struct check {
	const struct block *expected;
	size_t sample_count;
};

static void check_block(const struct run *run, const struct block *block)
{
	struct rows row;

	assert_true(block->row_count > 0);
	for (size_t i = 0; i < block->row_count; i++) {
		assert_true(block->rows[i].cpu < CPUS_MAX);
		assert_true(!i || block->rows[i].cpu > block->rows[i - 1].cpu);
	}
	for (rows_start(&row, run, block); rows_next(&row);)
		for (size_t i = 0; i < block->schema->metric_count; i++)
			assert_true(!state_has_number(row.metrics[i].state) ||
				    __builtin_isfinite(row.metrics[i].number));
}

static void check_sample(void *context, const struct sample *sample)
{
	const struct record *rec = sample->record;
	struct check *check = context;
	const struct block *expected = check->expected, *read = rec->blocks;

	check->sample_count++;
	assert_true(rec->start_ms <= rec->end_ms);
	for (size_t i = 0; i < rec->block_count; i++)
		check_block(sample->run, &rec->blocks[i]);
	if (!expected)
		return;
	assert_int_equal(read->row_count, expected->row_count);
	assert_int_equal(read->schema->field_count, expected->schema->field_count);
	for (size_t i = 0; i < read->schema->field_count; i++) {
		assert_string_equal(read->schema->fields[i].name, expected->schema->fields[i].name);
		for (size_t row = 0; row < read->row_count; row++) {
			struct value value = block_values(read, row)[i];

			assert_int_equal(read->rows[row].cpu, expected->rows[row].cpu);
			assert_int_equal(value.count, block_values(expected, row)[i].count);
			assert_int_equal(value.state, block_values(expected, row)[i].state);
		}
	}
}

/* Returns the number of samples. With `expected`, the text must be found whole. */
static size_t read_text(struct span text, const struct block *expected)
{
	AUTO_CLOSE int fd = memfd_create("input", 0);
	struct check check = { expected, 0 };
	struct catalog catalog = { 0 };
	struct input input = { .path = "input",
			       .lines = { .fd = fd },
			       .catalog = &catalog,
			       .sink = { .take = check_sample, .context = &check },
			       .is_quiet = !expected };

	assert_int_equal(pwrite(fd, text.data, text.length, 0), text.length);
	if (input_recognise(&input))
		while (input_step(&input))
			;
	assert_false(expected && input.failed);
	input_close(&input);
	catalog_free(&catalog);
	return check.sample_count;
}

static uint64_t random_count(uint64_t *seed)
{
	return random_next(seed) >> (1 + random_below(seed, 63));
}

static struct block *add_random_block(uint64_t *seed, const struct schema *schema,
				      struct record *rec)
{
	struct block *block = record_add_block(rec, schema, "G");

	for (int cpu = (int)random_below(seed, 9); cpu < 40;
	     cpu += 1 + (int)random_below(seed, 20)) {
		struct value *values = block_add_row(block, cpu, 1000);

		for (size_t i = 0; i < FIELDS; i++)
			if (random_below(seed, 9))
				values[i] = value_ok(random_count(seed));
	}
	return block;
}

static void likwid_tables_are_read_as_drawn(void **state)
{
	struct schema *schema = schema_new("counter", "G", fields, FIELDS);
	struct error err;

	assert_int_equal(schema_add_metric(schema, "Ratio [1/s]", "(PMC0-PMC1)/PMC2", &err), 0);
	for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
		AUTO_BUFFER struct buffer text = { 0 };
		struct tables tables = { 0 };
		struct record rec = { 0 };
		const struct block *block = add_random_block(&seed, schema, &rec);

		tables_add(&tables, &(struct run){ 0 }, &rec, &text);
		tables_add(&tables, &(struct run){ 0 }, &rec, &text);
		assert_int_equal(read_text(buffer_span(&text), block), 2);
		tables_free(&tables);
		record_free(&rec);
	}
	schema_free(schema);
}

static void add_perf_lines(struct buffer *text, const struct block *block, const char *stamp,
			   const char *by)
{
	for (size_t i = 0; i < FIELDS; i++) {
		for (size_t row = 0; row < block->row_count; row++) {
			struct value value = block_values(block, row)[i];

			buffer_printf(text, "%s%sCPU%d%s", stamp, *stamp ? by : "",
				      block->rows[row].cpu, by);
			if (value.state == STATE_OK)
				buffer_printf(text, "%" PRIu64, value.count);
			else
				buffer_add(text, "<not counted>");
			buffer_printf(text, "%s%s%s%s1000000%s100.00%s1.5%sM/sec\n", by, by,
				      fields[i].name, by, by, by, by);
		}
	}
}

static void perf_is_read_with_any_separator(void **state)
{
	static const char *const separators[] = { ",", ";",  "\t", " ",	  "|", ":", "-",
						  "/", ", ", "::", " | ", "#", "=", "@@@" };
	struct schema *schema = schema_new("counter", "perf", fields, FIELDS);

	for (uint64_t round = 0, seed = 2; round < ROUNDS; round++) {
		const char *separator = separators[round % ARRAY_SIZE(separators)];
		bool has_intervals = random_below(&seed, 2);
		AUTO_BUFFER struct buffer text = { 0 };
		struct record rec = { 0 };
		const struct block *block = add_random_block(&seed, schema, &rec);

		add_perf_lines(&text, block, has_intervals ? "     1.000000001" : "", separator);
		buffer_add(&text, "a program's output, 1, 2\n");
		add_perf_lines(&text, block, has_intervals ? "     2.000000002" : "", separator);
		assert_int_equal(read_text(buffer_span(&text), block), 2);
		record_free(&rec);
	}
	schema_free(schema);
}

static void ports_rise_as_perfquery_printed(void **state)
{
	struct schema *schema = port_schema_new(NULL);

	for (uint64_t round = 0, seed = 3; round < ROUNDS; round++) {
		AUTO_BUFFER struct buffer text = { 0 };
		struct port_reading readings[2];
		struct record rec = { 0 };

		for (size_t at = 0; at < 2; at++) {
			port_reading_clear(&readings[at], 25, 1);
			readings[at].wide_errors = true;
			for (size_t i = 0; i < PORT_COUNTERS; i++)
				if (!i || random_below(&seed, 9))
					readings[at].values[i] = value_ok(random_count(&seed));
			buffer_printf(&text, "PERFQUERY %zu %zu\n", at, 1000 + 1000 * at);
			perfquery_format(&readings[at], &text);
		}
		port_reading_rises(&readings[0], &readings[1],
				   record_add_values(&rec, schema, "", 0));
		assert_int_equal(read_text(buffer_span(&text), rec.blocks), 1);
		record_free(&rec);
	}
	schema_free(schema);
}

static void add_grouped(struct buffer *text, uint64_t count, const char *mark)
{
	char digits[32];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0; i < length; i++)
		buffer_printf(text, "%s%c", i && (length - i) % 3 == 0 ? mark : "", digits[i]);
}

static void perf_tables_are_read_in_any_locale(void **state)
{
	static const char *const marks[] = { "", ",", ".", "'", " ", "\xc2\xa0", "\xe2\x80\xaf" };
	struct schema *schema = schema_new("counter", NULL, fields, FIELDS);

	for (uint64_t round = 0, seed = 6; round < ROUNDS; round++) {
		AUTO_BUFFER struct buffer text = { 0 };
		struct record rec = { 0 };
		const struct block *block = add_random_block(&seed, schema, &rec);

		buffer_add(&text, " Performance counter stats for 'system wide':\n\n");
		for (size_t at = 0; at < FIELDS * block->row_count; at++) {
			size_t row = at % block->row_count, field = at / block->row_count;
			struct value value = block_values(block, row)[field];

			buffer_printf(&text, "CPU%d    ", block->rows[row].cpu);
			if (value.state == STATE_OK)
				add_grouped(&text, value.count, marks[round % ARRAY_SIZE(marks)]);
			else
				buffer_add(&text, "<not counted>");
			buffer_printf(&text, "      %s %s\n", fields[field].name,
				      random_below(&seed, 2) ? "  #  1.5 M/sec" : "");
		}
		assert_int_equal(read_text(buffer_span(&text), block), 1);
		record_free(&rec);
	}
	schema_free(schema);
}

static void numbers_are_read_as_libc_reads_them(void **state)
{
	for (uint64_t round = 0, seed = 9; round < 30 * ROUNDS; round++) {
		double value =
			(double)random_count(&seed) * pow(10, (double)random_below(&seed, 60) - 40);
		AUTO_FREE char *text = xasprintf(round % 2 ? "%.14g" : "-%.6e", value);
		long double read, expected = strtold(text, NULL);

		assert_true(cell_number(span_of(text), &read));
		assert_true(fabsl(read - expected) <= fabsl(expected) * 1e-18L);
	}
	for (uint64_t count = UINT64_MAX; count > UINT64_MAX - 20; count--) {
		AUTO_FREE char *text = xasprintf("%llu", (unsigned long long)count);
		long double read;

		assert_true(cell_number(span_of(text), &read) && read == count);
	}
}

static void likwid_timelines_are_read_as_written(void **state)
{
	struct schema *schema = schema_new("counter", NULL, fields, FIELDS);

	for (uint64_t round = 0, seed = 7; round < ROUNDS; round++) {
		AUTO_BUFFER struct buffer text = { 0 };
		struct record rec = { 0 };
		const struct block *block = add_random_block(&seed, schema, &rec);
		char gap = " ,"[round % 2];
		/* With -o, the headings have the separator of the numbers. */
		char by = (char)(round % 4 < 2 ? '|' : gap);

		buffer_add(&text, by == '|' ? "# HWThreads: " : "# HWThreads");
		for (size_t row = 0; row < block->row_count; row++) {
			if (row || by != '|')
				buffer_add_char(&text, by);
			buffer_printf(&text, "%d", block->rows[row].cpu);
		}
		buffer_printf(&text, "\n# GID%cEventCount%cCpuCount%cTotal runtime [s]", by, by,
			      by);
		for (size_t i = 0; i < FIELDS; i++)
			buffer_printf(&text, by == ',' ? "%c\"%s\"" : "%c%s", by, fields[i].name);
		buffer_add_char(&text, '\n');
		buffer_printf(&text, "1%c%d%c%zu%c0.5", gap, FIELDS, gap, block->row_count, gap);
		for (size_t at = 0; at < FIELDS * block->row_count; at++) {
			struct value value =
				block_values(block, at % block->row_count)[at / block->row_count];

			if (value.state == STATE_OK)
				buffer_printf(&text, "%c%" PRIu64, gap, value.count);
			else
				buffer_printf(&text, "%c-", gap);
		}
		assert_int_equal(read_text(buffer_span(&text), block), 1);
		record_free(&rec);
	}
	schema_free(schema);
}

/* Over 100 s, a rate with two decimals gives the count exactly. */
static void rates_give_their_counts_back(void **state)
{
	static const struct field packets[] = { { .name = "rx_packets" },
						{ .name = "tx_packets" } };
	static const struct {
		const char *start, *gap, *end;
		char point;
	} forms[] = {
		{ "Linux 6.1 (a) 2023-11-14\n23:59:00 IFACE rxpck/s txpck/s\n00:00:40 ib0 ", " ",
		  "\n", '.' },
		{ "11:59:00 AM IFACE rxpck/s txpck/s\n12:00:40 PM ib0\t", "\t", "\n", ',' },
		{ "# hostname;interval;timestamp;IFACE;rxpck/s;txpck/s\na;100;1700000000;ib0;", ";",
		  "\n", ',' },
		{ "a\t100\t1700000000\tib0\trxpck/s\t",
		  "\na 100 2023-11-14 22:13:20 UTC ib0 txpck/s ", "\n", '.' },
		{ "# hostname;interval;timestamp;IFACE;rxpck/s;txpck/s[...]\na;100;1700000000;ib0;",
		  ";", "\n", '.' },
		{ "Average: IFACE rxpck/s txpck/s\nAverage: ib0 ", " ", "\n", '.' },
		{ "{\"sysstat\":{\"hosts\":[{\"statistics\":[{\"net-dev\":[{\"iface\":\"ib0\",\"rxpck\":",
		  ",\"txpck\":",
		  "}],\"timestamp\":{\"date\":\"2023-11-14\",\"time\":\"22:13:20\",\"interval\":100}}]}]}}",
		  '.' },
		{ "# Interval: 100\n#Date Time [NET:ib0]RxPkt [NET:ib0]TxPkt\n20231114 22:13:20 ",
		  " ", "\n", '.' },
	};
	struct schema *schema = schema_new("netdev", NULL, packets, 2);

	for (uint64_t round = 0, seed = 8; round < ROUNDS; round++) {
		AUTO_BUFFER struct buffer text = { 0 };
		struct record rec = { 0 };
		struct value *values = record_add_values(&rec, schema, "ib0", 0);
		size_t form = round % ARRAY_SIZE(forms);

		for (size_t i = 0; i < 2; i++) {
			values[i] = value_ok(random_count(&seed) % 100000000000000);
			if (span_starts(span_of(forms[form].start), "Average"))
				values[i].state = STATE_SCALED;
			buffer_printf(&text, "%s%" PRIu64 "%c%02d",
				      i ? forms[form].gap : forms[form].start,
				      values[i].count / 100, forms[form].point,
				      (int)(values[i].count % 100));
		}
		buffer_add(&text, forms[form].end);
		assert_int_equal(read_text(buffer_span(&text), rec.blocks), 1);
		record_free(&rec);
	}
	schema_free(schema);
}

/* Takes lines in turn from two copies of the text, as from two writers. */
static void interleave(uint64_t *seed, struct span text, struct buffer *out)
{
	struct span rests[2] = { text, text }, line;

	buffer_clear(out);
	while (rests[0].length || rests[1].length) {
		if (span_take_line(&rests[random_below(seed, 2)], &line)) {
			buffer_add_span(out, line);
			buffer_add(out, random_below(seed, 20) ? "\n" : "");
		}
	}
}

static void damaged_files_give_sound_records(void **state)
{
	static const char *const names[] = {
		"snapshot.txt",	 "likwid.txt",	   "likwid.csv",    "likwid-mpirun.txt",
		"perf-stat.csv", "perf-stat.json", "perf-stat.txt", "likwid-timeline.txt",
		"sar.txt",	 "sadf.csv",	   "sadf.json",	    "collectl.txt",
		"sadf.txt",	 "sadf-h.csv"
	};
	uint64_t seed = 4;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO_BUFFER struct buffer whole = { 0 }, mixed = { 0 }, damaged = { 0 };
		AUTO_FREE char *path = xasprintf("tests/fixtures/%s", names[i]);
		size_t sample_count = 0;

		assert_int_equal(file_read(path, 1 << 20, &whole), 0);
		for (size_t round = 0; round < 3 * ROUNDS; round++) {
			interleave(&seed, buffer_span(&whole), &mixed);
			random_damage(&seed, buffer_span(round % 3 ? &whole : &mixed), &damaged);
			sample_count += read_text(buffer_span(&damaged), NULL);
		}
		assert_true(sample_count > ROUNDS);
	}
}

/* Returns a bit for each millisecond. */
static uint64_t add_random_periods(uint64_t *seed, struct periods *periods)
{
	uint64_t bits = 0;

	for (uint64_t i = random_below(seed, 8); i; i--) {
		uint64_t start = random_below(seed, 50), length = random_below(seed, 12);

		periods_add(periods, (struct period){ start, start + length });
		bits |= ((1ULL << length) - 1) << start;
	}
	return bits;
}

static void periods_intersect_as_sets_do(void **state)
{
	for (uint64_t round = 0, seed = 5; round < 10 * ROUNDS; round++) {
		struct periods a = { 0 }, b = { 0 }, common = { 0 };
		uint64_t bits = add_random_periods(&seed, &a), start = random_below(&seed, 50);

		bits &= add_random_periods(&seed, &b);
		periods_intersect(&a, &b, &common);
		assert_int_equal(periods_length_ms(&common), __builtin_popcountll(bits));
		assert_int_equal(periods_cover_ms(&common, (struct period){ start, start + 8 }),
				 __builtin_popcountll(bits >> start & 0xff));
		periods_free(&a);
		periods_free(&b);
		periods_free(&common);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(likwid_tables_are_read_as_drawn),
		cmocka_unit_test(perf_is_read_with_any_separator),
		cmocka_unit_test(perf_tables_are_read_in_any_locale),
		cmocka_unit_test(numbers_are_read_as_libc_reads_them),
		cmocka_unit_test(likwid_timelines_are_read_as_written),
		cmocka_unit_test(rates_give_their_counts_back),
		cmocka_unit_test(ports_rise_as_perfquery_printed),
		cmocka_unit_test(damaged_files_give_sound_records),
		cmocka_unit_test(periods_intersect_as_sets_do),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
