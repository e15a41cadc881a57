#include "report/top/charts.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "report/formats/readable.h"

#define CORE_LABEL_WIDTH 5
#define CORE_GROUP 8
/* With few CPUs each has its number, a bar and its percentage. */
#define WIDE_CORE_WIDTH 20
#define CORE_BAR_WIDTH 10
#define HOT_PERCENT 90

#define NAME_WIDTH 11
#define VALUE_WIDTH 6
#define UNIT_WIDTH 5
#define LABEL_WIDTH (NAME_WIDTH + VALUE_WIDTH + 1 + UNIT_WIDTH + 1)
#define SCALE_WIDTH 11
#define CHART_WIDTH_MIN 40
#define CHART_WIDTH_FOR_SCALE 60
#define HISTORY_MAX 120

static size_t activity_figure(void)
{
	size_t figure = 0;

	while (!figure_table[figure].is_activity)
		figure++;
	return figure;
}

/* Of `count` CPUs from `first` on, the highest. */
static struct real busy_percent(const struct figures *figures, int first, int count)
{
	struct real values[FIGURES_MAX], highest = { 0, STATE_ELSEWHERE };
	size_t figure = activity_figure();

	for (int cpu = first; cpu < first + count && cpu < figures->cpu_limit; cpu++) {
		figures_evaluate(figures, FIGURE_BIT(figure), cpu, 1, values);
		highest = real_combine(ACROSS_MAX, highest, values[figure]);
	}
	return highest;
}

static void draw_wide_core(int row, int left, int cpu, struct real busy)
{
	AUTO_BUFFER struct buffer text = { 0 };
	int filled = state_has_number(busy.state) ? (int)lround(busy.number / 10) : 0;

	buffer_printf(&text, "%d", cpu);
	screen_text(row, left, -3, FAINT, buffer_string(&text));
	for (int i = 0; i < CORE_BAR_WIDTH; i++)
		screen_level(row, left + 4 + i, busy.number < HOT_PERCENT ? GRAPH : WARM,
			     i < filled);
	buffer_clear(&text);
	buffer_printf(&text, state_has_number(busy.state) ? "%.0f%%" : "-", busy.number);
	screen_text(row, left + 4 + CORE_BAR_WIDTH, -5, PLAIN, buffer_string(&text));
}

/* `cells` to a row, in groups; each stands for `merged` CPUs. */
static void draw_strip(const struct figures *figures, int cells, int merged, struct area area)
{
	for (int cell = 0; cell * merged < figures->cpu_limit && cell / cells < area.height;
	     cell++) {
		struct real busy = busy_percent(figures, cell * merged, merged);
		int row = area.top + cell / cells, place = cell % cells;
		int column = CORE_LABEL_WIDTH + place + place / CORE_GROUP;
		char label[16];

		snprintf(label, sizeof(label), "%d", cell * merged);
		if (!place)
			screen_text(row, 0, 1 - CORE_LABEL_WIDTH, FAINT, label);
		if (state_has_number(busy.state))
			screen_level(row, column, busy.number < HOT_PERCENT ? GRAPH : WARM,
				     busy.number / 100);
		else if (busy.state != STATE_ELSEWHERE)
			screen_text(row, column, 1, FAINT, "?");
	}
}

void charts_draw_cores(struct archive *archive, const struct frame *frame, struct area *area)
{
	struct figures *figures = &archive->figures;
	int rows_max = MAX(1, (area->height + 2) / 6), across = area->width / WIDE_CORE_WIDTH;
	int cpus, cells = CORE_GROUP, merged;

	if (frame->figures[activity_figure()].state == STATE_ELSEWHERE)
		return;
	figures_open(figures, frame->sample.run, &frame->record);
	cpus = figures->cpu_limit;
	if (across && cpus <= across * MIN(rows_max, 2 + rows_max / 4)) {
		struct area taken = area_take(area, howmany(cpus, across));

		for (int cpu = 0; cpu < cpus && taken.height; cpu++)
			draw_wide_core(taken.top + cpu / across, cpu % across * WIDE_CORE_WIDTH,
				       cpu, busy_percent(figures, cpu, 1));
		return;
	}
	while (CORE_LABEL_WIDTH + 2 * (cells + cells / CORE_GROUP) - 1 <= area->width)
		cells *= 2;
	merged = MAX(1, howmany(cpus, cells * rows_max));
	draw_strip(figures, cells, merged, area_take(area, howmany(cpus, cells * merged)));
}

static int charts_across(struct area area, size_t total)
{
	return total > 1 && area.width >= 2 * CHART_WIDTH_MIN ? 2 : 1;
}

size_t charts_history_length(struct area area, size_t figure_total)
{
	int width = area.width / charts_across(area, figure_total);

	width -= LABEL_WIDTH + 1 + (width >= CHART_WIDTH_FOR_SCALE ? SCALE_WIDTH : 0);
	return (size_t)MAX(0, MIN(width, HISTORY_MAX));
}

/* A figure's line: its name, a value, and a bar for each of `cells` that has a number. */
struct chart {
	struct real value;
	struct real cells[HISTORY_MAX];
	size_t length;
	enum style style;
};

