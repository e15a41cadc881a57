#include "report/formats/html/tracks.h"

#include "lib/base/alloc.h"
#include "lib/base/json.h"
#include "report/analysis/figures.h"
#include "report/read/rows.h"

/* Figures that share a chart. Any other has one to itself. */
static const struct {
	const char *chart, *line;
	const char *title; /* where the figure's own is too short to stand alone */
} shared_charts[FIGURES] = {
	[FIGURE_BUSY] = { "CPU [%]", "busy", NULL },
	[FIGURE_IOWAIT] = { "CPU [%]", "I/O wait", NULL },
	[FIGURE_PORT_OUT] = { "Port traffic, RDMA included [MB/s]", "out", NULL },
	[FIGURE_PORT_IN] = { "Port traffic, RDMA included [MB/s]", "in", NULL },
	[FIGURE_IP_OUT] = { "IP traffic [MB/s]", "out", NULL },
	[FIGURE_IP_IN] = { "IP traffic [MB/s]", "in", NULL },
	[FIGURE_DISK_READ] = { "Disks [MB/s]", "read", NULL },
	[FIGURE_DISK_WRITE] = { "Disks [MB/s]", "write", NULL },
	[FIGURE_MEMORY] = { "Memory [GiB]", "available", "Memory available [GiB]" },
};

/* A CPU's tracks stand together, in this order. */
static const enum figure core_figures[] = { FIGURE_CPI, FIGURE_BUSY };

static void set_other(struct tracks *tracks, struct timeline *line, const char *chart,
		      const char *label, struct real value)
{
	size_t track = FIGURES + tracks->others.count;
	void *found;

	buffer_clear(&tracks->key);
	buffer_add(&tracks->key, chart);
	buffer_add_char(&tracks->key, '\0');
	buffer_add(&tracks->key, label);
	found = index_find(&tracks->others, buffer_span(&tracks->key));
	if (found) {
		track = (size_t)found;
	} else if (track < TRACKS_MAX) {
		index_entry(&tracks->others, buffer_span(&tracks->key))->item = (void *)track;
	} else {
		tracks->overflowed = true;
		return;
	}
	timeline_set(line, track, value);
}

static struct real rate_of(const struct rows *row, size_t field, double factor)
{
	struct value count = row->values[field];

	if (!row->elapsed_ns)
		return (struct real){ 0, STATE_MISSING };
	return (struct real){ field_number(&row->block->schema->fields[field], count) * factor *
				      1e9 / (double)row->elapsed_ns,
			      count.state };
}

/* Run times and volumes grow with the interval's length, and say nothing over time. */
static bool deserves_chart(const char *metric)
{
	return strcmp(metric, figure_title(FIGURE_CPI)) != 0 &&
	       strcmp(metric, figure_title(FIGURE_CLOCK)) != 0 && !strstr(metric, "Runtime") &&
	       !strstr(metric, "volume");
}

static void fill_group(struct tracks *tracks, const struct rows *row, struct timeline *line)
{
	const struct schema *schema = row->block->schema;
	AUTO_BUFFER struct buffer chart = { 0 };
	bool has_charts = false;

	for (size_t i = 0; i < schema->metric_count; i++) {
		const char *name = schema->metrics[i].name;

		has_charts |= deserves_chart(name);
		if (deserves_chart(name) && selection_has_metric(tracks->selection, name))
			set_other(tracks, line, name, row->block->name, row->metrics[i]);
	}
	for (size_t i = 0; !has_charts && i < schema->field_count; i++) {
		if (!selection_has_metric(tracks->selection, schema->fields[i].name))
			continue;
		buffer_clear(&chart);
		buffer_printf(&chart, "%s [1/s]", schema->fields[i].name);
		set_other(tracks, line, buffer_string(&chart), row->block->name,
			  rate_of(row, i, 1));
	}
}

