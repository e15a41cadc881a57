#include "lib/log/decode.h"

#include <ctype.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/cpuset.h"
#include "lib/base/number.h"
#include "lib/log/digits.h"
#include "lib/log/format.h"
#include "lib/log/step_text.h"

#define QUOTED_MAX_BYTES 60

/* What a header's lines build up. */
struct header {
	struct run run;
	struct schema *schema; /* the one still being described */
	struct span schema_lines; /* all of that one's, unless other lines stand among them */
};

void log_decoder_init(struct log_decoder *decoder, struct catalog *catalog)
{
	*decoder = (struct log_decoder){ .catalog = catalog, .proc = proc_new(catalog) };
}

void log_decoder_free(struct log_decoder *decoder)
{
	proc_free(decoder->proc);
	free(decoder->schemas.schemas);
	index_free(&decoder->layers, NULL);
	record_free(&decoder->record);
}

static int bad_line(struct span line, struct error *err)
{
	if (line.length > QUOTED_MAX_BYTES)
		line.length = QUOTED_MAX_BYTES;
	return error_set(err, NULL, "'%.*s' is not valid, or is beyond a limit", SPAN_ARG(line));
}

static bool take_name(struct span *rest, char name[NAME_MAX_BYTES + 1])
{
	struct span word = span_take_until(rest, ' ');

	return word.length && log_unescape(word, name, NAME_MAX_BYTES + 1);
}

static void list_schema(struct log_decoder *decoder, const struct schema *schema)
{
	struct run *list = &decoder->schemas;

	*ARRAY_APPEND(list->schemas, list->schema_count, decoder->schema_capacity) =
		(struct schema *)schema;
}

static void close_schema(struct log_decoder *decoder, struct header *header)
{
	const struct schema *kept;

	if (!header->schema)
		return;
	kept = catalog_keep_schema(decoder->catalog, header->schema);
	if (header->schema_lines.length)
		catalog_note_described(decoder->catalog, header->schema_lines, kept);
	list_schema(decoder, kept);
	header->schema = NULL;
}

/* The lines of the schema that `text` starts with. Empty if other lines stand among them. */
static struct span lines_of_schema(struct span text)
{
	struct span rest = text, line, lines = { text.data, 0 };

	while (span_take_line(&rest, &line) && (!lines.length || !span_starts(line, "SCHEMA "))) {
		if (lines.length && !span_starts(line, "FIELD") && !span_starts(line, "METRIC"))
			continue;
		if (line.data != text.data + lines.length)
			return span_of("");
		lines.length = text.length - rest.length;
	}
	return lines;
}

/* A fleet's headers repeat the same few schemas. True if one of those was taken off `rest`. */
static bool take_known_schema(struct log_decoder *decoder, struct header *header, struct span *rest)
{
	const struct schema *known;

	if (!span_starts(*rest, "SCHEMA "))
		return false;
	close_schema(decoder, header);
	header->schema_lines = lines_of_schema(*rest);
	known = catalog_find_described(decoder->catalog, header->schema_lines);
	if (!known || decoder->schemas.schema_count == LOG_HEADER_ITEMS_MAX)
		return false;
	list_schema(decoder, known);
	*rest = span_after(*rest, header->schema_lines.length);
	return true;
}

static bool decode_schema(struct log_decoder *decoder, struct header *header, struct span rest)
{
	char scope[NAME_MAX_BYTES + 1], name[NAME_MAX_BYTES + 1];

	close_schema(decoder, header);
	if (!take_name(&rest, scope) || !take_name(&rest, name) || !log_scope_is_valid(scope) ||
	    decoder->schemas.schema_count == LOG_HEADER_ITEMS_MAX)
		return false;
	header->schema = schema_new(scope, name[0] ? name : NULL, NULL, 0);
	return true;
}

/* The index of `word` in a list that ends with NULL, or of that end. */
static unsigned find_name(const char *const *names, struct span word)
{
	unsigned i = 0;

	while (names[i] && !span_is(word, names[i]))
		i++;
	return i;
}

