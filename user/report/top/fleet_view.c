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
	for (size_t i = 0; i < figure_count; i++) {
		row->figures[i] = frame ? frame->figures[i] : (struct real){ 0, STATE_ELSEWHERE };
		if (figure_table[i].is_headline && row->figures[i].state != STATE_ELSEWHERE)
			view->figures |= FIGURE_BIT(i);
	}
	frames_free(&found);
	return row;
}

void fleet_view_forget(struct fleet_view *view)
{
	index_free(&view->rows, free);
	view->rows = (struct index){ 0 };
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

static void draw_heading(const struct fleet_view *view, int left, struct area area)
{
	for (int line = 0; line < area.height; line++) {
		enum style style = line + 1 == FIGURE_HEADING_LINES ? HEADING : PLAIN;
		int column = left;

		screen_text(area.top + line, 0, area.width, style, style == HEADING ? "Host" : "");
		for (size_t i = 0; i < figure_count; i++) {
			char word[32];

			if (!(view->figures & FIGURE_BIT(i)))
				continue;
			span_copy(readable_heading(i, line), word, sizeof(word));
			screen_text(area.top + line, column + 1, -readable_column_width(i),
				    i == ordering_figure(view) ? BAR : style, word);
			column += 1 + readable_column_width(i);
		}
	}
}

static void draw_row(const struct fleet_view *view, const struct host_row *row, int left,
		     struct area line)
{
	enum style style = row->name == view->selected ? SELECTED : PLAIN;
	bool has_alarm = row->note[0] == '!';
	AUTO_BUFFER struct buffer text = { 0 };

	screen_text(line.top, 0, line.width, style, "");
	screen_text(line.top, 0, left, style == PLAIN && has_alarm ? ALARM : style,
		    row->name[0] ? row->name : "-");
	screen_text(line.top, left, 1, style == PLAIN ? ALARM : style, has_alarm ? "!" : "");
	for (size_t i = 0; (has_alarm || !row->note[0]) && i < figure_count; i++) {
		int width = readable_column_width(i);

		if (!(view->figures & FIGURE_BIT(i)))
			continue;
		buffer_clear(&text);
		readable_number(&text, row->figures[i]);
		if ((int)text.length > width && state_has_number(row->figures[i].state)) {
			buffer_clear(&text);
			buffer_printf(&text, "%.0fk%s", row->figures[i].number / 1000,
				      state_mark(row->figures[i].state));
		}
		screen_text(line.top, left + 1, -width, style, buffer_string(&text));
		left += 1 + width;
	}
	if (line.width > left + 2)
		screen_text(line.top, left + 2, line.width - left - 2,
			    style != PLAIN ? style :
			    has_alarm	   ? ALARM :
					     WARM,
			    row->note);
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
