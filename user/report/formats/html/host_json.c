#include "report/formats/html/host_json.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/json.h"
#include "lib/model/job.h"

static void lay_out(const void *context, const struct schema *schema, struct column *column)
{
	json_add_string(&column->label, span_of(column->name));
}

void host_json_init(struct host_json *json, const struct selection *selection)
{
	*json = (struct host_json){ .columns = { .selection = selection, .lay_out = lay_out } };
}

void host_json_free(struct host_json *json)
{
	column_cache_free(&json->columns);
}

/* Adds a comma, unless this is the first item of its array. */
static void separate(struct buffer *out)
{
	if (out->data[out->length - 1] != '[')
		buffer_add_char(out, ',');
}

static void add_figure_text(struct buffer *out, struct real value)
{
	buffer_add_char(out, '"');
	figure_format(out, value);
	buffer_add_char(out, '"');
}

static void add_figures(struct buffer *out, const struct host_summary *host)
{
	buffer_add(out, ",\"figures\":[");
	for (enum figure figure = 0; figure < FIGURES; figure++) {
		struct real value = summary_figure(host, figure);

		separate(out);
		if (!state_has_number(value.state) || !isfinite(value.number)) {
			buffer_add(out, "null");
			continue;
		}
		buffer_printf(out, "{\"number\":%g,\"text\":", value.number);
		add_figure_text(out, value);
		if (host->total->sum.record_count > 1 && host->lowest[figure].is_set) {
			buffer_add(out, ",\"lowest\":");
			add_figure_text(out, host->lowest[figure].value);
			buffer_add(out, ",\"highest\":");
			add_figure_text(out, host->highest[figure].value);
		}
		buffer_add_char(out, '}');
	}
	buffer_add_char(out, ']');
}

static void add_fact(struct buffer *out, const char *key, const char *text)
{
	if (!text[0])
		return;
	separate(out);
	buffer_add_char(out, '[');
	json_add_string(out, span_of(key));
	buffer_add_char(out, ',');
	json_add_string(out, span_of(text));
	buffer_add_char(out, ']');
}

static void add_facts(struct buffer *out, const struct host_summary *host)
{
	const struct run *run = host->total->run;

	buffer_add(out, ",\"facts\":[");
	/* A group's hosts need not be alike. */
	if (!host->group_size) {
		add_fact(out, "CPU", run->cpu_name);
		add_fact(out, "CPU type", run->cpu_type);
		/* Other tools' files have no boot id, and may not say what they counted. */
		if (run->user_only || run->boot_id[0])
			add_fact(out, "Counted", run->user_only ? "user mode" : "user and kernel");
		add_fact(out, "Boot id", run->boot_id);
		for (size_t i = 0; i < run->fact_count; i++)
			add_fact(out, run->facts[i].key, run->facts[i].text);
	}
	buffer_add_char(out, ']');
}

static void add_metric(struct buffer *out, double number)
{
	buffer_printf(out, fabs(number) >= 1e4 && fabs(number) < 1e15 ? "%.0f" : "%.5g", number);
}

/* As text, since a count may have more digits than JavaScript's numbers. */
static void add_value(struct buffer *out, const struct column *column, const struct rows *row)
{
	enum state state = column_state(column, row);

	buffer_add_char(out, '"');
	if (!state_has_number(state)) {
		buffer_add(out, state == STATE_ELSEWHERE ? "" : state_name(state));
	} else {
		if (column->field)
			out->length += column_format(buffer_reserve(out, NUMBER_MAX), column, row);
		else
			add_metric(out, row->metrics[column->index].number);
		buffer_add(out, state == STATE_SCALED ? "~" : state == STATE_PARTIAL ? "*" : "");
	}
	buffer_add_char(out, '"');
}

/* The CPU, then the values. */
static void add_row(struct buffer *out, const struct columns *columns, const struct rows *row)
{
	separate(out);
	buffer_printf(out, "[%d", row->cpu);
	for (size_t i = 0; i < columns->count; i++) {
		buffer_add_char(out, ',');
		add_value(out, &columns->items[i], row);
	}
	buffer_add_char(out, ']');
}

