#include "report/top/fleet_view.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "report/formats/readable.h"

#define HOST_WIDTH_MIN 4
#define HOST_WIDTH_MAX 24
/* Hosts are not aligned, and a shared file system shows their records late. */
#define SILENT_INTERVALS 1.5
#define SILENT_INTERVALS_LIVE 3

struct host_row {
	const char *name;
	struct real figures[FIGURES_MAX]; /* without numbers if it has no record of this time */
	char note[]; /* its alarms, or why it has no numbers */
};

static const struct host_row *row_of(struct fleet_view *view, struct archive *archive,
				     const char *name)
{
	struct index_entry *entry = index_entry(&view->rows, span_of(name));
	double intervals = view->time_ms ? SILENT_INTERVALS : SILENT_INTERVALS_LIVE;
	AUTO_BUFFER struct buffer note = { 0 };
	struct frames found = { 0 };
	const struct frame *frame;
	struct host_row *row;

	if (entry->item)
		return entry->item;
	archive_read(archive, name, (struct point){ .wall_ms = view->time_ms ?: UINT64_MAX },
		     EARLIER, 1, &found);
	frame = found.count ? found.items[0] : NULL;
	if (!frame) {
		buffer_add(&note, "no record yet");
	} else if ((double)frame->end.wall_ms + intervals * (double)archive->interval_ms <
		   (double)(view->time_ms ?: archive->last_ms)) {
		readable_time(&note, "no record since %F %T", frame->end.wall_ms);
		frame = NULL;
	} else if (frame->alarms) {
		buffer_printf(&note, "! %s", frame->alarms);
	}
	row = entry->item = xcalloc(1, sizeof(*row) + note.length + 1);
	row->name = name;
	span_copy(buffer_span(&note), row->note, note.length + 1);
	for (size_t i = 0; i < figure_count; i++)
		row->figures[i] = frame ? frame->figures[i] : (struct real){ 0, STATE_ELSEWHERE };
	view->figures |= present_figures(row->figures) & headline_figures();
	frames_free(&found);
	return row;
}

void fleet_view_forget(struct fleet_view *view)
{
	index_free(&view->rows, free);
}

/* figure_count while the order is by name. */
static size_t ordering_figure(const struct fleet_view *view)
{
	int column = 0;

	for (size_t i = 0; i < figure_count; i++)
		if (view->figures & FIGURE_BIT(i) && ++column == view->order)
			return i;
	return figure_count;
}

struct listed {
	const char *name;
	double key;
};

static int compare_listed(const void *left, const void *right)
{
	const struct listed *a = left, *b = right;

	return a->key != b->key ? (a->key < b->key) - (a->key > b->key) :
				  strverscmp(a->name, b->name);
}

static size_t list_hosts(struct fleet_view *view, struct archive *archive, const char *filter,
			 struct listed *list)
{
	size_t count = 0, figure = ordering_figure(view);

	for (size_t i = 0; i < archive->host_count; i++) {
		const char *name = archive->hosts[i].name;
		struct real value = { 0 };

		if (!strcasestr(name, filter))
			continue;
		if (figure < figure_count)
			value = row_of(view, archive, name)->figures[figure];
		list[count++] = (struct listed){ name, state_has_number(value.state) ?
							       value.number :
							       -INFINITY };
	}
	qsort(list, count, sizeof(*list), compare_listed);
	return count;
}

static void move_selection(struct fleet_view *view, const struct listed *list, size_t count,
			   size_t room)
{
	long at = 0;

	for (size_t i = 0; i < count; i++)
		at = list[i].name == view->selected ? (long)i : at;
	at = MAX(0, MIN(at + view->move, (long)count - 1));
	view->selected = count ? list[at].name : NULL;
	view->move = 0;
	view->scroll = MIN(MIN(view->scroll, (size_t)at), count - MIN(count, room));
	if (room && (size_t)at >= view->scroll + room)
		view->scroll = (size_t)at + 1 - room;
}

/* Draws the columns that fit whole, and empties `text`. Gives the place after them all. */
static int draw_columns(struct area line, int left, enum style style, struct buffer *text)
{
	int end = left + (int)text->length, width = MIN(end, line.width) - left;

	while (width > 0 && left + width < end && text->data[width] != ' ')
		width--;
	screen_text(line.top, left, MAX(width, 0), style, buffer_string(text));
	buffer_clear(text);
	return end;
}

static void draw_heading(const struct fleet_view *view, int left, struct area area)
{
	uint64_t ordering = FIGURE_BIT(ordering_figure(view));
	const uint64_t parts[] = { ordering - 1, ordering, ~(2 * ordering - 1) };
	AUTO_BUFFER struct buffer text = { 0 };

	for (int row = 0; area.height; row++) {
		enum style style = row + 1 == FIGURE_HEADING_LINES ? HEADING : PLAIN;
		struct area line = area_take(&area, 1);

		screen_text(line.top, 0, line.width, style, style == HEADING ? "Host" : "");
		for (int i = 0, at = left; i < (int)ARRAY_SIZE(parts); i++) {
			readable_heading(&text, view->figures & parts[i], row);
			at = draw_columns(line, at, parts[i] == ordering ? BAR : style, &text);
		}
	}
}

static void draw_row(const struct fleet_view *view, const struct host_row *row, int left,
		     struct area line)
{
	enum style style = row->name == view->selected ? SELECTED : PLAIN;
	bool has_alarm = row->note[0] == '!';
	enum style note_style = has_alarm ? ALARM : WARM;
	AUTO_BUFFER struct buffer text = { 0 };
	int end;

	screen_text(line.top, 0, line.width, style, "");
	screen_text(line.top, 0, left, style == PLAIN && has_alarm ? ALARM : style,
		    row->name[0] ? row->name : "-");
	if (has_alarm || !row->note[0])
		readable_figures(&text, view->figures, row->figures, true);
	end = draw_columns(line, left, style, &text) + 2;
	screen_text(line.top, left, 1, style == PLAIN ? ALARM : style, has_alarm ? "!" : "");
	screen_text(line.top, end, line.width, style == SELECTED ? style : note_style, row->note);
}

void fleet_view_draw(struct fleet_view *view, struct archive *archive, const char *filter,
		     struct area area)
{
	AUTO_FREE struct listed *list = xcalloc(archive->host_count + 1, sizeof(*list));
	struct area heading = area_take(&area, FIGURE_HEADING_LINES);
	int width = HOST_WIDTH_MIN, columns = __builtin_popcountll(view->figures) + 1;
	size_t count, end;

	view->order = (view->order % columns + columns) % columns;
	count = list_hosts(view, archive, filter, list);
	move_selection(view, list, count, (size_t)area.height);
	end = MIN(count, view->scroll + (size_t)area.height);
	for (size_t i = 0; i < count; i++)
		width = MAX(width, MIN((int)strlen(list[i].name), HOST_WIDTH_MAX));
	for (size_t i = view->scroll; i < end; i++)
		row_of(view, archive, list[i].name);
	draw_heading(view, width, heading);
	for (size_t i = view->scroll; i < end; i++)
		draw_row(view, row_of(view, archive, list[i].name), width, area_take(&area, 1));
	if (!count && area.height)
		screen_text(area.top, 0, area.width, WARM,
			    "No host matches the filter; Esc clears it.");
}
