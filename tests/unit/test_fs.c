/* The parsers of NFS's and Lustre's counters and of the mount table. */
#include "sampler/sources/fs/lustre.h"
#include "sampler/sources/fs/mount_table.h"
#include "sampler/sources/fs/nfs.h"
#include "unit.h"

#define ROUNDS 2000
#define BIT(count) (1U << (count))
#define REPEATS (BIT(COUNT_RETRANSMISSIONS) | BIT(COUNT_TIMEOUTS))
#define LINES_MAX 8

/* A text with known totals, and for each of its lines the counts that it is part of. */
struct made {
	struct buffer lines[LINES_MAX];
	unsigned parts[LINES_MAX];
	size_t line_count;
	uint64_t counts[FS_COUNTS];
	unsigned absent;
};

static struct buffer *add_line(struct made *made, unsigned parts)
{
	made->parts[made->line_count] = parts;
	return &made->lines[made->line_count++];
}

static void make_nfs(uint64_t *seed, struct made *made)
{
	static const struct {
		const char *name;
		int kind; /* after COUNT_READS; -1 for none */
	} operations[] = { { "READ", 0 },   { "READ_PLUS", 0 }, { "WRITE", 1 },
			   { "LOOKUP", 2 }, { "READDIR", 2 },	{ "SEQUENCE", -1 } };
	uint64_t *counts = made->counts;

	counts[COUNT_READ_BYTES] = random_next(seed);
	counts[COUNT_WRITE_BYTES] = random_next(seed);
	buffer_printf(add_line(made, BIT(COUNT_READ_BYTES) | BIT(COUNT_WRITE_BYTES)),
		      "\tbytes:\t1 2 3 4 %lu %lu 7 8 ", counts[COUNT_READ_BYTES],
		      counts[COUNT_WRITE_BYTES]);
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		uint64_t calls = random_below(seed, 2) * random_below(seed, 1ULL << 40);
		uint64_t again = random_below(seed, calls), timeouts = random_below(seed, again);
		uint64_t total_ms = random_below(seed, calls * 100);
		int kind = operations[i].kind;
		unsigned parts = kind < 0 ? 0 :
					    BIT(COUNT_READS + kind) | BIT(COUNT_READ_TIME + kind);

		buffer_printf(add_line(made, parts | REPEATS),
			      "\t%12s: %lu %lu %lu 0 0 %lu 0 %lu%s", operations[i].name, calls,
			      calls + again, timeouts, calls ? random_next(seed) : 0, total_ms,
			      random_below(seed, 2) ? " 9 10" : "");
		counts[COUNT_RETRANSMISSIONS] += again;
		counts[COUNT_TIMEOUTS] += timeouts;
		if (kind >= 0) {
			counts[COUNT_READS + kind] += calls;
			counts[COUNT_READ_TIME + kind] += total_ms * 1000;
		}
	}
}

static void make_lustre(uint64_t *seed, struct made *made)
{
	static const struct {
		const char *name, *unit;
		int count, sum; /* -1 for none */
	} lines[] = { { "read_bytes", "bytes", -1, COUNT_READ_BYTES },
		      { "write_bytes", "bytes", -1, COUNT_WRITE_BYTES },
		      { "read", "usec", COUNT_READS, COUNT_READ_TIME },
		      { "write", "usecs", COUNT_WRITES, COUNT_WRITE_TIME },
		      { "open", "usecs", COUNT_METADATA_OPS, COUNT_METADATA_TIME },
		      { "readdir", "usecs", COUNT_METADATA_OPS, COUNT_METADATA_TIME },
		      { "openclosetime", "usecs", -1, -1 } };

	made->absent = REPEATS;
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		uint64_t count = 1 + random_below(seed, 1ULL << 40);
		uint64_t sum = random_below(seed, 1ULL << 60);
		struct buffer *line = add_line(made, 0);

		buffer_printf(line, "%-*s %lu samples [%s] 1 2 %lu%s", (int)random_below(seed, 26),
			      lines[i].name, count, lines[i].unit, sum,
			      random_below(seed, 2) ? " 18446744073709551615" : "");
		if (lines[i].count >= 0) {
			made->counts[lines[i].count] += count;
			made->parts[i] |= BIT(lines[i].count);
		}
		if (lines[i].sum >= 0) {
			made->counts[lines[i].sum] += sum;
			made->parts[i] |= BIT(lines[i].sum);
		}
	}
}

static void parse_nfs(struct span text, struct fs_totals *totals)
{
	struct span path;

	assert_true(nfs_next_mount(&text, &path) && span_is(path, "/a"));
	nfs_take_totals(&text, totals);
	assert_true(nfs_next_mount(&text, &path) && span_is(path, "/b"));
}

