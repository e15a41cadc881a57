#include "lib/log/encode.h"

#include <ctype.h>

#include "lib/base/clock.h"
#include "lib/base/number.h"
#include "lib/log/format.h"
#include "lib/log/step_text.h"

static void add_number(struct buffer *out, uint64_t number)
{
	buffer_add_char(out, ' ');
	buffer_add_u64(out, number);
}

static void end_line(struct buffer *out)
{
	buffer_add_char(out, '\n');
}

static uint32_t crc_since(const struct buffer *out, size_t start)
{
	return log_crc(span_after(buffer_span(out), start));
}

static bool fits(const char *text, size_t max_bytes)
{
	return !text || strlen(text) <= max_bytes;
}

static int check_field(const struct schema *schema, const struct field *field, struct error *err)
{
	struct formula *limit;

	if (!fits(field->name, NAME_MAX_BYTES) || !fits(field->counter, NAME_MAX_BYTES) ||
	    !fits(field->unit, NAME_MAX_BYTES) || !fits(field->encoding, LOG_TEXT_MAX_BYTES) ||
	    field->decimals > DECIMALS_MAX)
		return error_set(err, "use shorter names",
				 "the field '%.60s' of '%s' is beyond the log's limits",
				 field->name, schema->scope);
	if (!field->at_most)
		return 0;
	limit = schema_compile(schema, field->at_most, err);
	if (!limit)
		return -1;
	formula_free(limit);
	return 0;
}

static int check_schema(const struct schema *schema, struct error *err)
{
	bool is_within = fits(schema->name, NAME_MAX_BYTES) &&
			 schema->field_count <= SCHEMA_FIELDS_MAX;

	if (!log_scope_is_valid(schema->scope))
		return error_set(err, "use a-z, then also digits and _, and no keyword of the log",
				 "'%s' cannot be a scope", schema->scope);
	for (size_t i = 0; i < schema->metric_count; i++)
		is_within &= fits(schema->metrics[i].name, LOG_TEXT_MAX_BYTES);
	if (!is_within)
		return error_set(err, "use shorter names or fewer fields",
				 "a schema of '%s' is beyond the log's limits", schema->scope);
	for (size_t i = 0; i < schema->field_count; i++)
		if (check_field(schema, &schema->fields[i], err) < 0)
			return -1;
	return 0;
}

int encode_check_run(const struct run *run, struct error *err)
{
	if (run->schema_count > LOG_HEADER_ITEMS_MAX || run->fact_count > LOG_HEADER_ITEMS_MAX)
		return error_set(err, "sample fewer sources",
				 "a log's header holds at most %d schemas and as many facts",
				 LOG_HEADER_ITEMS_MAX);
	for (size_t i = 0; i < run->schema_count; i++)
		if (check_schema(run->schemas[i], err) < 0)
			return -1;
	return 0;
}

static void add_property(struct buffer *out, const char *key, const char *text)
{
	size_t blank;

	if (!text)
		return;
	log_add_word(out, key);
	blank = out->length;
	log_add_word(out, text);
	out->data[blank] = '=';
}

static void add_field(const struct field *field, struct buffer *out)
{
	buffer_add(out, "FIELD");
	log_add_word(out, field->name);
	buffer_printf(out, " %s %u", field_kind_names[field->kind], field->decimals);
	if (field->counter || field->encoding || field->unit || field->kind == FIELD_LAST ||
	    field->across || field->at_most) {
		log_add_word(out, field->counter);
		log_add_word(out, field->encoding);
	}
	add_property(out, "unit", field->unit);
	add_property(out, "time", field->kind == FIELD_LAST ? "last" : NULL);
	add_property(out, "across", field->across ? field_across_names[field->across] : NULL);
	add_property(out, "at_most", field->at_most);
	end_line(out);
}

static void add_schema(const struct schema *schema, struct buffer *out)
{
	buffer_printf(out, "SCHEMA %s", schema->scope);
	log_add_word(out, schema->name);
	end_line(out);
	for (size_t i = 0; i < schema->field_count; i++)
		add_field(&schema->fields[i], out);
	for (size_t i = 0; i < schema->metric_count; i++) {
		buffer_add(out, "METRIC");
		log_add_word(out, schema->metrics[i].text);
		log_add_text(out, schema->metrics[i].name);
		end_line(out);
	}
}

static void add_layers(const struct index *layers, struct buffer *out)
{
	for (size_t i = 0; i < layers->count; i++) {
		struct span name = layers->entries[i]->key, scope = span_take_until(&name, ' ');

		buffer_printf(out, "LAYER %.*s", SPAN_ARG(scope));
		log_add_word(out, name.data);
		log_add_text(out, layers->entries[i]->item);
		end_line(out);
	}
}

static void add_opening_values(const struct snapshot *opening, struct buffer *out)
{
	struct span rest = buffer_span(&opening->netdev), line, word;

	while (span_take_line(&rest, &line)) {
		char name[NAME_MAX_BYTES + 1];

		span_copy(span_trim(span_take_until(&line, ':')), name, sizeof(name));
		if (!line.length)
			continue;
		buffer_add(out, "OPENING_NETDEV");
		log_add_word(out, name);
		while ((word = span_take_word(&line)).length)
			buffer_printf(out, " %.*s", SPAN_ARG(word));
		end_line(out);
	}
	rest = buffer_span(&opening->stat);
	while (span_take_line(&rest, &line) && span_starts(line, "cpu"))
		buffer_printf(out, "OPENING_STAT %.*s\n", SPAN_ARG(line));
}

