/* The record of one host that is shown, and those around it. */
#pragma once

#include "report/top/archive.h"

/* Set `archive` and `host`; all else starts as zero. */
struct history {
	struct archive *archive;
	const char *host;
	struct frames frames; /* in order, with none left out between them */
	size_t at; /* the one shown */
	bool has_oldest; /* there is none before the first */
};

/* The frame so many before the one shown; NULL if it is not at hand. */
static inline const struct frame *history_before(const struct history *history, size_t count)
{
	return count <= history->at && history->frames.count ?
		       history->frames.items[history->at - count] :
		       NULL;
}

/* Shows the record that ends nearest to the point, or the first. */
void history_go_to(struct history *history, struct point point);

/* False if there is none that way. */
bool history_step(struct history *history, enum direction direction);

/* Reads so many of the records before the one shown, and drops those far from it. */
void history_recall(struct history *history, size_t count);

/* Shows the newest record. `may_scan` looks in other files too. False if it is shown already. */
bool history_follow(struct history *history, bool may_scan);

void history_clear(struct history *history);
