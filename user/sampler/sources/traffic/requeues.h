/*
 * Notices packets that a driver handed back. Such a packet passes the transmit tracepoint again,
 * and a program that took it back would run for every packet of the node.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Of one interface. */
struct requeues {
	uint64_t counted; /* by us, since `sent` was read */
	uint64_t sent; /* the driver's count, as last read */
	uint64_t requeued; /* the queueing discipline's, likewise */
};

struct requeues requeues_start(int ifindex);

/*
 * Takes the packets that we counted in an interval. True if more than a thousandth of them may
 * have counted twice. It asks the kernel only after so many packets that this costs little more.
 */
bool requeues_spoil(struct requeues *last, int ifindex, uint64_t packets);
