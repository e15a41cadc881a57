#include "sampler/sources/traffic/link_kinds.h"

#include "lib/base/alloc.h"
#include "lib/model/layers.h"

/* The kernel's MAX_NEST_DEV. It also ends a circle, which a list that is behind could show. */
#define DEPTH_MAX 8

/* An `ipoib` with a parent is a P_Key child. It has its own queues and passes no other device. */
static const struct {
	const char *kind;
	unsigned traits;
} kinds[] = {
	{ "bond", LINK_NO_RECEIVE },
	{ "team", LINK_NO_RECEIVE },
	{ "vrf", LINK_NO_RECEIVE },
	{ "vlan", LINK_NO_RECEIVE | LINK_ON_PARENT },
	{ "macvlan", LINK_NO_RECEIVE | LINK_ON_PARENT },
	{ "macvtap", LINK_NO_RECEIVE | LINK_ON_PARENT },
	{ "ipvlan", LINK_NO_RECEIVE | LINK_ON_PARENT },
	{ "ipvtap", LINK_NO_RECEIVE | LINK_ON_PARENT },
	{ "macsec", LINK_ON_PARENT },
	{ "dsa", LINK_ON_PARENT },
	{ "ifb", LINK_ON_ANY },
	{ "openvswitch", LINK_ON_ANY },
	{ "vxlan", LINK_ON_ANY },
	{ "geneve", LINK_ON_ANY },
	{ "bareudp", LINK_ON_ANY },
	{ "gre", LINK_ON_ANY },
	{ "gretap", LINK_ON_ANY },
	{ "erspan", LINK_ON_ANY },
	{ "ip6gre", LINK_ON_ANY },
	{ "ip6gretap", LINK_ON_ANY },
	{ "ip6erspan", LINK_ON_ANY },
	{ "ipip", LINK_ON_ANY },
	{ "ip6tnl", LINK_ON_ANY },
	{ "sit", LINK_ON_ANY },
	{ "vti", LINK_ON_ANY },
	{ "vti6", LINK_ON_ANY },
	{ "xfrm", LINK_ON_ANY },
	{ "wireguard", LINK_ON_ANY },
};

bool link_has(const struct link *link, enum link_trait trait)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (strcmp(link->kind, kinds[i].kind) == 0)
			return kinds[i].traits & trait;
	return false;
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
