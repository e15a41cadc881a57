#include "sampler/sources/traffic/link_kinds.h"

#include "lib/model/layers.h"

/* The kernel's MAX_NEST_DEV. It also ends a circle, which a list that is behind could show. */
#define DEPTH_MAX 8

/* An `ipoib` with a parent is a P_Key child. It has its own queues and passes no other device. */
static const char *const kinds_with[] = {
	[LINK_NO_RECEIVE] = "bond team vrf vlan macvlan macvtap ipvlan ipvtap",
	[LINK_ON_PARENT] = "vlan macvlan macvtap ipvlan ipvtap macsec dsa",
	[LINK_ON_ANY] = ("ifb openvswitch vxlan geneve bareudp gre gretap erspan ip6gre ip6gretap "
			 "ip6erspan ipip ip6tnl sit vti vti6 xfrm wireguard"),
};

bool link_has(const struct link *link, enum link_trait trait)
{
	return span_lists(span_of(kinds_with[trait]), ' ', link->kind);
}

struct descent {
	const struct links *links;
	const int *watched;
	size_t watched_count;
	struct buffer *names;
	bool found_link, found_any;
};

static void descend(struct descent *descent, const struct link *upper, int depth)
{
	const struct links *links = descent->links;
	int parent = link_has(upper, LINK_ON_PARENT) ? upper->parent : 0;

	descent->found_any |= link_has(upper, LINK_ON_ANY);
	/* Nothing is below a veth, and a bridge may have thousands. */
	if (depth == DEPTH_MAX || strcmp(upper->kind, "veth") == 0)
		return;
	for (const struct link *link = links->items; link < links->items + links->count; link++) {
		if (link->ifindex != parent && link->master != upper->ifindex)
			continue;
		descent->found_link = true;
		for (size_t i = 0; i < descent->watched_count; i++)
			if (descent->watched[i] == link->ifindex)
				buffer_printf(descent->names, "%s%s",
					      descent->names->length ? " " : "", link->name);
		descend(descent, link, depth + 1);
	}
}

bool link_add_lower(const struct links *links, const struct link *link, const int *watched,
		    size_t watched_count, struct buffer *lower)
{
	struct descent descent = { links, watched, watched_count, lower, false, false };

	descend(&descent, link, 0);
	if (descent.found_any && !lower->length)
		buffer_add(lower, LOWER_ANY);
	return descent.found_link || descent.found_any;
}
