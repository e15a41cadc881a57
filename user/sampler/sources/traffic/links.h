/* The network interfaces of our namespace, kept up to date from rtnetlink. */
#pragma once

#include <net/if.h>

#include "lib/base/error.h"
#include "lib/base/span.h"

struct link {
	int ifindex;
	char name[IFNAMSIZ];
	char kind[16]; /* veth, bond, vlan...; empty for most hardware */
	int master; /* the ifindex of the bond or bridge that it is a port of, or 0 */
	int parent; /* IFLA_LINK, if that is in our namespace; or 0 */
	unsigned short type; /* ARPHRD_ */
	unsigned char address_bytes;
	bool listed; /* seen in the listing under way */
	uint64_t named_ns; /* when this device came to have this name; 0 if before our start */
};

struct links {
	int fd;
	struct link *items; /* by rising ifindex */
	size_t count;
	size_t capacity;
	uint64_t last_named_ns;
	bool is_behind; /* events were lost, or a listing was disturbed: it must be redone */
	bool changed; /* for the user of the list to clear */
};

/* Changes then arrive through notify_when_readable(). `links` is closed even after a failure. */
int links_open(struct links *links, struct error *err);
void links_close(struct links *links);

/* Takes in what the kernel has announced. */
void links_update(struct links *links);

const struct link *links_find(const struct links *links, int ifindex);

/* The payload of the netlink attribute of this type. Its data is NULL if there is none. */
struct span netlink_find(struct span attributes, unsigned type);
