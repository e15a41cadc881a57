/* Properties of reading our own logs: what was written comes back, and damage never invents. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "unit.h"

#include "lib/base/clock.h"
#include "lib/base/quote.h"
#include "lib/log/decode.h"
#include "lib/log/encode.h"
#include "lib/log/seek.h"
#include "report/read/input.h"
#include "report/read/labels.h"
#include "report/read/moment.h"

#define RECORDS 12
#define START_MS 1700000000000ULL
#define ROUNDS 300

/* A random log, in parts: the header, then each record. */
struct made_log {
	struct run run;
	struct record records[RECORDS];
	struct buffer parts[1 + RECORDS];
};

struct comparison {
	const struct made_log *log;
	unsigned seen; /* a bit for each record */
};

static void random_name(uint64_t *seed, char name[12])
{
	static const char letters[] = "ib0: %-\n\r\t\"\\\xc3\xa9\xf0\x80,=";
	size_t length = 1 + random_below(seed, 10);

	for (size_t i = 0; i < length; i++)
		name[i] = letters[random_below(seed, sizeof(letters) - 1)];
	name[length] = '\0';
}

static void fill_block(uint64_t *seed, struct block *block)
{
	for (int cpu = 0; cpu < 20; cpu += 1 + (int)random_below(seed, 9)) {
		struct value *values = block_add_row(block, cpu, random_next(seed));

		for (size_t i = 0; i < block->schema->field_count; i++) {
			values[i] = value_none((enum state)random_below(seed, STATE_ELSEWHERE + 1));
			if (state_has_number(values[i].state))
				values[i].count = random_next(seed) >> random_below(seed, 64);
		}
	}
}

static void make_log(uint64_t *seed, struct made_log *log)
{
	struct schema *schema = schema_new("counter", NULL, NULL, 0);
	struct snapshot snapshot = { 0 };
	uint64_t offset;
	char name[12];

	*log = (struct made_log){ .run = { .interval_ns = NS_PER_S, .ticks_per_s = 100 } };
	random_name(seed, log->run.host);
	for (uint64_t i = 1 + random_below(seed, 4); i; i--) {
		random_name(seed, name);
		schema_add_field(schema, &(struct field){ .name = name, .decimals = i });
	}
	run_add_schema(&log->run, schema);
	encode_header(&log->run, &snapshot, &log->parts[0]);
	offset = log->parts[0].length;
	for (size_t i = 0; i < RECORDS; i++) {
		struct record *rec = &log->records[i];

		*rec = (struct record){ .start_ms = START_MS + i * 1000,
					.end_ms = START_MS + (i + 1) * 1000,
					.elapsed_ns = random_next(seed) >> 1 };
		random_name(seed, name);
		fill_block(seed, record_add_block(rec, schema, name));
		encode_record(&(struct log_entry){ &log->run, rec, &snapshot, &snapshot, i + 1, 0,
						   0, .steps = NULL },
			      offset, NULL, &log->parts[1 + i]);
		offset += log->parts[1 + i].length;
	}
}

static void free_log(struct made_log *log)
{
	for (size_t i = 0; i < RECORDS; i++)
		record_free(&log->records[i]);
	for (size_t i = 0; i <= RECORDS; i++)
		buffer_free(&log->parts[i]);
	run_clear(&log->run);
}

static void compare_sample(void *context, const struct sample *sample)
{
	struct comparison *comparison = context;
	size_t index = (sample->record->start_ms - START_MS) / 1000;
	const struct block *read = sample->record->blocks, *written;

	assert_in_range(index, 0, RECORDS - 1);
	assert_true(comparison->seen < 1U << index);
	comparison->seen |= 1U << index;
	written = comparison->log->records[index].blocks;
	assert_string_equal(sample->host, comparison->log->run.host);
	assert_int_equal(sample->record->elapsed_ns, comparison->log->records[index].elapsed_ns);
	assert_int_equal(sample->record->block_count, 1);
	assert_string_equal(read->name, written->name);
	assert_true(schema_equal(read->schema, written->schema));
	assert_int_equal(read->row_count, written->row_count);
	for (size_t row = 0; row < read->row_count; row++) {
		assert_int_equal(read->rows[row].cpu, written->rows[row].cpu);
		assert_int_equal(read->rows[row].elapsed_ns, written->rows[row].elapsed_ns);
	}
	for (size_t i = 0; i < read->row_count * read->schema->field_count; i++) {
		assert_int_equal(read->values[i].count, written->values[i].count);
		assert_int_equal(read->values[i].state, written->values[i].state);
	}
}