static void fill_interface(struct tracks *tracks, const struct rows *row, struct timeline *line)
{
	static const char *const directions[][2] = { { "tx_bytes", "out" }, { "rx_bytes", "in" } };
	AUTO_BUFFER struct buffer chart = { 0 };

	buffer_add(&chart, "IP traffic of ");
	buffer_add(&chart, row->block->name);
	buffer_add(&chart, " [MB/s]");
	for (size_t i = 0; i < ARRAY_SIZE(directions); i++) {
		int field = schema_find_field(row->block->schema, directions[i][0]);

		if (field >= 0 && selection_has_metric(tracks->selection, directions[i][0]))
			set_other(tracks, line, buffer_string(&chart), directions[i][1],
				  rate_of(row, (size_t)field, 1e-6));
	}
}

static void fill_scope(struct tracks *tracks, const struct sample *sample, const char *scope,
		       void (*fill)(struct tracks *, const struct rows *, struct timeline *),
		       struct timeline *line)
{
	struct rows row;

	for (size_t i = 0; i < sample->record->block_count; i++) {
		if (strcmp(sample->record->blocks[i].schema->scope, scope) != 0)
			continue;
		rows_of_node(&row, sample->run, &sample->record->blocks[i]);
		fill(tracks, &row, line);
	}
}

void tracks_fill_node(struct tracks *tracks, const struct sample *sample,
		      const struct real *figures, struct timeline *line)
{
	for (enum figure figure = 0; figure < FIGURES; figure++)
		timeline_set(line, figure, figures[figure]);
	fill_scope(tracks, sample, "counter", fill_group, line);
	/* Without tracepoints there is /proc/net/dev, whose interfaces may overlap: no sum. */
	if (figures[FIGURE_IP_OUT].state == STATE_ELSEWHERE)
		fill_scope(tracks, sample, "netdev", fill_interface, line);
}

void tracks_fill_cores(const struct sample *sample, struct timeline *line)
{
	struct cores_view view;

	cores_view_open(&view, sample->record);
	/* Downwards, so that a slot gets its full width at once. */
	for (int cpu = view.cpu_limit - 1; cpu >= 0; cpu--)
		for (size_t i = ARRAY_SIZE(core_figures); i--;)
			timeline_set(line, (size_t)cpu * ARRAY_SIZE(core_figures) + i,
				     figure_of(core_figures[i], sample->run, &view.record, cpu, 1));
	cores_view_close(&view);
}

static void add_names(struct buffer *out, const char *chart, const char *line)
{
	buffer_add(out, "{\"chart\":");
	json_add_string(out, span_of(chart));
	buffer_add(out, ",\"line\":");
	json_add_string(out, span_of(line));
}

void tracks_format(const struct tracks *tracks, struct buffer *out)
{
	buffer_add(out, "\"tracks\":[");
	for (enum figure figure = 0; figure < FIGURES; figure++) {
		buffer_add(out, figure ? "," : "");
		add_names(out, shared_charts[figure].chart ?: figure_title(figure),
			  shared_charts[figure].line ?: "");
		buffer_add(out, ",\"figure\":");
		json_add_string(out, span_of(shared_charts[figure].title ?: figure_title(figure)));
		buffer_printf(out, ",\"noise\":%g}", figure_noise(figure));
	}
	for (size_t i = 0; i < tracks->others.count; i++) {
		const char *chart = tracks->others.entries[i]->key.data;

		buffer_add_char(out, ',');
		add_names(out, chart, chart + strlen(chart) + 1);
		buffer_add_char(out, '}');
	}
	buffer_printf(out, "],\"hasMoreTracks\":%d,\"coreTracks\":[", tracks->overflowed);
	for (size_t i = 0; i < ARRAY_SIZE(core_figures); i++)
		buffer_printf(out, "%s%d", i ? "," : "", core_figures[i]);
	buffer_add_char(out, ']');
}

void tracks_free(struct tracks *tracks)
{
	index_free(&tracks->others, NULL);
	buffer_free(&tracks->key);
}