/* In any order, between strays, and with at most one line damaged. */
static void check_texts(void (*make)(uint64_t *, struct made *),
			void (*parse)(struct span, struct fs_totals *))
{
	static const char *const strays[] = { "", "\n", "#1 SMP: x\r", "\txprt:\trdma 0 0 1",
					      "read_ahead 5 samples [bytes] 1 2 3" };
	AUTO_BUFFER struct buffer text = { 0 };
	uint64_t seed = 17;

	for (int round = 0; round < ROUNDS; round++) {
		struct made made = { 0 };
		struct fs_totals totals;
		size_t first, damaged;
		unsigned missing;

		make(&seed, &made);
		first = random_below(&seed, made.line_count);
		damaged = random_below(&seed, LINES_MAX);
		missing = made.absent | made.parts[damaged];
		buffer_clear(&text);
		buffer_add(&text, "device s:/ mounted on /a with fstype nfs statvers=1.1\n");
		for (size_t k = 0; k < made.line_count; k++) {
			size_t i = (first + k) % made.line_count;
			const char *line = buffer_string(&made.lines[i]);
			const char *number = strpbrk(line, "0123456789");

			buffer_printf(&text, "%.*s%s%s\n%s\n", (int)(number - line), line,
				      i != damaged ? "" :
				      round % 2	   ? "-" :
						     "99999999999999999999",
				      number, strays[random_below(&seed, ARRAY_SIZE(strays))]);
			buffer_free(&made.lines[i]);
		}
		buffer_add(&text, "device s:/ mounted on /b with fstype nfs4\n\tREAD: 1 1\n");
		parse(buffer_span(&text), &totals);
		for (int i = 0; i < FS_COUNTS; i++) {
			assert_int_equal(totals.counts[i].state,
					 missing & BIT(i) ? STATE_MISSING : STATE_OK);
			if (!(missing & BIT(i)))
				assert_int_equal(totals.counts[i].count, made.counts[i]);
		}
	}
}

static void nfs_damage_costs_only_its_own_counts(void **state)
{
	check_texts(make_nfs, parse_nfs);
}

static void lustre_damage_costs_only_its_own_counts(void **state)
{
	check_texts(make_lustre, lustre_parse_totals);
}

static void lustre_before_2_14_has_calls_and_no_times(void **state)
{
	struct fs_totals totals;

	lustre_parse_totals(span_of("read_bytes 3 samples [bytes] 1 9 12\nopen 4 samples [regs]\n"),
			    &totals);
	assert_int_equal(totals.counts[COUNT_READS].count, 3);
	assert_int_equal(totals.counts[COUNT_METADATA_OPS].count, 4);
	assert_int_equal(totals.counts[COUNT_READ_TIME].state, STATE_MISSING);
	assert_int_equal(totals.counts[COUNT_METADATA_TIME].state, STATE_MISSING);
}

static const char table_text[] =
	"21 1 0:20 / /home rw shared:1 - autofs systemd-1 rw\n"
	"22 21 0:50 / /home rw shared:2 master:3 - nfs4 s:/home rw\n"
	"23 1 0:50 /u /a\\040b\\134 rw - nfs4 s:/home/u rw\n"
	"24 1 0:51 / /proc/fs/nfsd rw - nfsd nfsd rw\n"
	"25 1 777:8 / /l rw - lustre 10.0.0.1@o2ib,10.0.0.2@tcp:10.0.0.3@o2ib:/my-fs/sub rw\n"
	"26 1 0:52 / /mnt/ost ro - lustre pool/ost0 ro\n";

static void the_table_has_only_clients_and_knows_repeats(void **state)
{
	struct mount_table table = { 0 };

	mount_table_parse(&table, span_of(table_text));
	assert_int_equal(table.count, 3);
	assert_true(!table.mounts[0].is_repeat && table.mounts[1].is_repeat &&
		    !table.mounts[2].is_repeat);
	assert_string_equal(table.mounts[1].path, "/a b\\");
	assert_true(span_is(table.mounts[2].lustre_name, "my-fs"));
	assert_true(span_is(lustre_name_of_instance(span_of("my-fs-ffff8810")), "my-fs"));
	mount_table_free(&table);
}

static void a_damaged_table_keeps_its_other_lines(void **state)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct mount_table table = { 0 };
	uint64_t seed = 3;

	for (int round = 0; round < ROUNDS; round++) {
		random_damage(&seed, span_of(table_text), &text);
		buffer_printf(&text, "\n9 1 0:9 / /%0*d rw - nfs s:/ rw\n", round % 300 + 1, 0);
		mount_table_parse(&table, buffer_span(&text));
		assert_true(table.count > 0);
		assert_int_equal(strlen(table.mounts[table.count - 1].path),
				 round % 300 + 2 < NAME_MAX_BYTES ? round % 300 + 2 :
								    NAME_MAX_BYTES);
	}
	mount_table_free(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nfs_damage_costs_only_its_own_counts),
		cmocka_unit_test(lustre_damage_costs_only_its_own_counts),
		cmocka_unit_test(lustre_before_2_14_has_calls_and_no_times),
		cmocka_unit_test(the_table_has_only_clients_and_knows_repeats),
		cmocka_unit_test(a_damaged_table_keeps_its_other_lines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