static void add_packed(struct buffer *out, struct span text)
{
	z_stream stream = { .next_in = (Bytef *)text.data, .avail_in = (uInt)text.length };

	assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 1, 0), Z_OK);
	stream.avail_out = (uInt)deflateBound(&stream, text.length);
	stream.next_out = (Bytef *)buffer_reserve(out, stream.avail_out);
	assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
	out->length += stream.total_out;
	deflateEnd(&stream);
}

/* The part at `damaged_part` is damaged, if there is one. */
static void join_parts(uint64_t *seed, const struct made_log *log, bool packed, size_t damaged_part,
		       struct buffer *out)
{
	AUTO_BUFFER struct buffer part = { 0 }, damaged = { 0 };

	for (size_t i = 0; i <= RECORDS; i++) {
		buffer_clear(&part);
		(packed ? add_packed : buffer_add_span)(&part, buffer_span(&log->parts[i]));
		while (i == damaged_part && !damaged.length)
			random_damage(seed, buffer_span(&part), &damaged);
		buffer_add_span(out, buffer_span(i == damaged_part ? &damaged : &part));
	}
}

/* Reads the bytes as they arrive in random pieces. Returns a bit for each record that came. */
static unsigned read_back(uint64_t *seed, const struct made_log *log, struct span bytes,
			  bool *failed)
{
	AUTO_CLOSE int fd = memfd_create("log", 0);
	struct comparison comparison = { log, 0 };
	struct catalog catalog = { 0 };
	struct input input = { .path = "log",
			       .lines = { .fd = fd },
			       .catalog = &catalog,
			       .sink = { .take = compare_sample, .context = &comparison },
			       .is_quiet = true };

	for (size_t offset = 0; offset < bytes.length;) {
		size_t count = 1 + random_below(seed, bytes.length - offset);

		assert_int_equal(pwrite(fd, bytes.data + offset, count, (off_t)offset), count);
		offset += count;
		input.lines.growing = offset < bytes.length;
		while ((input.kind || input_recognise(&input)) && input_step(&input))
			;
	}
	*failed = input.failed || !input.kind;
	input_close(&input);
	catalog_free(&catalog);
	return comparison.seen;
}

static void what_was_written_is_read(void **state)
{
	for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
		AUTO_BUFFER struct buffer bytes = { 0 };
		struct made_log log;
		bool failed;

		make_log(&seed, &log);
		join_parts(&seed, &log, round % 2, SIZE_MAX, &bytes);
		assert_int_equal(read_back(&seed, &log, buffer_span(&bytes), &failed),
				 (1U << RECORDS) - 1);
		assert_false(failed);
		bytes.length = random_below(&seed, bytes.length / 2) + bytes.length / 2;
		read_back(&seed, &log, buffer_span(&bytes), &failed);
		assert_false(failed);
		free_log(&log);
	}
}

static void damage_costs_only_its_record(void **state)
{
	for (uint64_t round = 0, seed = 2; round < 10 * ROUNDS; round++) {
		size_t index = random_below(&seed, RECORDS - 1);
		AUTO_BUFFER struct buffer bytes = { 0 };
		struct made_log log;
		unsigned seen;
		bool failed;

		make_log(&seed, &log);
		join_parts(&seed, &log, round % 2, 1 + index, &bytes);
		seen = read_back(&seed, &log, buffer_span(&bytes), &failed);
		assert_int_equal(seen | 1U << index, (1U << RECORDS) - 1);
		if (!(seen & 1U << index))
			assert_true(failed);
		free_log(&log);
	}
}

/* A CRC keeps out accidents, but not a writer's mistakes. */
static void any_text_is_decoded_or_refused(void **state)
{
	for (uint64_t round = 0, seed = 3; round < 3 * ROUNDS; round++) {
		AUTO_BUFFER struct buffer text = { 0 };
		struct catalog catalog = { 0 };
		struct log_decoder decoder;
		struct made_log log;
		struct error err;

		make_log(&seed, &log);
		log_decoder_init(&decoder, &catalog);
		random_damage(&seed, buffer_span(&log.parts[0]), &text);
		if (log_decode_header(&decoder, buffer_span(&text), &err) < 0)
			assert_null(decoder.run);
		for (size_t i = 1; i <= RECORDS; i++) {
			random_damage(&seed, buffer_span(&log.parts[i]), &text);
			if (log_decode_record(&decoder, buffer_span(&text), &err) < 0)
				continue;
			for (size_t j = 0; j < decoder.record.block_count; j++)
				assert_true(decoder.record.blocks[j].row_count > 0);
		}
		log_decoder_free(&decoder);
		catalog_free(&catalog);
		free_log(&log);
	}
}

