/* What top shows, and how keys and time change it. */
#pragma once

#include "report/top/fleet_view.h"
#include "report/top/node_view.h"
#include "report/top/own_sampler.h"

#define TYPED_MAX 64

struct top {
	struct archive archive;
	struct own_sampler sampler;
	struct history history; /* it has no host while the hosts' rows show */
	struct node_view node;
	struct fleet_view fleet;
	enum { FOLLOWING, PAUSED, PLAYING } motion;
	bool shows_help;
	char prompt; /* the key whose question is being answered; or 0 */
	char typed[TYPED_MAX], filter[TYPED_MAX];
	struct error message; /* until the next key */
	int page_rows;
	uint64_t heard_ns, rest_until_ns; /* when a record last came; no scan before */
};

/* The end of the interval shown; 0 if there is none. */
uint64_t top_time_ms(const struct top *top);

/* True if a log whose newest record ended then seems to be still written. */
bool top_is_recent(const struct top *top, uint64_t time_ms);

/* 0 stands for the newest record, which is then followed. */
void top_go_to(struct top *top, uint64_t time_ms);

/* False at the end of the logs. */
bool top_step(struct top *top, enum direction direction);

/* Follows or plays, if it is not paused. False if the screen stays as it is. */
bool top_advance(struct top *top);

/* Until top_advance is next of use; negative for never. */
int top_wait_ms(const struct top *top);

/* False to quit. */
bool top_take_key(struct top *top, int key);

void top_draw(struct top *top);