static void draw_chart(const struct figure *figure, const struct chart *chart, struct area place)
{
	AUTO_BUFFER struct buffer text = { 0 };
	double highest = 0, scale;

	for (size_t i = 0; i < chart->length; i++)
		if (state_has_number(chart->cells[i].state))
			highest = fmax(highest, chart->cells[i].number);
	scale = figure->unit && strcmp(figure->unit, "%") == 0 ? 100 : fmax(highest, figure->noise);
	screen_text(place.top, place.left, NAME_WIDTH, chart->style, figure->name);
	readable_number(&text, chart->value);
	/* A long number takes its room from the name. */
	screen_text(place.top,
		    place.left + NAME_WIDTH + VALUE_WIDTH - MAX(VALUE_WIDTH, (int)text.length),
		    -MAX(VALUE_WIDTH, (int)text.length), chart->style, buffer_string(&text));
	screen_text(place.top, place.left + NAME_WIDTH + VALUE_WIDTH + 1, UNIT_WIDTH, FAINT,
		    figure->unit ?: "");
	for (size_t i = 0; i < chart->length; i++)
		if (state_has_number(chart->cells[i].state))
			screen_level(place.top, place.left + LABEL_WIDTH + (int)i, GRAPH,
				     scale > 0 ? chart->cells[i].number / scale : 0);
	if (place.width < CHART_WIDTH_FOR_SCALE)
		return;
	buffer_clear(&text);
	buffer_add(&text, "max ");
	readable_number(&text, (struct real){ highest, STATE_OK });
	screen_text(place.top, place.left + LABEL_WIDTH + (int)chart->length + 1, SCALE_WIDTH,
		    FAINT, buffer_string(&text));
}

/* Takes the rows for the charts of these figures, which fill them line by line. */
static void draw_charts(const struct chart *charts, uint64_t figures, int across, struct area *area)
{
	struct area grid = area_take(area, howmany(__builtin_popcountll(figures), across));
	int width = grid.width / across;

	for (int i = 0, place = 0; i < (int)figure_count && place / across < grid.height; i++) {
		if (!(figures & FIGURE_BIT(i)))
			continue;
		draw_chart(&figure_table[i], &charts[i],
			   (struct area){ grid.top + place / across, place % across * width, 1,
					  width });
		place++;
	}
}

/* The newest is at the right. Where records are lacking between two, a cell stays empty. */
static void recall(struct chart *chart, const struct history *history, size_t figure)
{
	const struct frame *frame, *later = NULL;

	for (size_t cell = chart->length, back = 0; cell--; later = frame) {
		frame = history_before(history, back);
		if (frame && later && frame->end.wall_ms + 1 < later->start.wall_ms)
			frame = NULL;
		chart->cells[cell] = frame ? frame->figures[figure] :
					     (struct real){ 0, STATE_MISSING };
		back += frame != NULL;
	}
}

void charts_draw_figures(const struct history *history, uint64_t figures, size_t selected,
			 struct area *area)
{
	AUTO_FREE struct chart *charts = xcalloc(figure_count, sizeof(*charts));
	size_t total = (size_t)__builtin_popcountll(figures);

	for (size_t i = 0; i < figure_count; i++) {
		if (!(figures & FIGURE_BIT(i)))
			continue;
		charts[i].length = charts_history_length(*area, total);
		charts[i].value = history_before(history, 0)->figures[i];
		charts[i].style = i == selected ? SELECTED : PLAIN;
		recall(&charts[i], history, i);
	}
	draw_charts(charts, figures, charts_across(*area, total), area);
}

struct step_charts {
	struct figures *figures;
	const struct record *interval;
	uint64_t wanted, found;
	size_t count;
	struct chart charts[FIGURES_MAX];
};

/* A cell has the highest of the steps that reach into it. */
static void take_step(void *context, const struct sample *step)
{
	struct step_charts *steps = context;
	uint64_t start_ms = steps->interval->start_ms,
		 length_ms = steps->interval->end_ms - start_ms;
	struct real values[FIGURES_MAX];

	if (step->record->start_ms < start_ms || !length_ms)
		return;
	steps->count++;
	figures_open(steps->figures, step->run, step->record);
	figures_evaluate(steps->figures, steps->wanted, WHOLE_NODE, 1, values);
	for (size_t i = 0; i < figure_count; i++) {
		struct chart *chart = &steps->charts[i];
		size_t cell = (step->record->start_ms - start_ms) * chart->length / length_ms;
		size_t end = howmany((step->record->end_ms - start_ms) * chart->length, length_ms);

		if (!state_has_number(values[i].state))
			continue;
		steps->found |= FIGURE_BIT(i);
		chart->value = real_combine(ACROSS_MAX, chart->value, values[i]);
		for (; cell < MIN(end, chart->length); cell++)
			chart->cells[cell] =
				real_combine(ACROSS_MAX, chart->cells[cell], values[i]);
	}
}

void charts_draw_steps(struct archive *archive, const struct frame *frame, uint64_t figures,
		       struct area *area)
{
	const struct real absent = { 0, STATE_ELSEWHERE };
	size_t total = (size_t)__builtin_popcountll(figures);
	AUTO_FREE struct step_charts *steps = NULL;
	char title[96];

	if (!frame->has_steps)
		return;
	steps = xcalloc(1, sizeof(*steps));
	steps->figures = &archive->figures;
	steps->interval = &frame->record;
	steps->wanted = figures;
	for (size_t i = 0; i < figure_count; i++) {
		struct chart *chart = &steps->charts[i];

		chart->value = absent;
		chart->length = charts_history_length(*area, total);
		for (size_t cell = 0; cell < chart->length; cell++)
			chart->cells[cell] = absent;
	}
	archive_read_steps(archive, frame, (struct sink){ .take = take_step, .context = steps });
	if (!steps->found || area->height < 2)
		return;
	snprintf(title, sizeof(title),
		 "The highest of this interval's %zu fine steps, and their course", steps->count);
	screen_text(area_take(area, 1).top, 0, area->width, HEADING, title);
	draw_charts(steps->charts, steps->found, charts_across(*area, total), area);
}
