/* Snapshot files: ports read twice by perfquery, then /proc/net/dev, free -m and /proc/stat. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/cpuset.h"
#include "lib/base/number.h"
#include "lib/log/snapshot_text.h"
#include "lib/model/port_counters.h"
#include "report/import/cells.h"
#include "report/import/free_output.h"
#include "report/read/origin.h"

#define PORTS_MAX 1024
#define PROC_LINES_MAX 65536
#define TICKS_PER_S 100
#define TIME_MAX_MS (UINT64_MAX / NS_PER_MS)

/* The ports at one moment. */
struct ports {
	struct port_reading *items;
	size_t count;
	size_t capacity;
	uint64_t time_ms; /* 0 if no PERFQUERY line gave it */
};

struct snapshot_reader {
	struct input *input;
	struct run run;
	const struct schema *port_schema, *memory_schema;
	struct proc *proc;
	size_t proc_line_count;
	struct ports before, now;
	struct port_reading *port; /* whose block is being read, or NULL */
	struct free_output memory;
	bool has_begun;
	struct record record;
	struct index given; /* the keys of its snapshots */
	bool told_of_copy;
	uint64_t line_number; /* of the last PERFQUERY line */
	struct buffer line;
};

struct port_heading {
	uint64_t lid, number;
	bool is_wide;
};

static bool take_word(struct span *rest, const char *word)
{
	struct span after = *rest;

	if (!span_is_any_case(span_take_word(&after), word))
		return false;
	*rest = after;
	return true;
}

static bool parse_port_heading(struct span line, struct port_heading *heading)
{
	if (!take_word(&line, "#") || !take_word(&line, "Port"))
		return false;
	heading->is_wide = take_word(&line, "extended");
	return take_word(&line, "counters:") && take_word(&line, "Lid") &&
	       span_take_u64(&line, &heading->lid) && take_word(&line, "port") &&
	       span_take_u64(&line, &heading->number) && heading->lid <= UINT16_MAX &&
	       heading->number <= UINT8_MAX;
}

static bool parse_moment(struct span line, uint64_t *offset_s, uint64_t *time_ms)
{
	return take_word(&line, "PERFQUERY") && span_take_u64(&line, offset_s) &&
	       span_to_u64(span_trim(line), time_ms) && *time_ms < TIME_MAX_MS;
}

static bool is_sign(struct cells *cells, struct span line, void *unused)
{
	struct port_heading heading;
	uint64_t offset_s, time_ms;

	return parse_moment(line, &offset_s, &time_ms) || parse_port_heading(line, &heading);
}

static bool recognises(struct span head)
{
	return head_has_sign(head, is_sign, NULL);
}

static void *open_snapshot(struct input *input)
{
	struct snapshot_reader *reader = xcalloc(1, sizeof(*reader));

	reader->input = input;
	reader->run.ticks_per_s = TICKS_PER_S;
	origin_find_host(&reader->run, input->path);
	reader->port_schema = catalog_keep_schema(input->catalog, port_schema_new(NULL));
	reader->memory_schema = catalog_keep_schema(
		input->catalog, schema_new("memory", NULL, memory_level_fields, FREE_LEVELS));
	reader->proc = proc_new(input->catalog);
	return reader;
}

static void close_snapshot(void *state)
{
	struct snapshot_reader *reader = state;

	proc_free(reader->proc);
	free(reader->before.items);
	free(reader->now.items);
	record_free(&reader->record);
	index_free(&reader->given, NULL);
	buffer_free(&reader->line);
	free(reader);
}

static struct port_reading *find_port(const struct ports *ports, uint64_t lid, uint64_t number)
{
	for (size_t i = 0; i < ports->count; i++)
		if (ports->items[i].lid == lid && ports->items[i].number == number)
			return &ports->items[i];
	return NULL;
}

static struct value *add_port(struct snapshot_reader *reader, const struct port_reading *port)
{
	char name[32];

	snprintf(name, sizeof(name), "lid%u:%u", port->lid, port->number);
	return record_add_values(&reader->record, reader->port_schema, name,
				 reader->record.elapsed_ns);
}

