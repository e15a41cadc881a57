/* What an interface's kind means for its counts, and which interfaces its packets pass too. */
#pragma once

#include "lib/base/buffer.h"
#include "sampler/sources/traffic/links.h"

enum link_trait {
	/* It gets its packets after the receive tracepoint has seen them on another device. */
	LINK_NO_RECEIVE,
	/* It sends through its parent. A veth's parent is only its peer. */
	LINK_ON_PARENT,
	/* It sends through whichever interface a route or a rule chooses. */
	LINK_ON_ANY,
};

bool link_has(const struct link *link, enum link_trait trait);

/*
 * Adds what `link` lies on, as in layers.h, naming only the `watched` interfaces, which are given
 * by ifindex. False if nothing at all is below it.
 */
bool link_add_lower(const struct links *links, const struct link *link, const int *watched,
		    size_t watched_count, struct buffer *lower);
