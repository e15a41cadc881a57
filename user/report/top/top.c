/* Moving in time, and the lines above and below the view. */
#include "report/top/top.h"

#include <math.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "report/formats/readable.h"

#define PLAY_MS 250
#define POLL_MIN_MS 100
#define POLL_MAX_MS 1000
/* The sampler has written a record by so long after its end. */
#define WRITING_MS 30
#define LIVE_INTERVALS 3
#define LIVE_SLACK_MS 5000
/* Rest this many times as long as a scan took, so that large folders cost little. */
#define REST_FACTOR 20
#define KEY_HINT "? help  q quit"

static const char *const help[] = {
	"t, right     the next interval",
	"T, left      the one before",
	"b            go to a time: 14:05, 2024-05-01 14:05, -10m, +1h",
	"r, Home      the first interval",
	"z, End       the newest, and follow",
	"space        pause; or follow again, or play a log that has ended",
	"",
	"up, down     select a figure or host, or scroll; also PgUp, PgDn",
	"s            go to the selected figure's spike, and show who ran",
	"w            who ran in this interval: jobs and processes",
	"Tab          each panel alone in turn",
	"<, >         order the rows by another column",
	"/            show only the rows whose name, job or user holds a text",
	"Enter        open the selected host",
	"Esc          back: to the overview, all names, all hosts",
	"q            quit",
	"",
	"A bar is a CPU or an interval. In panels, % is of the time: 200 is two cores.",
	"~ marks an estimate, * a part of the whole, - no number.",
};

static uint64_t now_ms(void)
{
	return clock_ns(CLOCK_REALTIME) / NS_PER_MS;
}

uint64_t top_time_ms(const struct top *top)
{
	const struct frame *frame = history_before(&top->history, 0);

	if (!top->history.host)
		return top->fleet.time_ms ?: top->archive.last_ms;
	return frame ? frame->record.end_ms : 0;
}

bool top_is_recent(const struct top *top, uint64_t time_ms)
{
	return time_ms + LIVE_INTERVALS * top->archive.interval_ms + LIVE_SLACK_MS > now_ms();
}

void top_go_to(struct top *top, uint64_t time_ms)
{
	struct archive *archive = &top->archive;

	top->motion = time_ms ? PAUSED : FOLLOWING;
	if (!archive->is_scanned || !time_ms || time_ms > archive->last_ms)
		archive_scan(archive);
	if (top->history.host) {
		history_go_to(&top->history, (struct point){ .wall_ms = time_ms ?: UINT64_MAX });
		return;
	}
	fleet_view_forget(&top->fleet);
	top->fleet.time_ms = time_ms ? MIN(MAX(time_ms, archive->first_ms + archive->interval_ms),
					   archive->last_ms) :
				       0;
}

bool top_step(struct top *top, enum direction direction)
{
	uint64_t before_ms = top_time_ms(top), step_ms = top->archive.interval_ms;

	top->motion = PAUSED;
	if (top->history.host)
		return history_step(&top->history, direction);
	top_go_to(top, direction == LATER ? before_ms + step_ms : before_ms - step_ms);
	return top_time_ms(top) != before_ms;
}

static bool keep_up(struct top *top)
{
	struct archive *archive = &top->archive;
	uint64_t start_ns = monotonic_ns(), last_ms = archive->last_ms;
	uint64_t due_ns = top->heard_ns + (archive->interval_ms + POLL_MIN_MS) * NS_PER_MS;
	bool may_scan = start_ns >= top->rest_until_ns, has_moved = false;

	if (top->history.host) {
		may_scan &= start_ns > due_ns || !top->history.frames.count;
		has_moved = history_follow(&top->history, may_scan);
	} else if (may_scan) {
		archive_scan(archive);
		has_moved = archive->last_ms != last_ms;
		/* Hosts write their records a little apart. */
		if (has_moved || start_ns < due_ns)
			fleet_view_forget(&top->fleet);
		if (archive->host_count == 1) {
			top->history.host = archive->hosts->name;
			top_go_to(top, 0);
		}
	}
	if (may_scan)
		top->rest_until_ns = start_ns + (monotonic_ns() - start_ns) * REST_FACTOR;
	if (has_moved)
		top->heard_ns = start_ns;
	return has_moved || may_scan;
}

