#include "report/top/node_view.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "report/diagnosis/diagnosis.h"
#include "report/formats/readable.h"
#include "report/top/charts.h"

#define DEVICE_WIDTH_MIN 40
#define DEVICE_WIDTH_FULL 64
#define PANEL_HEIGHT_MIN 2
#define JOB_NOTE_RECORDS 10
/* Of the rows to spare, jobs and processes get so many for each that a band of devices gets. */
#define WORKLOAD_WEIGHT 2

/* Panels side by side. */
struct band {
	struct panel *panels;
	int count, height, wanted;
};

static uint64_t charted_figures(const struct history *history, size_t length)
{
	const struct frame *frame;
	uint64_t figures = 0;

	for (size_t back = 0; back <= length && (frame = history_before(history, back)); back++)
		figures |= present_figures(frame->figures);
	return figures & headline_figures();
}

/* What `explain` finds in the last few records: a line under the id of each job with a finding. */
static void find_job_notes(const struct history *history, struct index *notes)
{
	const struct record *shown = &history_before(history, 0)->record;
	struct job_evidence evidence = { 0 };
	struct diagnoses diagnoses;
	double seconds = 0;

	for (size_t back = JOB_NOTE_RECORDS; back--;) {
		const struct frame *frame = history_before(history, back);

		if (!frame)
			continue;
		job_evidence_add(&evidence, &frame->sample);
		seconds += (double)frame->record.elapsed_ns / 1e9;
	}
	diagnoses = job_diagnoses(&evidence);
	for (size_t i = 0; i < diagnoses.count; i++) {
		const struct job_case *job = &diagnoses.jobs[i];
		struct index_entry *entry = index_entry(notes, job_id_of(job->total->id));

		/* An earlier attempt's findings are not those of the one that is shown. */
		if (job->sickness > 0 && job->to_ms >= shown->start_ms && !entry->item)
			entry->item = xasprintf("in %.0f s: %s", seconds, job->summary);
	}
	diagnoses_free(&diagnoses);
	job_evidence_free(&evidence);
}

/* An alarm stays for as long as its interval is in the charts. */
static void draw_alarm(const struct history *history, size_t length, struct area *area)
{
	AUTO_BUFFER struct buffer text = { 0 };
	const struct frame *frame;

	for (size_t back = 0; back < MAX(length, 1) && (frame = history_before(history, back));
	     back++) {
		if (!frame->alarms || !area->height)
			continue;
		readable_time(&text, "ALARM at %T: ", frame->record.end_ms);
		buffer_add(&text, frame->alarms);
		screen_text(area_take(area, 1).top, 0, area->width, ALARM, buffer_string(&text));
		return;
	}
}

static void share_rows(struct band *bands, size_t count, int rows)
{
	/* From the last band on: jobs and processes must not be the ones left out. */
	for (size_t i = count; i-- && rows >= PANEL_HEIGHT_MIN; rows -= PANEL_HEIGHT_MIN)
		bands[i].height = PANEL_HEIGHT_MIN;
	for (int before = rows + 1; rows < before;) {
		before = rows;
		for (size_t i = count; i--;) {
			int more = bands[i].panels->scope->is_workload ? WORKLOAD_WEIGHT : 1;

			more = MIN(MIN(more, rows), bands[i].wanted - bands[i].height);
			if (!bands[i].height || more <= 0)
				continue;
			bands[i].height += more;
			rows -= more;
		}
	}
}

static void draw_panels(struct panel *panels, size_t count, size_t scroll, struct area area)
{
	int across =
		MAX(area.width / DEVICE_WIDTH_FULL, area.width >= 2 * DEVICE_WIDTH_MIN ? 2 : 1);
	struct band bands[PANELS_MAX] = { 0 }, *band = bands;
	int spare = area.height;

	for (size_t i = 0; i < count; i++) {
		if (band->count == across || (band->count && panels[i].scope->is_workload))
			band++;
		band->panels = band->panels ?: &panels[i];
		band->count++;
		band->wanted = MAX(band->wanted, panels[i].height);
	}
	count = (size_t)(band - bands) + (count > 0);
	share_rows(bands, count, area.height);
	for (band = bands; band < bands + count; band++)
		spare -= band->height;
	for (band = bands; band < bands + count; band++) {
		struct area place;

		area_take(&area, spare >= (int)count);
		place = area_take(&area, band->height);
		place.width = (area.width + 1) / band->count - 1;
		for (int i = 0; i < band->count; i++, place.left += place.width + 1)
			panel_draw(&band->panels[i], place, band + 1 == bands + count ? scroll : 0);
	}
}

