/* Random stacks of disks, through a log's text, against a sum that is known. */
#include "unit.h"

#include "lib/log/decode.h"
#include "lib/log/encode.h"
#include "lib/model/layers.h"

#define DISKS 12
#define ROUNDS 300

/* With characters that the log must escape. */
static void name_disk(char name[16], int disk)
{
	snprintf(name, 16, "%s%d", disk % 2 ? "ib:%" : "x", disk);
}

/* Each disk lies on some with lower numbers. Gives the bytes of those that lie on none. */
static uint64_t make_stack(uint64_t *seed, struct run *run, struct record *rec)
{
	const struct schema *schema =
		run_add_schema(run, schema_new("disk", NULL, &(struct field){ .name = "n" }, 1));
	uint64_t once = 0;

	for (int disk = DISKS; disk--;) {
		AUTO_BUFFER struct buffer lower = { 0 };
		char name[16];

		for (int below = 0; below < disk; below++) {
			name_disk(name, below);
			if (!random_below(seed, 8))
				buffer_printf(&lower, "%s%s", lower.length ? " " : "", name);
		}
		if (disk && !lower.length && !random_below(seed, 4))
			buffer_add(&lower, LOWER_ANY);
		name_disk(name, disk);
		run_set_lower(run, "disk", name, buffer_string(&lower));
		*record_add_values(rec, schema, name, 1) = value_ok(1ULL << disk);
		once += lower.length ? 0 : 1ULL << disk;
	}
	return once;
}

static uint64_t sum_once(const struct record *rec)
{
	const struct block *blocks[DISKS];
	uint64_t sum = 0;

	assert_int_equal(rec->block_count, DISKS);
	for (size_t i = 0; i < DISKS; i++)
		blocks[i] = &rec->blocks[i];
	for (size_t i = layers_drop_stacked(blocks, DISKS); i--;)
		sum += blocks[i]->values[0].count;
	return sum;
}

static void only_the_lowest_count_and_damage_does_no_harm(void **state)
{
	AUTO_BUFFER struct buffer header = { 0 }, text = { 0 }, damaged = { 0 };
	const struct snapshot none = { 0 };
	uint64_t seed = 1;

	for (int round = 0; round < ROUNDS; round++) {
		struct catalog catalog = { 0 };
		struct record rec = { 0 };
		struct run run = { 0 };
		uint64_t once = make_stack(&seed, &run, &rec);
		struct log_decoder decoder;
		struct error err;

		buffer_clear(&header);
		buffer_clear(&text);
		encode_header(&run, &none, &header);
		encode_record(
			&(struct log_entry){
				.run = &run, .record = &rec, .opening = &none, .closing = &none },
			0, NULL, &text);
		log_decoder_init(&decoder, &catalog);
		assert_int_equal(log_decode_header(&decoder, buffer_span(&header), &err), 0);
		assert_int_equal(log_decode_record(&decoder, buffer_span(&text), &err), 0);
		assert_int_equal(sum_once(&decoder.record), once);

		random_damage(&seed, buffer_span(&header), &damaged);
		if (log_decode_header(&decoder, buffer_span(&damaged), &err) == 0 &&
		    log_decode_record(&decoder, buffer_span(&text), &err) == 0 &&
		    decoder.record.block_count == DISKS &&
		    decoder.record.blocks[0].schema->field_count)
			assert_true(sum_once(&decoder.record) > 0);
		log_decoder_free(&decoder);
		catalog_free(&catalog);
		record_free(&rec);
		run_clear(&run);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_lowest_count_and_damage_does_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
