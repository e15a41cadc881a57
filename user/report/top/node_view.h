/* One host's interval: its cores, its figures with their history, and its panels. */
#pragma once

#include "report/top/history.h"
#include "report/top/panel.h"

/* All zero is the overview. */
struct node_view {
	size_t figure; /* the selected one */
	bool shows_who; /* jobs and processes alone */
	const struct scope *zoomed; /* the one panel shown; or NULL */
	size_t scroll;
	int order_shift; /* columns to the right of the one that would order the rows */
	/* As of the last drawing. */
	uint64_t figures;
	size_t history_length;
	const struct scope *panel_scopes[PANELS_MAX + 1]; /* ends with NULL */
};

void node_view_draw(struct node_view *view, struct history *history, const char *filter,
		    struct area area);

/* Selects the next figure of those shown, up or down. */
void node_view_select(struct node_view *view, int way);

/* Goes from the overview through the panels, and back to it. */
void node_view_zoom(struct node_view *view, int way);

/* Goes to the selected figure's highest interval on the screen. */
void node_view_go_to_spike(const struct node_view *view, struct history *history);