static void add_block(struct host_json *json, const struct run *run, const struct block *block)
{
	const struct columns *columns = columns_of(&json->columns, block->schema);
	struct buffer *out = json->out;
	struct rows row;

	/* A table of CPUs for each of a week's jobs would swamp the page. */
	if (!columns->count ||
	    (strcmp(block->schema->scope, JOB_CPU_SCOPE) == 0 && !json->columns.selection->job))
		return;
	separate(out);
	buffer_add(out, "{\"scope\":");
	json_add_string(out, span_of(block->schema->scope));
	buffer_add(out, ",\"name\":");
	json_add_string(out, span_of(block->name));
	buffer_add(out, ",\"metrics\":[");
	for (size_t i = 0; i < columns->count; i++) {
		separate(out);
		buffer_add_span(out, buffer_span(&columns->items[i].label));
	}
	buffer_add(out, "],\"rows\":[");
	rows_of_node(&row, run, block);
	add_row(out, columns, &row);
	for (rows_start(&row, run, block); json->has_cores && rows_next(&row);)
		if (row.cpu != WHOLE_NODE)
			add_row(out, columns, &row);
	buffer_add(out, "]}");
}

static uint64_t elapsed_ns(const struct block *block)
{
	return block->row_count ? block->rows[0].elapsed_ns : 0;
}

static int by_scope_then_longest(const void *left, const void *right)
{
	const struct block *a = *(const void *const *)left, *b = *(const void *const *)right;

	if (strcmp(a->schema->scope, b->schema->scope) != 0)
		return strcmp(a->schema->scope, b->schema->scope);
	if (elapsed_ns(a) != elapsed_ns(b))
		return elapsed_ns(a) < elapsed_ns(b) ? 1 : -1;
	return (a > b) - (a < b);
}

/* Gives a flag for each block: it is past its scope's limit. */
static bool *find_surplus(const struct record *rec, size_t limit)
{
	AUTO_FREE const struct block **ranked = xcalloc(rec->block_count + 1, sizeof(void *));
	bool *is_surplus = xcalloc(rec->block_count + 1, sizeof(bool));

	for (size_t i = 0; i < rec->block_count; i++)
		ranked[i] = &rec->blocks[i];
	qsort(ranked, rec->block_count, sizeof(void *), by_scope_then_longest);
	for (size_t i = limit; i < rec->block_count; i++)
		is_surplus[ranked[i] - rec->blocks] =
			strcmp(ranked[i]->schema->scope, ranked[i - limit]->schema->scope) == 0;
	return is_surplus;
}

static void add_record(struct host_json *json, const struct run *run, const struct record *rec)
{
	AUTO_FREE bool *is_surplus = find_surplus(rec, json->block_limit);
	struct buffer *out = json->out;
	size_t left_out = 0;

	buffer_add(out, "{\"start\":");
	buffer_add_u64(out, rec->start_ms);
	buffer_add(out, ",\"end\":");
	buffer_add_u64(out, rec->end_ms);
	buffer_add(out, ",\"elapsed\":");
	buffer_add_decimal(out, rec->elapsed_ns, 6);
	buffer_add(out, ",\"blocks\":[");
	for (size_t i = 0; i < rec->block_count; i++) {
		left_out += is_surplus[i];
		if (!is_surplus[i])
			add_block(json, run, &rec->blocks[i]);
	}
	buffer_printf(out, "],\"leftOut\":%zu}", left_out);
}

void host_json_add(struct host_json *json, const struct host_summary *host)
{
	const struct total *total = host->total;
	struct buffer *out = json->out;

	buffer_add(out, "\"name\":");
	json_add_string(out, span_of(total->host));
	buffer_printf(out, ",\"groupSize\":%zu,\"records\":", host->group_size);
	buffer_add_u64(out, total->sum.record_count);
	add_figures(out, host);
	add_facts(out, host);
	buffer_add(out, ",\"total\":");
	add_record(json, total->run, &total->sum.record);
	buffer_add(out, ",\"sinceBoot\":");
	add_record(json, total->run, &total->since_boot);
}
