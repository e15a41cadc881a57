/*
 * sadf -j, in any layout. It is taken token by token, as a day of it can be gigabytes and a file
 * that is cut short still holds intervals. Each innermost object is a row of a table.
 */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "report/import/rates.h"
#include "report/import/wall_time.h"

#define DEPTH_MAX 16
#define KEY_BYTES 32
#define ROW_NUMBERS_MAX 32
#define STAMP_PART_BYTES 32

struct level {
	char name[KEY_BYTES]; /* its key, or that of the array that it is in */
	bool is_array;
};

struct json_reader {
	struct rates rates;
	struct buffer line;
	struct level levels[DEPTH_MAX];
	size_t depth, interval_depth; /* that is 0 outside an interval */
	char key[KEY_BYTES];
	bool has_key;
	/* Of the row. */
	struct buffer name;
	struct {
		int column;
		struct shown_number number;
	} numbers[ROW_NUMBERS_MAX];
	size_t number_count;
	/* Of the interval. */
	char date[STAMP_PART_BYTES], time[STAMP_PART_BYTES];
	double length_s;
	bool has_content, is_damaged;
	uint64_t interval_count;
	struct zone zone;
	uint64_t end_ms;
};

static bool recognises(struct span head)
{
	const char *key = memmem(head.data, head.length, "\"sysstat\"", strlen("\"sysstat\""));

	return key && memmem(key, head.length - (size_t)(key - head.data), "\"hosts\"",
			     strlen("\"hosts\""));
}

static void *open_json(struct input *input)
{
	struct json_reader *reader = xcalloc(1, sizeof(*reader));

	reader->rates = (struct rates){ .input = input, .tool = "sar" };
	return reader;
}

static void close_json(void *state)
{
	struct json_reader *reader = state;

	rates_free(&reader->rates);
	buffer_free(&reader->line);
	buffer_free(&reader->name);
	free(reader);
}

static void take_gap(void *state)
{
	((struct json_reader *)state)->is_damaged = true;
}

static void close_row(struct json_reader *reader)
{
	struct rate_instance *instance;

	if (reader->number_count) {
		instance = rates_find_instance(&reader->rates, reader->numbers->column,
					       buffer_span(&reader->name));
		reader->is_damaged |= !instance;
		for (size_t i = 0; i < reader->number_count; i++)
			rates_add(&reader->rates, instance, reader->numbers[i].column,
				  &reader->numbers[i].number);
	}
	reader->number_count = 0;
	buffer_clear(&reader->name);
}

static void close_interval(struct json_reader *reader)
{
	uint64_t length_ms = rates_interval_ms(reader->length_s);
	struct span time = span_of(reader->time);
	struct input *input = reader->rates.input;
	uint64_t of_day_ms, end_ms = 0;
	struct date date;

	if (date_parse(span_of(reader->date), &date) && time_of_day_take(&time, &of_day_ms))
		end_ms = wall_time_ms(&reader->zone, date, of_day_ms, reader->end_ms);
	if (length_ms && end_ms > length_ms && !reader->is_damaged) {
		reader->rates.interval->period = (struct period){ end_ms - length_ms, end_ms };
		reader->end_ms = end_ms;
	} else if (reader->has_content) {
		input_damage(input, input->lines.number,
			     "skipped the interval that ends here: it lacks its time or a number");
	}
	/* A tool that orders the keys anew may put the host last. */
	if (reader->rates.run.host[0] && reader->rates.cpu_count)
		rates_give(&reader->rates);
	reader->interval_depth = 0;
}

static void open_level(struct json_reader *reader, bool is_array)
{
	const struct level *outer = &reader->levels[reader->depth];
	struct level *level = &reader->levels[reader->depth + 1];
	struct error err;

	if (reader->depth + 1 == DEPTH_MAX) {
		error_format(&err, NULL, "it nests more than %d deep", DEPTH_MAX - 1);
		input_refuse(reader->rates.input, &err);
		return;
	}
	close_row(reader);
	reader->depth++;
	*level = (struct level){ .is_array = is_array };
	memcpy(level->name, outer->is_array ? outer->name : reader->key, KEY_BYTES);
	reader->has_key = false;
	if (reader->interval_depth || is_array || strcmp(level->name, "statistics") != 0)
		return;
	reader->interval_depth = reader->depth;
	reader->date[0] = '\0';
	reader->has_content = reader->is_damaged = false;
	/* It has no length, and so is never given, until its time is known. */
	rates_select(&reader->rates, (struct period){ ++reader->interval_count, 0 });
}