/* The words key=value after a field's encoding. `unit` and `at_most` hold the field's strings. */
static bool decode_properties(struct field *field, struct span rest, char unit[NAME_MAX_BYTES + 1],
			      char at_most[FORMULA_MAX_BYTES + 1])
{
	while (rest.length) {
		struct span value = span_take_until(&rest, ' '), key = span_take_until(&value, '=');

		if (span_is(key, "unit")) {
			field->unit = unit;
			if (!log_unescape(value, unit, NAME_MAX_BYTES + 1))
				return false;
		} else if (span_is(key, "at_most")) {
			field->at_most = at_most;
			if (!log_unescape(value, at_most, FORMULA_MAX_BYTES + 1))
				return false;
		} else if (span_is(key, "time") && span_is(value, "last")) {
			field->kind = FIELD_LAST;
		} else if (span_is(key, "across")) {
			field->across = find_name(field_across_names, value);
			/* A later version's way to combine must not be taken for a sum. */
			if (!field_across_names[field->across])
				field->across = ACROSS_NONE;
		}
	}
	return true;
}

static bool decode_field(struct schema *schema, struct span rest)
{
	char name[NAME_MAX_BYTES + 1], counter[NAME_MAX_BYTES + 1],
		encoding[LOG_TEXT_MAX_BYTES + 1];
	char unit[NAME_MAX_BYTES + 1], at_most[FORMULA_MAX_BYTES + 1];
	struct field field = { .name = name };
	uint64_t decimals;

	if (!schema || schema->field_count == SCHEMA_FIELDS_MAX || !take_name(&rest, name))
		return false;
	field.kind = find_name(field_kind_names, span_take_until(&rest, ' '));
	if (!field_kind_names[field.kind] || !span_to_u64(span_take_until(&rest, ' '), &decimals) ||
	    decimals > DECIMALS_MAX)
		return false;
	field.decimals = (unsigned)decimals;
	if (take_name(&rest, counter) && counter[0])
		field.counter = counter;
	if (log_unescape(span_take_until(&rest, ' '), encoding, sizeof(encoding)) && encoding[0])
		field.encoding = encoding;
	if (!decode_properties(&field, rest, unit, at_most))
		return false;
	schema_add_field(schema, &field);
	return true;
}

static bool decode_metric(struct schema *schema, struct span rest)
{
	char formula[FORMULA_MAX_BYTES + 1], name[LOG_TEXT_MAX_BYTES + 1];
	struct error err;

	return schema && log_unescape(span_take_until(&rest, ' '), formula, sizeof(formula)) &&
	       log_unescape(rest, name, sizeof(name)) &&
	       schema_add_metric(schema, name, formula, &err) == 0;
}

static bool decode_fact(struct run *run, struct span rest)
{
	char key[NAME_MAX_BYTES + 1];
	AUTO_FREE char *text = xcalloc(rest.length + 1, 1);

	if (run->fact_count == LOG_HEADER_ITEMS_MAX || !take_name(&rest, key) ||
	    !log_unescape(rest, text, rest.length + 1))
		return false;
	run_add_fact(run, key, text);
	return true;
}

static bool decode_layer(struct log_decoder *decoder, struct span rest)
{
	struct span scope = span_take_until(&rest, ' '), name = span_take_until(&rest, ' ');
	AUTO_FREE char *lower = xcalloc(rest.length + 1, 1);
	AUTO_BUFFER struct buffer label = { 0 };

	if (!log_unescape(rest, lower, rest.length + 1))
		return false;
	for (size_t i = 0; i < scope.length; i++)
		buffer_add_char(&label, (char)toupper((unsigned char)scope.data[i]));
	buffer_add_char(&label, ' ');
	buffer_add_span(&label, name);
	index_entry(&decoder->layers, buffer_span(&label))->item =
		(void *)catalog_keep_text(decoder->catalog, lower);
	return true;
}