void encode_header(const struct run *run, const struct snapshot *opening, struct buffer *out)
{
	size_t start = out->length;

	buffer_printf(out, LOG_MAGIC "%d\n", LOG_VERSION);
	for (const struct header_line *line = header_lines; line->keyword; line++) {
		const char *member = (const char *)run + line->offset;

		buffer_add(out, line->keyword);
		if (line->text_size)
			log_add_text(out, member);
		else
			add_number(out, *(const uint64_t *)member);
		end_line(out);
	}
	buffer_printf(out, "MODE %s\n", run->user_only ? "user" : "user+kernel");
	for (size_t i = 0; i < run->fact_count; i++) {
		buffer_add(out, "INFO");
		log_add_word(out, run->facts[i].key);
		log_add_text(out, run->facts[i].text);
		end_line(out);
	}
	for (size_t i = 0; i < run->schema_count; i++)
		add_schema(run->schemas[i], out);
	add_layers(&run->layers, out);
	add_opening_values(opening, out);
	buffer_printf(out, LOG_HEADER_END "%0*x\n", LOG_CRC_DIGITS, crc_since(out, start));
}

static void add_port_reading(struct buffer *out, uint64_t seconds, uint64_t time_ms,
			     const struct snapshot *snapshot)
{
	buffer_add(out, "PERFQUERY");
	add_number(out, seconds);
	add_number(out, time_ms);
	end_line(out);
	buffer_add_span(out, buffer_span(&snapshot->ports));
}

static void add_older_parts(const struct log_entry *entry, struct buffer *out)
{
	const struct record *rec = entry->record;

	buffer_add(out, LOG_RECORD_START);
	buffer_add_u64(out, rec->start_ms / 1000);
	end_line(out);
	add_port_reading(out, 0, rec->start_ms, entry->opening);
	add_port_reading(out, (rec->elapsed_ns + NS_PER_S / 2) / NS_PER_S, rec->end_ms,
			 entry->closing);
	buffer_add_span(out, buffer_span(&entry->closing->netdev));
	buffer_add_span(out, buffer_span(&entry->closing->memory));
	buffer_add_span(out, buffer_span(&entry->closing->stat));
}

static void add_new_links(const struct snapshot *closing, struct buffer *out)
{
	struct span rest = buffer_span(&closing->new_links), line;

	while (span_take_line(&rest, &line)) {
		char name[NAME_MAX_BYTES + 1];

		span_copy(line, name, sizeof(name));
		buffer_add(out, "NEWLINK");
		log_add_word(out, name);
		end_line(out);
	}
}

/* A blank, a number, a slash and a state's name. */
#define VALUE_MAX_BYTES ((size_t)2 * NUMBER_MAX)

static inline char *put_value(char *at, struct value value)
{
	*at++ = ' ';
	if (__builtin_expect(value.state == STATE_OK, 1))
		return at + format_u64(at, value.count);
	if (state_has_number(value.state))
		at += format_u64(at, value.count);
	else
		at = stpcpy(at, LOG_NONE);
	if (value.state != STATE_MISSING) {
		*at++ = '/';
		at = stpcpy(at, state_name(value.state));
	}
	return at;
}

static void add_block(const struct block *block, struct buffer *out)
{
	size_t fields = block->schema->field_count, width = schema_width(block->schema);
	size_t first_line = out->length, label_bytes;
	const struct row *row = block->rows;
	const struct value *values = block->values;
	const char *label;
	char *at;

	if (!block->row_count)
		return;
	for (const char *c = block->schema->scope; *c; c++)
		buffer_add_char(out, (char)toupper((unsigned char)*c));
	log_add_word(out, block->name);
	label_bytes = out->length - first_line;
	at = buffer_reserve(out, block->row_count * (label_bytes + (fields + 2) * VALUE_MAX_BYTES));
	label = out->data + first_line;
	for (const struct row *end = row + block->row_count;; values += width) {
		at = put_value(at, row->cpu == WHOLE_NODE ? value_none(STATE_MISSING) :
							    value_ok((uint64_t)row->cpu));
		at = put_value(at, value_ok(row->elapsed_ns));
		for (size_t i = 0; i < fields; i++)
			at = put_value(at, values[i]);
		*at++ = '\n';
		if (++row == end)
			break;
		at = mempcpy(at, label, label_bytes);
	}
	out->length = (size_t)(at - out->data);
}

void encode_record(const struct log_entry *entry, uint64_t header_bytes_back, struct tables *tables,
		   struct buffer *out)
{
	const struct record *rec = entry->record;
	size_t start = out->length;
	uint32_t crc;

	add_older_parts(entry, out);
	buffer_add(out, "RECORD");
	add_number(out, rec->elapsed_ns);
	add_number(out, header_bytes_back);
	if (entry->run_start_ns) {
		add_number(out, entry->start_ns);
		add_number(out, entry->run_start_ns);
	}
	end_line(out);
	buffer_add_span(out, entry->index_line);
	add_new_links(entry->closing, out);
	for (size_t i = 0; i < rec->block_count; i++)
		add_block(&rec->blocks[i], out);
	if (entry->steps)
		step_text_encode(entry->steps, rec, entry->wall_offset_ns, out);
	if (tables)
		tables_add(tables, entry->run, rec, out);

	crc = crc_since(out, start);
	buffer_add(out, LOG_RECORD_END);
	buffer_add_u64(out, entry->sequence);
	buffer_add_char(out, ' ');
	buffer_add_hex(out, crc, LOG_CRC_DIGITS);
	end_line(out);
}