/* Many nodes' snapshots may share a file and a moment, but not a port and its first count. */
static bool is_copy(struct snapshot_reader *reader, const struct sample *sample)
{
	const struct record *rec = sample->record;
	AUTO_BUFFER struct buffer key = { 0 };
	size_t known = reader->given.count;

	if (sample->since_boot || !reader->now.count)
		return false;
	buffer_add_u64(&key, rec->start_ms);
	buffer_add(&key, rec->blocks->name);
	buffer_add_char(&key, ' ');
	buffer_add_u64(&key, reader->now.items->values[0].count);
	index_entry(&reader->given, buffer_span(&key));
	if (reader->given.count > known)
		return false;
	if (!reader->told_of_copy)
		input_notice(
			reader->input, reader->line_number,
			"left out, here and further on, the snapshots that this file holds twice");
	return reader->told_of_copy = true;
}

static void give(struct snapshot_reader *reader, bool since_boot)
{
	struct sample sample = { .run = origin_keep(reader->input, &reader->run, "snapshot"),
				 .record = &reader->record,
				 .since_boot = since_boot };

	free_output_add(&reader->memory, reader->memory_schema, &reader->record);
	for (size_t i = 0; i < reader->record.block_count; i++)
		block_drop_impossible(&reader->record.blocks[i]);
	if (reader->record.block_count && !is_copy(reader, &sample))
		input_give(reader->input, sample);
	record_clear(&reader->record);
}

static void give_interval(struct snapshot_reader *reader)
{
	const struct ports *before = &reader->before, *now = &reader->now;

	reader->record.start_ms = before->time_ms;
	reader->record.end_ms = now->time_ms;
	reader->record.elapsed_ns = (now->time_ms - before->time_ms) * NS_PER_MS;
	for (size_t i = 0; i < now->count; i++) {
		const struct port_reading *port = &now->items[i];
		const struct port_reading *earlier = find_port(before, port->lid, port->number);
		struct value *values = add_port(reader, port);

		if (earlier)
			port_reading_rises(earlier, port, values);
	}
	for (size_t i = 0; i < before->count; i++)
		if (!find_port(now, before->items[i].lid, before->items[i].number))
			add_port(reader, &before->items[i]);
	give(reader, false);
}

static void add_ports_since_boot(struct snapshot_reader *reader)
{
	for (size_t i = 0; i < reader->now.count; i++) {
		const struct port_reading *port = &reader->now.items[i];
		struct port_reading at_boot = { .wide_errors = port->wide_errors };

		port_reading_rises(&at_boot, port, add_port(reader, port));
	}
}

/* Gives all that was read at the present moment. `goes_on` if a later reading of ports follows. */
static void close_moment(struct snapshot_reader *reader, bool goes_on)
{
	struct ports spare = reader->before;

	if (reader->before.time_ms)
		give_interval(reader);
	else if (!goes_on)
		add_ports_since_boot(reader);
	reader->record.end_ms = reader->now.time_ms;
	if (proc_has_reading(reader->proc))
		proc_add_since_boot(reader->proc, TICKS_PER_S, &reader->record);
	proc_forget(reader->proc);
	reader->proc_line_count = 0;
	give(reader, true);
	reader->before = reader->now;
	reader->now = (struct ports){ .items = spare.items, .capacity = spare.capacity };
	if (!goes_on)
		reader->before.time_ms = 0;
	reader->port = NULL;
}

static void finish(void *state)
{
	close_moment(state, false);
}

static void take_moment(struct snapshot_reader *reader, struct span line)
{
	uint64_t offset_s = 0, time_ms = 0;

	if (!parse_moment(line, &offset_s, &time_ms)) {
		input_skip_line(reader->input,
				"PERFQUERY needs seconds and a time in milliseconds");
		offset_s = time_ms = 0;
	} else if (offset_s && time_ms <= reader->now.time_ms) {
		input_skip_line(reader->input, "its time is not after that of the reading before");
		offset_s = time_ms = 0;
	}
	close_moment(reader, offset_s && reader->now.time_ms);
	reader->now.time_ms = time_ms;
	reader->line_number = reader->input->lines.number;
}

static void take_port_heading(struct snapshot_reader *reader, const struct port_heading *heading)
{
	struct ports *now = &reader->now;
	struct port_reading *port = find_port(now, heading->lid, heading->number);

	if (port && port->wide_errors == heading->is_wide) {
		/* Nothing says when this second reading was made. */
		close_moment(reader, false);
		port = NULL;
	} else if (port && port->wide_errors) {
		return;
	}
	if (!port) {
		if (now->count == PORTS_MAX) {
			origin_refuse_excess(reader->input, "ports", PORTS_MAX);
			return;
		}
		port = ARRAY_APPEND(now->items, now->count, now->capacity);
	}
	port_reading_clear(port, (unsigned)heading->lid, (unsigned)heading->number);
	port->wide_errors = heading->is_wide;
	reader->port = port;
}