static bool decode_header_line(struct log_decoder *decoder, struct header *header, struct span rest)
{
	struct span keyword = span_take_until(&rest, ' ');

	if (span_is(keyword, "SCHEMA"))
		return decode_schema(decoder, header, rest);
	if (span_is(keyword, "FIELD"))
		return decode_field(header->schema, rest);
	if (span_is(keyword, "METRIC"))
		return decode_metric(header->schema, rest);
	if (span_is(keyword, "LAYER"))
		return decode_layer(decoder, rest);
	if (span_is(keyword, "INFO"))
		return decode_fact(&header->run, rest);
	if (span_is(keyword, "MODE"))
		header->run.user_only = span_is(span_take_word(&rest), "user");
	for (const struct header_line *line = header_lines; line->keyword; line++) {
		char *member = (char *)&header->run + line->offset;

		if (span_is(keyword, line->keyword))
			return line->text_size ? log_unescape(rest, member, line->text_size) :
						 span_take_u64(&rest, (uint64_t *)member);
	}
	return true;
}

static void decode_opening_values(struct proc *proc, struct span text)
{
	char name[NAME_MAX_BYTES + 1];
	struct span line;

	while (span_take_line(&text, &line)) {
		struct span keyword = span_take_until(&line, ' ');

		if (span_is(keyword, "OPENING_STAT"))
			proc_take_line(proc, line);
		else if (span_is(keyword, "OPENING_NETDEV") && take_name(&line, name))
			proc_take_interface(proc, span_of(name), line);
	}
	proc_set_opening(proc);
}

int log_decode_header(struct log_decoder *decoder, struct span text, struct error *err)
{
	const struct run *before = decoder->run;
	struct span rest = text, line = { 0 };
	struct header header = { 0 };
	bool is_valid = true;

	decoder->schemas.schema_count = 0;
	index_free(&decoder->layers, NULL);
	while (is_valid && rest.length)
		if (!take_known_schema(decoder, &header, &rest) && span_take_line(&rest, &line))
			is_valid = decode_header_line(decoder, &header, line);
	if (!is_valid)
		header.schema_lines.length = 0;
	close_schema(decoder, &header);
	decoder->run = is_valid ? catalog_keep_run(decoder->catalog, &header.run) : NULL;
	run_clear(&header.run);
	if (!is_valid)
		return bad_line(line, err);
	if (decoder->run != before)
		proc_forget(decoder->proc);
	decode_opening_values(decoder->proc, text);
	return 0;
}

/* What is no plain number: "-", or either with a slash and a state. */
static bool take_state(struct span *rest, struct value *value, bool has_number)
{
	if (!has_number) {
		if (!span_starts(*rest, " " LOG_NONE))
			return false;
		*rest = span_after(*rest, strlen(" " LOG_NONE));
		value->state = STATE_MISSING;
	}
	if (!rest->length || rest->data[0] == ' ')
		return true;
	return rest->data[0] == '/' &&
	       state_parse(span_after(span_take_word(rest), 1), &value->state) &&
	       state_has_number(value->state) == has_number;
}

static inline __attribute__((always_inline)) bool take_value(struct span *rest, struct value *value)
{
	bool has_number = log_take_u64(rest, &value->count);

	value->state = STATE_OK;
	return (has_number && (!rest->length || rest->data[0] == ' ')) ||
	       take_state(rest, value, has_number);
}

/* `rest` starts with the blank before the CPU. */
static bool decode_row(struct log_decoder *decoder, struct block *block, struct span rest)
{
	size_t fields = block->schema->field_count;
	struct value *values, cpu = { 0 };
	uint64_t elapsed_ns;
	int number;

	if (!take_value(&rest, &cpu) || cpu.count >= CPUS_MAX || !log_take_u64(&rest, &elapsed_ns))
		return false;
	number = cpu.state == STATE_OK ? (int)cpu.count : WHOLE_NODE;
	if (block->row_count &&
	    (block->rows[0].cpu == WHOLE_NODE || number <= block->rows[block->row_count - 1].cpu))
		return false;
	decoder->value_count += fields + 1;
	if (decoder->value_count > RECORD_VALUES_MAX)
		return false;
	values = block_add_row(block, number, elapsed_ns);
	for (size_t i = 0; i < fields; i++)
		if (!take_value(&rest, &values[i]))
			return false;
	return true;
}

static bool is_keyword(struct span word)
{
	for (size_t i = 0; i < word.length; i++)
		if (!isupper((unsigned char)word.data[i]) &&
		    !isdigit((unsigned char)word.data[i]) && word.data[i] != '_')
			return false;
	return word.length;
}

