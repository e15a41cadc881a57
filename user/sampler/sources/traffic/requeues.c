#include "sampler/sources/traffic/requeues.h"

#include <linux/gen_stats.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "lib/base/file.h"
#include "sampler/sources/traffic/links.h"

#define BUSY_PACKETS 4096
#define TOLERATED_ONE_IN 1000
#define REPLY_BYTES 4096

/* Gives the reply's attributes, which follow a part as long as the request; or none. */
static struct span ask(const struct nlmsghdr *request, char reply[REPLY_BYTES])
{
	AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	const struct nlmsghdr *header = (const void *)reply;
	ssize_t length;

	/* The kernel answers within the call that asks, or not at all, as for `noqueue`. */
	if (send(fd, request, request->nlmsg_len, 0) < 0 ||
	    (length = recv(fd, reply, REPLY_BYTES, MSG_DONTWAIT)) < request->nlmsg_len ||
	    !NLMSG_OK(header, length) || header->nlmsg_type == NLMSG_ERROR)
		return (struct span){ 0 };
	return span_after((struct span){ reply, header->nlmsg_len }, request->nlmsg_len);
}

static uint64_t read_sent(int ifindex)
{
	const struct {
		struct nlmsghdr header;
		struct if_stats_msg body;
	} request = {
		{ sizeof(request), RTM_GETSTATS, NLM_F_REQUEST, 0, 0 },
		{ .ifindex = (uint32_t)ifindex,
		  .filter_mask = IFLA_STATS_FILTER_BIT(IFLA_STATS_LINK_64) },
	};
	_Alignas(struct nlmsghdr) char reply[REPLY_BYTES];
	struct span found = netlink_find(ask(&request.header, reply), IFLA_STATS_LINK_64);
	struct rtnl_link_stats64 stats = { 0 };

	if (found.length)
		memcpy(&stats, found.data, MIN(found.length, sizeof(stats)));
	return stats.tx_packets + stats.tx_dropped;
}

static uint64_t read_requeued(int ifindex)
{
	const struct {
		struct nlmsghdr header;
		struct tcmsg body;
	} request = {
		{ sizeof(request), RTM_GETQDISC, NLM_F_REQUEST | NLM_F_ECHO, 0, 0 },
		{ .tcm_ifindex = ifindex, .tcm_parent = TC_H_ROOT },
	};
	_Alignas(struct nlmsghdr) char reply[REPLY_BYTES];
	struct span found = netlink_find(netlink_find(ask(&request.header, reply), TCA_STATS2),
					 TCA_STATS_QUEUE);

	return found.length < sizeof(struct gnet_stats_queue) ?
		       0 :
		       ((const struct gnet_stats_queue *)found.data)->requeues;
}

struct requeues requeues_start(int ifindex)
{
	return (struct requeues){ .sent = read_sent(ifindex), .requeued = read_requeued(ifindex) };
}

/* A count that fell is of a new queueing discipline, or has been cleared. */
static uint64_t advance(uint64_t *last, uint64_t now)
{
	uint64_t rise = now >= *last ? now - *last : now;

	*last = now;
	return rise;
}

/*
 * Neither sign alone will do. A full queue requeues packets that the driver never saw, and a
 * driver may count late, or count a GSO buffer once.
 */
bool requeues_spoil(struct requeues *last, int ifindex, uint64_t packets)
{
	uint64_t tolerated = packets / TOLERATED_ONE_IN, counted = last->counted += packets;

	if (packets < BUSY_PACKETS)
		return false;
	last->counted = 0;
	return counted > advance(&last->sent, read_sent(ifindex)) + tolerated &&
	       advance(&last->requeued, read_requeued(ifindex)) > tolerated;
}
