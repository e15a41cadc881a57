/* The source of TCP's segments and retransmissions in our network namespace. */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "sampler/sources/proc/proc_file.h"
#include "sampler/sources/source.h"

static const struct {
	const char *heading;
	struct field field;
} columns[] = {
	{ "InSegs", { .name = "rx_segments" } },
	{ "OutSegs", { .name = "tx_segments" } },
	{ "RetransSegs", { .name = "retransmissions" } },
	{ "InErrs", { .name = "rx_errors" } },
	{ "OutRsts", { .name = "tx_resets" } },
	{ "AttemptFails", { .name = "failed_connects" } },
	{ "CurrEstab", { .name = "connections", .kind = FIELD_LEVEL } },
};

struct tcp {
	const struct schema *schema;
	struct proc_file file;
	struct buffer text;
	struct value previous[ARRAY_SIZE(columns)];
};

/* Each protocol has a line of headings and then a line of numbers. */
static void parse(struct span text, struct value *readings)
{
	struct span headings, numbers, heading;

	do {
		if (!span_take_line(&text, &headings) || !span_take_line(&text, &numbers))
			return;
	} while (!span_starts(headings, "Tcp:"));
	while ((heading = span_take_word(&headings)).length) {
		struct span word = span_take_word(&numbers);
		uint64_t number;

		for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
			if (span_is(heading, columns[i].heading) && span_to_u64(word, &number))
				readings[i] = value_ok(number);
	}
}

static void tcp_sample(void *state, struct sampling *sample)
{
	struct tcp *tcp = state;
	struct value *values = record_add_values(sample->record, tcp->schema, "",
						 sample->now_ns - sample->previous_ns);

	proc_file_read(&tcp->file, &tcp->text);
	parse(buffer_span(&tcp->text), values);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		if (columns[i].field.kind == FIELD_COUNT)
			values[i] = value_advance(&tcp->previous[i], values[i]);
}

static int tcp_open(const struct source_config *cfg, struct run *run, void **state,
		    struct error *err)
{
	struct tcp *tcp = *state = xcalloc(1, sizeof(*tcp));
	struct schema *schema;

	tcp->file = proc_file_at("/proc/net/snmp", false);
	if (proc_file_open(&tcp->file, "mount /proc", err) < 0)
		return -1;
	schema = schema_new("tcp", NULL, NULL, 0);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		schema_add_field(schema, &columns[i].field);
	tcp->schema = run_add_schema(run, schema);
	return 0;
}

static void tcp_close(void *state)
{
	struct tcp *tcp = state;

	proc_file_close(&tcp->file);
	buffer_free(&tcp->text);
	free(tcp);
}

const struct source_ops tcp_source = {
	.name = "tcp",
	.open = tcp_open,
	.sample = tcp_sample,
	.close = tcp_close,
};
