/* The terminal, through ncurses. It is restored however the program ends, short of SIGKILL. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

enum style { PLAIN, FAINT, BAR, HEADING, SELECTED, GRAPH, WARM, ALARM, STYLES };

/* What screen_key gives besides the bytes typed and ncurses' KEY_ codes. */
enum { PRESSED_NOTHING = -1, PRESSED_QUIT = -2 /* a signal, or the terminal has gone */ };

struct area {
	int top, left, height, width;
};

int screen_open(struct error *err);

/* If a signal asked for the end, this returns its number; else 0. */
int screen_close(void);

/* Starts a new picture, and gives its area. */
struct area screen_start(void);
void screen_show(void);

/* Fills `width` columns with the text, cut if need be, and to the right if `width` is negative. */
void screen_text(int row, int column, int width, enum style style, const char *text);

/* One cell as high as `share`, from 0 to 1. */
void screen_level(int row, int column, enum style style, double share);

/* Waits so long for a key, or for ever if `timeout_ms` is negative. */
int screen_key(int timeout_ms);

/* Takes so many rows off the top of the area, or as many as it has. */
static inline struct area area_take(struct area *area, int rows)
{
	struct area taken = *area;

	taken.height = rows < area->height ? rows : area->height;
	area->top += taken.height;
	area->height -= taken.height;
	return taken;
}
