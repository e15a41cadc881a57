#include "report/formats/html/host_json.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "report/formats/busiest.h"
#include "report/formats/readable.h"

/* As the text report shows it. */
static void add_figure(struct json *json, const char *key, struct real value)
{
	AUTO_BUFFER struct buffer text = { 0 };

	figure_format(&text, value);
	json_text(json, key, buffer_string(&text));
}

void host_json_add_outliers(struct json *json, const struct outliers *outliers)
{
	json_double(json, "keyTrack", outliers->figures ? (double)outliers->key : NAN);
	json_open(json, "findings", '[');
	for (const struct outlier *each = outliers->items; each < outliers->items + outliers->count;
	     each++) {
		if (each->interval)
			continue;
		json_open(json, NULL, '{');
		json_text(json, "heading", each->heading);
		json_text(json, "host", each->host->total->host);
		json_double(json, "cpu", each->cpu);
		json_u64(json, "track", each->figure);
		json_double(json, "median", each->median);
		add_figure(json, "text", each->value);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void add_figures(struct json *json, const struct host_summary *host,
			const struct outliers *outliers)
{
	json_open(json, "figures", '[');
	for (size_t i = 0; i < figure_count; i++) {
		const struct host_figure *figure = &host->figures[i];

		if (!state_has_number(figure->overall.state) || !isfinite(figure->overall.number)) {
			json_text(json, NULL, NULL);
			continue;
		}
		json_open(json, NULL, '{');
		json_double(json, "percent", outliers_deviation(outliers, i, figure->overall));
		if (outliers_has_host(outliers, figure, i))
			json_bool(json, "standsOut", true);
		add_figure(json, "text", figure->overall);
		if (host->total->sum.record_count > 1 && figure->lowest.is_set) {
			add_figure(json, "lowest", figure->lowest.value);
			add_figure(json, "highest", figure->highest.value);
		}
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void add_fact(struct json *json, const char *key, const char *text)
{
	if (!text[0])
		return;
	json_open(json, NULL, '[');
	json_text(json, NULL, key);
	json_text(json, NULL, text);
	json_close(json, ']');
}

static void add_facts(struct json *json, const struct host_summary *host)
{
	const struct run *run = host->total->run;

	json_open(json, "facts", '[');
	/* A group's hosts need not be alike. */
	if (!host->group_size) {
		add_fact(json, "CPU", run->cpu_name);
		add_fact(json, "CPU type", run->cpu_type);
		/* Other tools' files have no boot id, and may not say what they counted. */
		if (run->user_only || run->boot_id[0])
			add_fact(json, "Counted", run->user_only ? "user mode" : "user and kernel");
		add_fact(json, "Boot id", run->boot_id);
		for (size_t i = 0; i < run->fact_count; i++)
			add_fact(json, run->facts[i].key, run->facts[i].text);
	}
	json_close(json, ']');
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
		if (state == STATE_MISSING && !column_is_in_doubt(column, state))
			buffer_add_char(out, '-');
		else if (state != STATE_ELSEWHERE)
			buffer_add(out, state_name(state));
	} else {
		if (column->field)
			out->length += column_format(buffer_reserve(out, NUMBER_MAX), column, row);
		else
			add_metric(out, row->metrics[column->index].number);
		buffer_add(out, state_mark(state));
	}
	buffer_add_char(out, '"');
}

/* The CPU, then the values. */
static void add_row(struct json *json, const struct columns *columns, const struct rows *row)
{
	json_open(json, NULL, '[');
	buffer_printf(json_value(json, NULL), "%d", row->cpu);
	for (size_t i = 0; i < columns->count; i++)
		add_value(json_value(json, NULL), &columns->items[i], row);
	json_close(json, ']');
}

static void add_block(struct host_json *hosts, const struct run *run, const struct block *block)
{
	const struct columns *columns = columns_of(&hosts->columns, block->schema);
	const struct selection *selection = hosts->columns.selection;
	struct json *json = hosts->json;
	struct rows row;

	if (!columns->count || !selection_has_scope(selection, block->schema->scope) ||
	    (block->schema->traits->is_job_detail && !selection->job))
		return;
	json_open(json, NULL, '{');
	json_text(json, "scope", block->schema->scope);
	json_text(json, "name", block->name);
	json_double(json, "weight", busiest_weight(block));
	json_open(json, "metrics", '[');
	for (size_t i = 0; i < columns->count; i++)
		json_text(json, NULL, columns->items[i].name);
	json_close(json, ']');
	json_open(json, "units", '[');
	for (size_t i = 0; i < columns->count && columns->items[i].field; i++)
		json_text(json, NULL, columns->items[i].field->unit ?: "");
	json_close(json, ']');
	json_open(json, "rows", '[');
	rows_of_node(&row, run, block);
	add_row(json, columns, &row);
	for (rows_start(&row, run, block); hosts->has_cores && rows_next(&row);)
		if (row.cpu != WHOLE_NODE)
			add_row(json, columns, &row);
	json_close(json, ']');
	json_close(json, '}');
}

static uint64_t elapsed_ns(const struct block *block)
{
	return block->row_count ? block->rows[0].elapsed_ns : 0;
}

static int by_scope_then_rank(const void *left, const void *right)
{
	const struct block *a = *(const void *const *)left, *b = *(const void *const *)right;

	if (strcmp(a->schema->scope, b->schema->scope) != 0)
		return strcmp(a->schema->scope, b->schema->scope);
	if (busiest_weight(a) != busiest_weight(b))
		return busiest_weight(a) < busiest_weight(b) ? 1 : -1;
	if (elapsed_ns(a) != elapsed_ns(b))
		return elapsed_ns(a) < elapsed_ns(b) ? 1 : -1;
	return (a > b) - (a < b);
}

/* For each block, whether it ranks below the first `limit` of its scope. */
static bool *find_surplus(const struct record *rec, size_t limit)
{
	AUTO_FREE const struct block **ranked = xcalloc(rec->block_count + 1, sizeof(void *));
	bool *is_surplus = xcalloc(rec->block_count + 1, sizeof(bool));

	for (size_t i = 0; i < rec->block_count; i++)
		ranked[i] = &rec->blocks[i];
	qsort(ranked, rec->block_count, sizeof(void *), by_scope_then_rank);
	for (size_t i = limit; i < rec->block_count; i++)
		is_surplus[ranked[i] - rec->blocks] =
			strcmp(ranked[i]->schema->scope, ranked[i - limit]->schema->scope) == 0;
	return is_surplus;
}

static void add_record(struct host_json *hosts, const char *key, const struct run *run,
		       const struct record *rec)
{
	AUTO_FREE bool *is_surplus = find_surplus(rec, hosts->block_limit);
	struct json *json = hosts->json;
	size_t left_out = 0;

	json_open(json, key, '{');
	json_u64(json, "start", rec->start_ms);
	json_u64(json, "end", rec->end_ms);
	buffer_add_decimal(json_value(json, "elapsed"), rec->elapsed_ns, 6);
	json_open(json, "blocks", '[');
	for (size_t i = 0; i < rec->block_count; i++) {
		left_out += is_surplus[i];
		if (!is_surplus[i])
			add_block(hosts, run, &rec->blocks[i]);
	}
	json_close(json, ']');
	json_u64(json, "leftOut", left_out);
	json_close(json, '}');
}

void host_json_add(struct host_json *hosts, const struct host_summary *host)
{
	const struct total *total = host->total;
	AUTO_BUFFER struct buffer alarms = { 0 };
	struct json *json = hosts->json;

	readable_alarms(&alarms, &total->sum.record, "\n");
	json_text(json, "alarms", buffer_string(&alarms));
	json_text(json, "name", total->host);
	json_u64(json, "groupSize", host->group_size);
	json_u64(json, "records", total->sum.record_count);
	add_figures(json, host, hosts->outliers);
	add_facts(json, host);
	add_record(hosts, "total", total->run, &total->sum.record);
	add_record(hosts, "sinceBoot", total->run, &total->since_boot);
}