static void close_level(struct json_reader *reader)
{
	if (!reader->depth)
		return;
	close_row(reader);
	if (reader->depth == reader->interval_depth)
		close_interval(reader);
	reader->depth--;
	reader->has_key = false;
}

static void take_stamp_part(struct json_reader *reader, struct span key, struct span value)
{
	struct shown_number number;

	if (span_is(key, "date"))
		span_copy(value, reader->date, sizeof(reader->date));
	else if (span_is(key, "time"))
		span_copy(value, reader->time, sizeof(reader->time));
	else if (span_is(key, "interval"))
		reader->length_s = cell_shown_number(value, &number) ? number.value : 0;
	else if (span_is(key, "utc") || span_is(key, "tz"))
		reader->zone.is_fixed = span_is(value, "1") || span_is(value, "UTC");
}

static void take_member(struct json_reader *reader, struct span key, struct span value)
{
	const struct level *level = &reader->levels[reader->depth];
	struct rates *rates = &reader->rates;
	int column;

	if (!reader->interval_depth) {
		if (span_is(key, "nodename") && !rates->given_count)
			span_copy(value, rates->run.host, sizeof(rates->run.host));
		else if (span_is(key, "nodename"))
			rates_set_host(rates, value);
		else if (span_is(key, "number-of-cpus"))
			rates_set_cpu_count(rates, value);
		else if (span_is(key, "date") && strcmp(level->name, "hosts") == 0)
			input_refuse_for(rates->input, "run mpstat without -o JSON, or else sar",
					 "it is the JSON of mpstat or iostat, which does not state "
					 "its intervals");
		return;
	}
	if (strcmp(level->name, "timestamp") == 0) {
		take_stamp_part(reader, key, value);
		return;
	}
	if (span_is(key, "cpu") || span_is(key, "iface") || span_is(key, "disk-device")) {
		buffer_clear(&reader->name);
		buffer_add_span(&reader->name, value);
		return;
	}
	column = rates_find_column(rates, span_of(level->name), key);
	if (column == RATES_NO_COLUMN)
		rates_leave_out(rates, span_of(level->name), key);
	if (column == RATES_NO_COLUMN || reader->number_count == ROW_NUMBERS_MAX)
		return;
	reader->has_content = true;
	reader->numbers[reader->number_count].column = column;
	if (cell_shown_number(value, &reader->numbers[reader->number_count].number))
		reader->number_count++;
	else
		reader->is_damaged = true;
}

static void take_word(struct json_reader *reader, struct span word)
{
	if (!reader->depth || reader->levels[reader->depth].is_array)
		return;
	if (reader->has_key)
		take_member(reader, span_of(reader->key), word);
	else
		span_copy(word, reader->key, sizeof(reader->key));
	reader->has_key = !reader->has_key;
}

static bool ends_bare_word(char letter)
{
	return letter == ',' || letter == '}' || letter == ']' || letter == ' ' || letter == '\t' ||
	       letter == '\r';
}

static void take_line(void *state, struct span line)
{
	struct json_reader *reader = state;
	const char *at, *end, *start;

	line = line_as_typed(line, &reader->line);
	for (at = line.data, end = at + line.length; at < end && !reader->rates.input->stopped;) {
		char letter = *at++;

		if (letter == '{' || (letter == '[' && reader->depth)) {
			open_level(reader, letter == '[');
		} else if (letter == '}' || letter == ']') {
			close_level(reader);
		} else if (letter == '"') {
			for (start = at; at < end && *at != '"';)
				at += 1 + (*at == '\\' && at + 1 < end);
			take_word(reader, (struct span){ start, (size_t)(at - start) });
			at += at < end;
		} else if (letter == ',') {
			reader->is_damaged |= reader->has_key;
			reader->has_key = false;
		} else if (letter != ':' && !ends_bare_word(letter)) {
			for (start = at - 1; at < end && !ends_bare_word(*at);)
				at++;
			take_word(reader, (struct span){ start, (size_t)(at - start) });
		}
	}
}

static void finish(void *state)
{
	struct json_reader *reader = state;
	struct input *input = reader->rates.input;

	if (reader->interval_depth)
		input_damage(input, input->lines.number,
			     "skipped the last interval: the file ends within it");
	rates_finish(&reader->rates,
		     "ask for them with 'sadf -j FILE -- -u ALL -P ALL -n DEV -d -p -r'");
}

const struct input_kind sadf_json_input = {
	.name = "sadf -j",
	.recognises = recognises,
	.open = open_json,
	.take_line = take_line,
	.take_gap = take_gap,
	.finish = finish,
	.close = close_json,
};