/* A whole snapshot ends with a line that is not used. */
static bool is_cut_short(struct snapshot_reader *reader)
{
	if (!reader->input->lines.unterminated || !reader->now.time_ms)
		return false;
	input_skip_line(reader->input, "the file ends within it");
	return true;
}

static bool take_port_counter(struct snapshot_reader *reader, struct span line)
{
	struct span label = span_trim(span_take_until(&line, ':'));
	struct port_reading *port = reader->port;
	uint64_t count;

	for (size_t i = 0; i < PORT_COUNTERS; i++) {
		if (!span_is_any_case(label, port_counters[i].label))
			continue;
		while (take_prefix(&line, ".") || take_prefix(&line, " "))
			;
		if (!span_to_u64(line, &count))
			input_skip_line(reader->input, "the counter is no whole number");
		else if (port->values[i].state == STATE_MISSING && !is_cut_short(reader))
			port->values[i] = port_counter_value(
				count, port->wide_errors ? 64 : port_counters[i].narrow_bits);
		return true;
	}
	return false;
}

static void take_memory(struct snapshot_reader *reader, struct span line)
{
	const char *fault;

	if (free_output_classify(line) == FREE_NUMBERS && is_cut_short(reader))
		return;
	fault = free_output_take(&reader->memory, line);
	if (fault)
		input_skip_line(reader->input, fault);
}

/* Two numbers after the colon tell an interface from other text. */
static bool take_interface_name(struct span *rest)
{
	struct span numbers;
	uint64_t number;

	span_take_until(rest, ':');
	numbers = *rest;
	return span_take_u64(&numbers, &number) && span_take_u64(&numbers, &number);
}

static void take_proc_line(struct snapshot_reader *reader, struct span line)
{
	struct span numbers = line;
	uint64_t cpu = 0;
	bool is_cpu = take_prefix(&numbers, "cpu") && numbers.length &&
		      isdigit((unsigned char)numbers.data[0]);

	if (is_cpu && (!span_take_u64(&numbers, &cpu) || cpu >= CPUS_MAX)) {
		origin_refuse_excess(reader->input, "CPUs", CPUS_MAX);
		return;
	}
	if (!is_cpu && !take_interface_name(&numbers))
		return;
	if (++reader->proc_line_count > PROC_LINES_MAX) {
		origin_refuse_excess(reader->input, "interfaces", PROC_LINES_MAX);
		return;
	}
	if (is_cut_short(reader))
		return;
	if (!count_whole_numbers(numbers) || !proc_take_line(reader->proc, line))
		input_skip_line(reader->input, is_cpu ? "it lacks the numbers of /proc/stat" :
							"it lacks the 16 numbers of /proc/net/dev");
}

static void take_title(struct snapshot_reader *reader, struct span line)
{
	for (struct span word; !reader->run.host[0] && (word = span_take_word(&line)).length;) {
		AUTO_FREE char *path = span_dup(word);

		origin_find_host(&reader->run, path);
	}
}

static void take_line(void *state, struct span line)
{
	struct snapshot_reader *reader = state;
	struct port_heading heading;
	struct span rest;

	rest = line = line_as_typed(line, &reader->line);
	if (take_word(&rest, "TIMESTAMP")) {
		close_moment(reader, false);
	} else if (take_word(&rest, "PERFQUERY")) {
		reader->has_begun = true;
		take_moment(reader, line);
	} else if (parse_port_heading(line, &heading)) {
		reader->has_begun = true;
		reader->port = NULL;
		take_port_heading(reader, &heading);
	} else if (!reader->has_begun) {
		take_title(reader, line);
	} else if (span_starts(line, "#")) {
		reader->port = NULL;
	} else if (free_output_classify(line) != FREE_OTHER) {
		take_memory(reader, line);
	} else if (!(reader->port && take_port_counter(reader, line))) {
		take_proc_line(reader, line);
	}
}

const struct input_kind snapshot_input = {
	.name = "snapshots with perfquery's counters",
	.recognises = recognises,
	.is_part_of_logs = true,
	.open = open_snapshot,
	.take_line = take_line,
	.take_gap = finish,
	.finish = finish,
	.close = close_snapshot,
};