static void a_record_cannot_end_before_it_starts(void **state)
{
	struct span rising = span_of("PERFQUERY 0 1000\nPERFQUERY 0 1000\nRECORD 1 0\n");
	struct span falling = span_of("PERFQUERY 0 1000\nPERFQUERY 0 999\nRECORD 1 0\n");
	struct log_frame frame;

	assert_true(log_decode_frame(&rising, NULL, &frame));
	assert_false(log_decode_frame(&falling, NULL, &frame));
}

static void seeking_skips_no_wanted_record(void **state)
{
	size_t skip_count = 0;

	for (uint64_t round = 0, seed = 4; round < ROUNDS; round++) {
		uint64_t first = random_below(&seed, RECORDS + 2),
			 last = first + random_below(&seed, 4);
		AUTO_CLOSE int fd = memfd_create("log", 0);
		AUTO_BUFFER struct buffer bytes = { 0 };
		struct log_index index;
		struct log_range range;
		struct made_log log;
		uint64_t offset = 0;

		make_log(&seed, &log);
		join_parts(&seed, &log, false, SIZE_MAX, &bytes);
		assert_int_equal(fd_write_all(fd, buffer_span(&bytes)), 0);
		index = log_index(fd, bytes.length, false);
		assert_int_equal(index.count, 1);
		assert_int_equal(index.stretches->first.position, log.parts[0].length);
		assert_int_equal(index.stretches->last.frame.end_ms,
				 log.records[RECORDS - 1].end_ms);
		range = log_find_times(fd, false, index.stretches, START_MS + first * 1000,
				       START_MS + last * 1000);
		for (size_t part = 0; part <= RECORDS; offset += log.parts[part++].length)
			if (part && part >= first && part <= last)
				assert_in_range(offset, range.position, range.end_position - 1);
		skip_count += range.end_position < bytes.length;
		free(index.stretches);
		free_log(&log);
	}
	assert_true(skip_count > ROUNDS / 2);
}

static void times_read_back_as_shown(void **state)
{
	for (uint64_t round = 0, seed = 5; round < ROUNDS; round++) {
		uint64_t time_ms = random_below(&seed, 4 * START_MS);
		AUTO_BUFFER struct buffer text = { 0 };
		struct moment moment;
		struct error err;

		buffer_add_time(&text, time_ms);
		assert_int_equal(option_moment(&moment, buffer_string(&text), &err), 0);
		assert_int_equal(moment.ms, time_ms);
	}
}

static void quoted_names_hold_no_control_character(void **state)
{
	void (*quoters[])(struct buffer *, const char *) = { quote_csv, quote_prom, quote_influx };

	for (uint64_t round = 0, seed = 6; round < 10 * ROUNDS; round++) {
		AUTO_BUFFER struct buffer text = { 0 };
		char name[12];

		random_name(&seed, name);
		quoters[round % ARRAY_SIZE(quoters)](&text, name);
		assert_null(strpbrk(buffer_string(&text), "\n\r\t"));
	}
}

static void labels_come_from_all_parts_of_a_path(void **state)
{
	const char *path = "x:y/COUNT:1-NN:16-API:MPI-IO/run-HOST:isc17-c09#T:1.5.txt.gz";
	AUTO_BUFFER struct buffer found = { 0 };

	for (struct labels labels = { .rest = span_of(path) }; labels_next(&labels);)
		buffer_printf(&found, "%.*s=%.*s ", SPAN_ARG(labels.key), SPAN_ARG(labels.value));
	assert_string_equal(buffer_string(&found),
			    "COUNT=1 NN=16 API=MPI-IO HOST=isc17-c09 T=1.5 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_was_written_is_read),
		cmocka_unit_test(damage_costs_only_its_record),
		cmocka_unit_test(any_text_is_decoded_or_refused),
		cmocka_unit_test(a_record_cannot_end_before_it_starts),
		cmocka_unit_test(seeking_skips_no_wanted_record),
		cmocka_unit_test(times_read_back_as_shown),
		cmocka_unit_test(quoted_names_hold_no_control_character),
		cmocka_unit_test(labels_come_from_all_parts_of_a_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