/* `label` is the scope and name of the last block as written, and is updated. */
static bool decode_own_line(struct log_decoder *decoder, struct span line, struct span *label)
{
	struct record *rec = &decoder->record;
	char name[NAME_MAX_BYTES + 1];
	const struct schema *schema;
	struct span rest = line, keyword;

	if (!label->length || line.length <= label->length || line.data[label->length] != ' ' ||
	    memcmp(line.data, label->data, label->length) != 0) {
		keyword = span_take_until(&rest, ' ');
		if (!is_keyword(keyword) || !take_name(&rest, name))
			return true;
		if (span_is(keyword, LOG_STEPS_START))
			decoder->steps_text = line;
		if (span_is(keyword, "NEWLINK"))
			proc_mark_new_link(decoder->proc, name);
		schema = run_find_schema(&decoder->schemas, keyword, name);
		if (!schema)
			return true;
		if (!rest.length || rec->block_count == RECORD_BLOCKS_MAX)
			return false;
		*label = (struct span){ line.data, line.length - rest.length - 1 };
		record_add_block(rec, schema, name)->lower = index_find(&decoder->layers, *label);
	}
	return decode_row(decoder, &rec->blocks[rec->block_count - 1],
			  span_after(line, label->length));
}

/* Reads the two numbers after a keyword, if the line has that keyword. */
static bool take_pair(struct span line, const char *keyword, uint64_t *first, uint64_t *second)
{
	if (!span_starts(line, keyword))
		return false;
	line = span_after(line, strlen(keyword));
	return span_take_u64(&line, first) && span_take_u64(&line, second);
}

bool log_crc_matches(struct span text, struct span written)
{
	uint32_t crc = log_crc(text);
	char digits[LOG_CRC_DIGITS + 1], *end;

	span_copy(span_trim(written), digits, sizeof(digits));
	return strtoul(digits, &end, 16) == crc && end == digits + LOG_CRC_DIGITS;
}

bool log_decode_record_line(struct span line, struct log_frame *frame)
{
	if (!span_is(span_take_until(&line, ' '), "RECORD") ||
	    !span_take_u64(&line, &frame->elapsed_ns) ||
	    !span_take_u64(&line, &frame->header_bytes_back))
		return false;
	if (!span_take_u64(&line, &frame->start_ns) || !span_take_u64(&line, &frame->run_start_ns))
		frame->start_ns = frame->run_start_ns = 0;
	return true;
}

bool log_decode_frame(struct span *text, struct proc *proc, struct log_frame *frame)
{
	uint64_t seconds, time_ms;
	unsigned times_seen = 0;
	struct span line;

	while (span_take_line(text, &line)) {
		if (span_starts(line, "RECORD ") && log_decode_record_line(line, frame))
			return times_seen == 2 && frame->start_ms <= frame->end_ms &&
			       !(proc && proc_is_beyond_limits(proc));
		if (take_pair(line, "PERFQUERY ", &seconds, &time_ms))
			*(times_seen++ ? &frame->end_ms : &frame->start_ms) = time_ms;
		else if (proc)
			proc_take_line(proc, line);
	}
	return false;
}

int log_decode_record(struct log_decoder *decoder, struct span text, struct error *err)
{
	struct record *rec = &decoder->record;
	struct span line, label = { 0 };

	if (!log_decode_frame(&text, decoder->proc, &decoder->frame))
		return error_set(
			err, NULL,
			"its times are absent or run backwards, or its /proc parts are beyond a limit");
	record_clear(rec);
	rec->start_ms = decoder->frame.start_ms;
	rec->end_ms = decoder->frame.end_ms;
	rec->elapsed_ns = decoder->frame.elapsed_ns;
	decoder->value_count = 0;
	decoder->steps_text.length = 0;
	while (!decoder->steps_text.length && span_take_line(&text, &line))
		if (!decode_own_line(decoder, line, &label))
			return bad_line(line, err);
	/* Only tables follow the steps, which are decoded if they are wanted. */
	if (decoder->steps_text.length)
		decoder->steps_text.length = (size_t)(text.data + text.length - line.data);
	for (size_t i = 0; i < rec->block_count; i++)
		block_drop_impossible(&rec->blocks[i]);
	return 0;
}
