#include "sampler/sources/traffic/links.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/sorted.h"
#include "sampler/sources/source.h"

/* The most that the kernel puts into one datagram of a listing. */
#define DATAGRAM_BYTES 32768

static int compare_ifindex(const void *key, const void *link)
{
	return *(const int *)key - ((const struct link *)link)->ifindex;
}

static size_t position_of(const struct links *links, int ifindex)
{
	return sorted_position(&ifindex, links->items, links->count, sizeof(struct link),
			       compare_ifindex);
}

const struct link *links_find(const struct links *links, int ifindex)
{
	size_t at = position_of(links, ifindex);

	return at < links->count && links->items[at].ifindex == ifindex ? &links->items[at] : NULL;
}

static void remove_at(struct links *links, size_t at)
{
	memmove(&links->items[at], &links->items[at + 1],
		(--links->count - at) * sizeof(struct link));
	links->changed = true;
}

static void store(struct links *links, struct link link, uint64_t now_ns)
{
	const struct link *known = links_find(links, link.ifindex);
	size_t at = position_of(links, link.ifindex);

	if (known && strcmp(known->name, link.name) == 0)
		link.named_ns = known->named_ns;
	else
		link.named_ns = links->last_named_ns = now_ns;
	links->changed |= !known || link.named_ns != known->named_ns || link.type != known->type ||
			  link.master != known->master || link.parent != known->parent;
	if (!known)
		links->items = array_insert(links->items, &links->count, &links->capacity,
					    sizeof(link), at);
	links->items[at] = link;
}

struct span netlink_find(struct span attributes, unsigned type)
{
	ssize_t left = (ssize_t)attributes.length;

	for (const struct rtattr *at = (const void *)attributes.data; RTA_OK(at, left);
	     at = RTA_NEXT(at, left))
		if ((at->rta_type & NLA_TYPE_MASK) == type)
			return (struct span){ RTA_DATA(at), RTA_PAYLOAD(at) };
	return (struct span){ 0 };
}

static int find_ifindex(struct span attributes, unsigned type)
{
	struct span found = netlink_find(attributes, type);

	return found.length < sizeof(int) ? 0 : *(const int *)found.data;
}

static void take_link(struct links *links, const struct nlmsghdr *message, uint64_t now_ns)
{
	const struct ifinfomsg *info = NLMSG_DATA(message);
	struct link link = { .ifindex = info->ifi_index, .type = info->ifi_type, .listed = true };
	struct span attributes = { (const char *)IFLA_RTA(info), IFLA_PAYLOAD(message) };

	/* A bridge speaks of its ports in the same messages, under its own family. */
	if (info->ifi_family != AF_UNSPEC)
		return;
	if (message->nlmsg_type == RTM_DELLINK) {
		if (links_find(links, link.ifindex))
			remove_at(links, position_of(links, link.ifindex));
		return;
	}
	/* Wireless events come as RTM_NEWLINK with little but a name. */
	if (netlink_find(attributes, IFLA_WIRELESS).data)
		return;
	span_copy(netlink_find(attributes, IFLA_IFNAME), link.name, sizeof(link.name));
	span_copy(netlink_find(netlink_find(attributes, IFLA_LINKINFO), IFLA_INFO_KIND), link.kind,
		  sizeof(link.kind));
	link.address_bytes = (unsigned char)netlink_find(attributes, IFLA_ADDRESS).length;
	link.master = find_ifindex(attributes, IFLA_MASTER);
	if (!netlink_find(attributes, IFLA_LINK_NETNSID).data)
		link.parent = find_ifindex(attributes, IFLA_LINK);
	store(links, link, now_ns);
}

/* Takes in one datagram. Returns 1 at a listing's end, or -1 with errno set. */
static int receive(struct links *links, int fd, uint64_t now_ns)
{
	_Alignas(struct nlmsghdr) char datagram[DATAGRAM_BYTES];
	ssize_t left = recv(fd, datagram, sizeof(datagram), 0);

	if (left < 0)
		return -1;
	for (const struct nlmsghdr *message = (const void *)datagram; NLMSG_OK(message, left);
	     message = NLMSG_NEXT(message, left)) {
		/* Interfaces came or went meanwhile, and the listing may have skipped others. */
		links->is_behind |= message->nlmsg_flags & NLM_F_DUMP_INTR;
		/* Both start with an error code. */
		if (message->nlmsg_type == NLMSG_ERROR || message->nlmsg_type == NLMSG_DONE) {
			errno = -*(const int *)NLMSG_DATA(message);
			return errno ? -1 : 1;
		}
		if (message->nlmsg_type == RTM_NEWLINK || message->nlmsg_type == RTM_DELLINK)
			take_link(links, message, now_ns);
	}
	return 0;
}

static int list_all(struct links *links, uint64_t now_ns)
{
	AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	const struct {
		struct nlmsghdr header;
		struct ifinfomsg info;
		struct rtattr filter;
		uint32_t filter_mask;
	} request = {
		.header = { sizeof(request), RTM_GETLINK, NLM_F_REQUEST | NLM_F_DUMP, 1, 0 },
		.filter = { RTA_LENGTH(sizeof(uint32_t)), IFLA_EXT_MASK },
		.filter_mask = RTEXT_FILTER_SKIP_STATS,
	};
	int result = send(fd, &request, sizeof(request), 0) < 0 ? -1 : 0;

	for (size_t i = 0; i < links->count; i++)
		links->items[i].listed = false;
	links->is_behind = false;
	while (result == 0)
		result = receive(links, fd, now_ns);
	links->is_behind |= result < 0;
	for (size_t i = links->count; !links->is_behind && i--;)
		if (!links->items[i].listed)
			remove_at(links, i);
	return result < 0 ? -1 : 0;
}

int links_open(struct links *links, struct error *err)
{
	const struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK };

	*links = (struct links){ .fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE) };
	/* Subscribe first, so that no change falls between the listing and the events. */
	if (links->fd < 0 ||
	    bind(links->fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    notify_when_readable(links->fd) < 0 || list_all(links, 0) < 0)
		return error_set(err, "allow netlink sockets for this process",
				 "cannot list the network interfaces: %s", strerror(errno));
	return 0;
}

void links_close(struct links *links)
{
	fd_close(&links->fd);
	free(links->items);
}

void links_update(struct links *links)
{
	uint64_t now_ns = monotonic_ns();

	for (int result = 0; result == 0 || errno == ENOBUFS;) {
		result = receive(links, links->fd, now_ns);
		links->is_behind |= result < 0 && errno == ENOBUFS;
	}
	if (links->is_behind)
		list_all(links, now_ns);
}