static void draw_chosen_panels(struct node_view *view, struct panels *panels, const char *filter,
			       struct area area)
{
	struct panel *first = panels->items, *end = first + panels->count;

	for (size_t i = 0; i <= panels->count; i++)
		view->panel_scopes[i] = i < panels->count ? panels->items[i].scope : NULL;
	while (first < end && (view->zoomed ? first->scope != view->zoomed :
					      view->shows_who && !first->scope->is_workload))
		first++;
	if (view->zoomed && first < end)
		end = first + 1;
	for (struct panel *panel = first; panel < end; panel++) {
		int columns = MAX((int)panel->column_count, 1), order = view->order_shift % columns;

		if (view->shows_who)
			order += (int)panel_column_in(panel, figure_table[view->figure].formula);
		panel->order = (size_t)((order + columns) % columns);
	}
	if (first < end) {
		view->scroll = MIN(view->scroll, end[-1].row_count - 1);
		draw_panels(first, (size_t)(end - first), view->scroll, area);
	} else if (area.height > 1 && (filter[0] || view->zoomed || view->shows_who)) {
		screen_text(
			area.top + 1, 0, area.width, WARM,
			filter[0] ?
				"No name matches the filter; Esc clears it." :
			view->zoomed ?
				"This interval has no such rows." :
				"The log does not say who ran. Sample with: --jobs --with processes");
	}
}

void node_view_draw(struct node_view *view, struct history *history, const char *filter,
		    struct area area)
{
	bool is_overview = !view->zoomed && !view->shows_who;
	struct index notes = { 0 };
	const struct frame *frame;
	struct panels panels;
	uint64_t charted;

	view->history_length = charts_history_length(area, is_overview ? figure_count : 1);
	history_recall(history, MAX(view->history_length, JOB_NOTE_RECORDS));
	frame = history_before(history, 0);
	view->figures = charted_figures(history, view->history_length);
	if (!(view->figures & FIGURE_BIT(view->figure)))
		node_view_select(view, 1);
	charted = view->figures & (is_overview ? ALL_FIGURES : FIGURE_BIT(view->figure));

	if (!view->zoomed)
		charts_draw_cores(history->archive, frame, &area);
	charts_draw_figures(history, charted, view->figure, &area);
	charts_draw_steps(history->archive, frame, charted, &area);
	draw_alarm(history, view->history_length, &area);
	find_job_notes(history, &notes);
	panels_fill(&panels, &frame->record, filter, &notes);
	draw_chosen_panels(view, &panels, filter, area);
	panels_free(&panels);
	index_free(&notes, free);
}

void node_view_select(struct node_view *view, int way)
{
	for (size_t tried = 0; tried < figure_count; tried++) {
		view->figure = (view->figure + figure_count + (size_t)way) % figure_count;
		if (view->figures & FIGURE_BIT(view->figure))
			return;
	}
}

void node_view_zoom(struct node_view *view, int way)
{
	size_t count = 0, at = 0;

	while (view->panel_scopes[count])
		count++;
	while (at < count && view->panel_scopes[at] != view->zoomed)
		at++;
	view->zoomed = view->panel_scopes[(at + count + 1 + (size_t)way) % (count + 1)];
	view->shows_who = false;
	view->scroll = 0;
	view->order_shift = 0;
}

void node_view_go_to_spike(const struct node_view *view, struct history *history)
{
	const struct frame *frame;
	size_t highest_back = 0;
	double highest = -1;

	for (size_t back = 0;
	     back < view->history_length && (frame = history_before(history, back)); back++) {
		struct real value = frame->figures[view->figure];

		if (state_has_number(value.state) && value.number > highest) {
			highest = value.number;
			highest_back = back;
		}
	}
	history->at -= highest_back;
}
