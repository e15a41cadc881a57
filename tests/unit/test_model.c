/* A field's meaning: through the log's header, and in sums. */
#include <math.h>

#include "lib/log/decode.h"
#include "lib/log/encode.h"
#include "unit.h"

#define PICK(seed, list) (list)[random_below(seed, ARRAY_SIZE(list))]
#define CPUS 6

static struct schema *random_schema(uint64_t *seed, const char *long_text)
{
	const char *const scope_names[] = { "disk",   "nfs4", "cpu_freq", "x",	 "job",
					    "record", "4x",   "Disk",	  "a-b", "" };
	const char *const texts[] = { NULL, NULL, NULL, "bytes", "a b=%41", "-", "=", long_text };
	const char *const limits[] = {
		NULL, NULL, "f0", "1.1*time+0.1", "f0%3", "absent", "1 + 1"
	};
	struct schema *schema = schema_new(PICK(seed, scope_names), PICK(seed, texts), NULL, 0);

	for (uint64_t i = 0, count = 1 + random_below(seed, 3); i < count; i++)
		schema_add_field(schema, &(struct field){
						 .name = (char[]){ 'f', (char)('0' + i), 0 },
						 .unit = PICK(seed, texts),
						 .kind = random_below(seed, FIELD_LAST + 1),
						 .across = random_below(seed, ACROSS_NONE + 1),
						 .decimals = (unsigned)random_below(seed, 10),
						 .at_most = PICK(seed, limits),
						 .counter = PICK(seed, texts),
					 });
	return schema;
}

static void a_schema_that_the_writer_takes_reads_back_the_same(void **state)
{
	char long_text[NAME_MAX_BYTES + 2] = "";
	unsigned taken = 0, refused = 0;

	memset(long_text, 'x', NAME_MAX_BYTES + 1);
	for (uint64_t round = 0, seed = 1; round < 3000; round++) {
		AUTO_BUFFER struct buffer text = { 0 };
		struct catalog catalog = { 0 };
		struct log_decoder decoder;
		struct run run = { 0 };
		struct error err;
		const struct schema *schema = run_add_schema(&run, random_schema(&seed, long_text));

		log_decoder_init(&decoder, &catalog);
		if (encode_check_run(&run, &err) == 0) {
			encode_header(&run, &(struct snapshot){ 0 }, &text);
			assert_int_equal(log_decode_header(&decoder, buffer_span(&text), &err), 0);
			assert_true(schema_equal(decoder.schemas.schemas[0], schema));
			taken++;
		} else {
			refused++;
		}
		log_decoder_free(&decoder);
		catalog_free(&catalog);
		run_clear(&run);
	}
	assert_true(taken > 200 && refused > 200);
}

/* CPUs come and go, readings fail, and intervals are added singly or in batches. */
static void a_levels_mean_is_weighted_by_time(void **state)
{
	const struct field fields[] = { { .name = "count" },
					{ .name = "level", .kind = FIELD_LEVEL } };
	struct schema *schema = schema_new("x", NULL, fields, ARRAY_SIZE(fields));
	struct block total = { 0 }, batch = { 0 }, one = { 0 };

	for (uint64_t round = 0, seed = 2; round < 300; round++) {
		double weighted[CPUS] = { 0 }, weight[CPUS] = { 0 }, node = 0;

		block_reset(&total, schema, "");
		block_reset(&batch, schema, "");
		for (int interval = 0; interval < 8; interval++) {
			block_reset(&one, schema, "");
			for (int cpu = 0; cpu < CPUS; cpu++) {
				uint64_t ns = 1 + random_below(&seed, 1000);
				uint64_t level = random_below(&seed, 100);
				struct value *values = random_below(&seed, 2) ?
							       block_add_row(&one, cpu, ns) :
							       NULL;

				if (!values || !random_below(&seed, 4))
					continue;
				values[1] = value_ok(level);
				weighted[cpu] += (double)(level * ns);
				weight[cpu] += (double)ns;
			}
			block_add_later(&batch, &one);
			if (interval == 7 || random_below(&seed, 2)) {
				block_add_later(&total, &batch);
				block_reset(&batch, schema, "");
			}
		}
		for (size_t row = 0; row < total.row_count; row++) {
			int cpu = total.rows[row].cpu;
			struct real mean = block_mean(&total, row, 1);

			assert_int_equal(state_has_number(mean.state), weight[cpu] > 0);
			if (weight[cpu] > 0) {
				assert_true(fabs(mean.number - weighted[cpu] / weight[cpu]) < 1e-9);
				node += mean.number;
			}
		}
		block_reset(&one, schema, "");
		block_add_sum(&one, WHOLE_NODE, &total);
		assert_true(fabs(block_mean(&one, 0, 1).number - node) < 1e-9);
	}
	block_free(&total);
	block_free(&batch);
	block_free(&one);
	schema_free(schema);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_schema_that_the_writer_takes_reads_back_the_same),
		cmocka_unit_test(a_levels_mean_is_weighted_by_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