bool top_advance(struct top *top)
{
	if (top->motion == FOLLOWING)
		return keep_up(top);
	if (top->motion == PAUSED)
		return false;
	if (top_step(top, LATER))
		top->motion = PLAYING;
	else
		top_go_to(top, 0);
	return true;
}

int top_wait_ms(const struct top *top)
{
	int64_t due_ms =
		(int64_t)(top_time_ms(top) + top->archive.interval_ms + WRITING_MS - now_ms());

	if (top->motion != FOLLOWING)
		return top->motion == PLAYING ? PLAY_MS : top->sampler.pid ? POLL_MAX_MS : -1;
	if (!top_time_ms(top))
		return POLL_MIN_MS;
	/* The later a record is, the less often it is looked for. */
	return (int)MAX(POLL_MIN_MS, MIN(due_ms < 0 ? -due_ms : due_ms, POLL_MAX_MS));
}

static void draw_title(const struct top *top, struct area area)
{
	const struct frame *frame = history_before(&top->history, 0);
	uint64_t time_ms = top_time_ms(top);
	AUTO_BUFFER struct buffer text = { 0 };
	const char *state = top->motion == PAUSED	? "PAUSED" :
			    top->motion == PLAYING	? "PLAYING" :
			    top_is_recent(top, time_ms) ? "LIVE" :
			    time_ms			? "END OF LOG" :
							  "";

	if (top->history.host)
		buffer_printf(&text, "%.24s", top->history.host);
	else if (top->archive.host_count)
		buffer_printf(&text, "%zu hosts", top->archive.host_count);
	if (time_ms) {
		readable_time(&text, "  %F %T", time_ms);
		if (top->archive.interval_ms % 1000)
			buffer_printf(&text, ".%03u", (unsigned)(time_ms % 1000));
		readable_time(&text, " %Z", time_ms);
	}
	if (frame)
		buffer_printf(&text, "  %.4g s",
			      round((double)frame->record.elapsed_ns / NS_PER_MS) / 1e3);
	screen_text(area.top, 0, area.width, BAR, buffer_string(&text));
	if (area.width > (int)(text.length + strlen(state)))
		screen_text(area.top, area.width - (int)strlen(state), area.width, BAR, state);
}

static void draw_footer(const struct top *top, int row, int width)
{
	AUTO_BUFFER struct buffer text = { 0 };
	enum style style = WARM;

	if (top->prompt) {
		buffer_printf(&text, "%s: %s_", top->prompt == '/' ? "Filter" : "Go to time",
			      top->typed);
	} else if (top->message.cause[0]) {
		buffer_printf(&text, "%s%s%s", top->message.cause, top->message.cure[0] ? "; " : "",
			      top->message.cure);
	} else if (top->filter[0]) {
		buffer_printf(&text, "Filter: %s  Esc clears it  " KEY_HINT, top->filter);
	} else if (top->archive.has_damage) {
		buffer_add(
			&text,
			"Damaged records were skipped; 'bpfsample report' names them.  " KEY_HINT);
	} else {
		buffer_printf(&text, "t T step  b time  space pause  %s  / filter  " KEY_HINT,
			      !top->history.host		      ? "Enter host  < > order" :
			      top->node.zoomed || top->node.shows_who ? "Esc back  < > order" :
									"s spike  w who  Tab");
		style = FAINT;
	}
	screen_text(row, 0, width, style, buffer_string(&text));
}

void top_draw(struct top *top)
{
	struct area area = screen_start(), title = area_take(&area, 1);

	area.height = MAX(area.height - 1, 0);
	top->page_rows = MAX(area.height - 4, 1);
	if (top->shows_help)
		for (int i = 0; i < area.height && i < (int)ARRAY_SIZE(help); i++)
			screen_text(area.top + i, 1, area.width, PLAIN, help[i]);
	else if (top->history.frames.count)
		node_view_draw(&top->node, &top->history, top->filter, area);
	else if (!top->history.host && top->archive.host_count)
		fleet_view_draw(&top->fleet, &top->archive, top->filter, area);
	else
		screen_text(area.top + 1, 0, area.width, PLAIN, "Waiting for the first record.");
	draw_title(top, title);
	draw_footer(top, area.top + area.height, area.width);
	screen_show();
}
