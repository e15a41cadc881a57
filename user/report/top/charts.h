/* The upper part of a host's screen. Each function takes its rows off the top of `area`. */
#pragma once

#include "report/top/history.h"
#include "report/top/screen.h"

/* A cell for each CPU. It leaves another record open in the archive's figures. */
void charts_draw_cores(struct archive *archive, const struct frame *frame, struct area *area);

/* How many intervals each of so many figures shows. */
size_t charts_history_length(struct area area, size_t figure_total);

void charts_draw_figures(const struct history *history, uint64_t figures, size_t selected,
			 struct area *area);

/* Those of the figures that the interval's fine steps have, from its start to its end. */
void charts_draw_steps(struct archive *archive, const struct frame *frame, uint64_t figures,
		       struct area *area);
