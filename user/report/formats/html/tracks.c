#include "report/formats/html/tracks.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "report/formats/summary.h"
#include "report/read/rows.h"

/* A track besides the figures: a group's metric or event, or one interface. */
struct track {
	size_t number;
	bool is_named_by_line; /* its chart's title alone does not say what it is */
};

static void set_other(struct tracks *tracks, struct timeline *line, const char *chart,
		      const char *label, bool is_named_by_line, struct real value)
{
	struct track *track;

	buffer_clear(&tracks->key);
	buffer_add(&tracks->key, chart);
	buffer_add_char(&tracks->key, '\0');
	buffer_add(&tracks->key, label);
	track = index_find(&tracks->others, buffer_span(&tracks->key));
	if (!track && tracks->others.count == OTHER_TRACKS_MAX) {
		tracks->overflowed = true;
		return;
	}
	if (!track) {
		track = index_item(&tracks->others, buffer_span(&tracks->key), sizeof(*track));
		*track =
			(struct track){ figure_count + tracks->others.count - 1, is_named_by_line };
	}
	timeline_set(line, track->number, value);
}

static struct real rate_of(const struct rows *row, size_t field)
{
	struct value count = row->values[field];

	if (!row->elapsed_ns)
		return (struct real){ 0, STATE_MISSING };
	return (struct real){ field_number(&row->block->schema->fields[field], count) * 1e9 /
				      (double)row->elapsed_ns,
			      count.state };
}

/* Run times and volumes grow with the interval's length, and say nothing over time. */
static bool deserves_chart(const char *metric)
{
	for (size_t i = 0; i < figure_count; i++)
		if (figure_table[i].metric && strcmp(figure_table[i].metric, metric) == 0)
			return false;
	return !strstr(metric, "Runtime") && !strstr(metric, "volume");
}

static void fill_group(struct tracks *tracks, const struct rows *row, struct timeline *line)
{
	const struct schema *schema = row->block->schema;
	AUTO_BUFFER struct buffer chart = { 0 };
	bool has_charts = false;

	for (size_t i = 0; i < schema->metric_count; i++) {
		const char *name = schema->metrics[i].name;

		if (!deserves_chart(name))
			continue;
		has_charts = true;
		if (selection_has_metric(tracks->selection, name))
			set_other(tracks, line, name, row->block->name, false, row->metrics[i]);
	}
	for (size_t i = 0; !has_charts && i < schema->field_count; i++) {
		if (!selection_has_metric(tracks->selection, schema->fields[i].name))
			continue;
		buffer_clear(&chart);
		figure_add_title(&chart, schema->fields[i].name, "1/s");
		set_other(tracks, line, buffer_string(&chart), row->block->name, false,
			  rate_of(row, i));
	}
}

static void fill_fallback(struct tracks *tracks, const struct record *rec, struct figures *figures,
			  size_t index, struct timeline *line)
{
	const struct figure *figure = &figure_table[index];
	AUTO_BUFFER struct buffer chart = { 0 };

	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *block = &rec->blocks[i];

		if (strcmp(block->schema->scope, figure->fallback_scope) != 0)
			continue;
		buffer_clear(&chart);
		buffer_printf(&chart, "%s of ", figure->chart ?: figure->name);
		figure_add_title(&chart, block->name, figure->unit);
		set_other(tracks, line, buffer_string(&chart), figure->line ?: "", figure->line,
			  figure_of_fallback(figures, index, block));
	}
}

void tracks_fill_node(struct tracks *tracks, const struct sample *sample, struct figures *figures,
		      const struct real *values, struct timeline *line)
{
	struct rows row;

	for (size_t i = 0; i < sample->record->block_count; i++) {
		const struct block *block = &sample->record->blocks[i];

		if (!block->schema->traits->is_group ||
		    !selection_has_scope(tracks->selection, block->schema->scope))
			continue;
		rows_of_node(&row, sample->run, block);
		fill_group(tracks, &row, line);
	}
	for (size_t i = 0; i < figure_count; i++) {
		timeline_set(line, i, values[i]);
		if (values[i].state != STATE_ELSEWHERE)
			tracks->figures_seen[sample->step != NULL] |= FIGURE_BIT(i);
		else if (figure_table[i].fallback_scope)
			fill_fallback(tracks, sample->record, figures, i, line);
	}
}

/* A CPU's tracks stand together, in the order of the table. */
void tracks_fill_cores(const struct figures *figures, struct timeline *line)
{
	size_t mapped[FIGURES_MAX], count = 0;
	struct real values[FIGURES_MAX];
	uint64_t wanted = 0;

	for (size_t i = 0; i < figure_count; i++) {
		if (figure_table[i].has_core_map) {
			mapped[count++] = i;
			wanted |= FIGURE_BIT(i);
		}
	}
	for (int cpu = 0; cpu < figures->cpu_limit; cpu++) {
		figures_evaluate(figures, wanted, cpu, 1, values);
		for (size_t i = 0; i < count; i++)
			timeline_set(line, (size_t)cpu * count + i, values[mapped[i]]);
	}
}

size_t tracks_count(const struct tracks *tracks, bool in_steps)
{
	return (size_t)__builtin_popcountll(tracks->figures_seen[in_steps]) + tracks->others.count;
}

static void add_title(struct json *json, const char *key, const char *name, const char *unit)
{
	AUTO_BUFFER struct buffer title = { 0 };

	figure_add_title(&title, name, unit);
	json_text(json, key, buffer_string(&title));
}

static void add_figure(struct json *json, const struct figure *figure)
{
	json_open(json, NULL, '{');
	add_title(json, "title", figure->long_name ?: figure->name, figure->unit);
	add_title(json, "chart", figure->chart ?: figure->name, figure->unit);
	json_text(json, "line", figure->line ?: "");
	json_bool(json, "isPercent", strcmp(figure->unit ?: "", "%") == 0);
	json_bool(json, "isActivity", figure->is_activity);
	json_bool(json, "isCost", figure->is_cost);
	json_u64(json, "leastActivity", figure->needs_activity ? SIGNIFICANT_BUSY_PERCENT : 0);
	json_double(json, "noise", figure->noise);
	json_close(json, '}');
}

static void add_other(struct json *json, const struct index_entry *entry)
{
	const char *chart = entry->key.data, *line = chart + strlen(chart) + 1;
	const struct track *track = entry->item;
	AUTO_FREE char *title = xasprintf("%s, %s", chart, line);

	json_open(json, NULL, '{');
	json_text(json, "title", track->is_named_by_line ? title : chart);
	json_text(json, "chart", chart);
	json_text(json, "line", line);
	/* A group's metric has its unit in its name, as LIKWID writes it. */
	json_bool(json, "isPercent", strstr(chart, "[%]"));
	json_close(json, '}');
}

void tracks_format(const struct tracks *tracks, struct json *json)
{
	json_open(json, "tracks", '[');
	for (size_t i = 0; i < figure_count; i++)
		add_figure(json, &figure_table[i]);
	for (size_t i = 0; i < tracks->others.count; i++)
		add_other(json, tracks->others.entries[i]);
	json_close(json, ']');
	json_bool(json, "hasMoreTracks", tracks->overflowed);
	json_open(json, "coreTracks", '[');
	for (size_t i = 0; i < figure_count; i++)
		if (figure_table[i].has_core_map)
			json_u64(json, NULL, i);
	json_close(json, ']');
}

void tracks_free(struct tracks *tracks)
{
	index_free(&tracks->others, free);
	buffer_free(&tracks->key);
}
