#define NCURSES_NOMACROS
#include <curses.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "report/formats/readable.h"
#include "report/top/top.h"

#define CONTROL(letter) ((letter)&0x1f)
#define ESCAPE 27
#define DELETE 127

/* Besides what --from takes: a time of the day shown, and a distance from the time shown. */
static int parse_time(const struct top *top, const char *typed, uint64_t *time_ms,
		      struct error *err)
{
	AUTO_FREE char *text = span_dup(span_trim(span_of(typed)));
	uint64_t shown_ms = top_time_ms(top), ns;
	AUTO_BUFFER struct buffer dated = { 0 };
	struct moment moment;

	if ((text[0] == '+' || text[0] == '-') && duration_parse(text + 1, &ns)) {
		*time_ms = text[0] == '+' ? shown_ms + ns / NS_PER_MS :
					    shown_ms - MIN(shown_ms, ns / NS_PER_MS);
		return 0;
	}
	readable_time(&dated, "%F ", shown_ms);
	buffer_add(&dated, text);
	if (option_moment(&moment, text, err) < 0 &&
	    option_moment(&moment, buffer_string(&dated), err) < 0)
		return error_set(err, "write it as 14:05, 2024-05-01 14:05 or -10m",
				 "'%s' is not a time", text);
	*time_ms = moment.ms;
	return 0;
}

static void go_to_typed_time(struct top *top)
{
	uint64_t time_ms, shown_ms, slack_ms = 2 * top->archive.interval_ms;
	AUTO_BUFFER struct buffer text = { 0 };
	struct error err;

	if (parse_time(top, top->typed, &time_ms, &err) < 0) {
		top->message = err;
		return;
	}
	top_go_to(top, MAX(time_ms, 1));
	shown_ms = top_time_ms(top);
	readable_time(&text, "%F %T", time_ms);
	if (shown_ms + slack_ms < time_ms || time_ms + slack_ms < shown_ms)
		error_format(&top->message, NULL, "There is no record of %s", buffer_string(&text));
}

static void take_typed_key(struct top *top, int key)
{
	size_t length = strlen(top->typed);
	bool is_filter = top->prompt == '/';

	if (key == KEY_BACKSPACE || key == '\b' || key == DELETE) {
		/* A whole UTF-8 character. */
		while (length && (top->typed[--length] & 0xc0) == 0x80)
			;
	} else if (key == ESCAPE || key == CONTROL('U')) {
		length = 0;
	} else if (key >= ' ' && key < KEY_CODE_YES && length + 1 < TYPED_MAX) {
		top->typed[length++] = (char)key;
	}
	top->typed[length] = '\0';
	if (is_filter)
		memcpy(top->filter, top->typed, TYPED_MAX);
	if (key == '\n' || key == ESCAPE)
		top->prompt = 0;
	if (key == '\n' && !is_filter && length)
		go_to_typed_time(top);
}

/* NULL shows the hosts' rows. The time stays. */
static void show_host(struct top *top, const char *host)
{
	uint64_t time_ms = top->motion == FOLLOWING ? 0 : top_time_ms(top);

	history_clear(&top->history);
	top->history.host = host;
	top->filter[0] = '\0';
	top_go_to(top, time_ms);
}

static void show_who(struct top *top, bool shows_who)
{
	top->node = (struct node_view){ .figure = top->node.figure, .shows_who = shows_who };
}

static void go_back(struct top *top)
{
	if (top->filter[0])
		top->filter[0] = '\0';
	else if (top->node.zoomed || top->node.shows_who)
		show_who(top, false);
	else if (top->history.host && top->archive.host_count > 1)
		show_host(top, NULL);
}

static void move_rows(struct top *top, int rows)
{
	struct node_view *node = &top->node;

	if (!top->history.host)
		top->fleet.move += rows;
	else if (node->zoomed || node->shows_who || abs(rows) > 1)
		node->scroll = (size_t)MAX((long)node->scroll + rows, 0);
	else
		node_view_select(node, rows);
}

static void step(struct top *top, enum direction direction)
{
	if (!top_step(top, direction))
		error_format(&top->message, NULL, "This is the %s record",
			     direction == LATER ? "newest" : "first");
}

static void pause_or_go_on(struct top *top)
{
	if (top->motion != PAUSED) {
		top->fleet.time_ms = top_time_ms(top);
		top->motion = PAUSED;
		return;
	}
	archive_scan(&top->archive);
	if (top_is_recent(top, top->archive.last_ms))
		top_go_to(top, 0);
	else
		top->motion = PLAYING;
}

static void take_key_of_host(struct top *top, int key)
{
	if (key == 's') {
		node_view_go_to_spike(&top->node, &top->history);
		top->motion = PAUSED;
		show_who(top, true);
	} else if (key == 'w') {
		show_who(top, !top->node.shows_who);
	} else if (key == '\t' || key == KEY_BTAB) {
		node_view_zoom(&top->node, key == '\t' ? 1 : -1);
	}
}

bool top_take_key(struct top *top, int key)
{
	if (key == PRESSED_QUIT || key == KEY_RESIZE)
		return key != PRESSED_QUIT;
	top->message = (struct error){ 0 };
	if (top->prompt) {
		take_typed_key(top, key);
		return true;
	}
	if (top->shows_help && key != 'q') {
		top->shows_help = false;
		return true;
	}
	switch (key) {
	case 'q':
		return false;
	case '?':
	case 'h':
		top->shows_help = true;
		break;
	case 't':
	case KEY_RIGHT:
		step(top, LATER);
		break;
	case 'T':
	case KEY_LEFT:
		step(top, EARLIER);
		break;
	case 'r':
	case KEY_HOME:
		top_go_to(top, 1);
		break;
	case 'z':
	case KEY_END:
		top_go_to(top, 0);
		break;
	case ' ':
		pause_or_go_on(top);
		break;
	case 'b':
	case '/':
		top->prompt = (char)key;
		span_copy(span_of(key == '/' ? top->filter : ""), top->typed, TYPED_MAX);
		break;
	case '<':
	case '>':
		top->fleet.selected = top->history.host;
		*(top->history.host ? &top->node.order_shift : &top->fleet.order) +=
			key == '>' ? 1 : -1;
		break;
	case KEY_UP:
	case KEY_DOWN:
		move_rows(top, key == KEY_DOWN ? 1 : -1);
		break;
	case KEY_PPAGE:
	case KEY_NPAGE:
		move_rows(top, key == KEY_NPAGE ? top->page_rows : -top->page_rows);
		break;
	case ESCAPE:
		go_back(top);
		break;
	default:
		if (top->history.host)
			take_key_of_host(top, key);
		else if (key == '\n' && top->fleet.selected)
			show_host(top, top->fleet.selected);
	}
	return true;
}
