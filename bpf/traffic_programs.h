/*
 * Counts the bytes and packets of watched interfaces on each CPU. Plain adds are exact: a slot
 * belongs to one CPU and one direction, and the tracepoints run with soft interrupts held off.
 *
 * Built twice, since libbpf looks up an object's kernel functions even for programs that it does
 * not load, and needs CAP_SYS_ADMIN to find that one is absent.
 */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"
#include "table.h"
#include "traffic_slot.h"

#define HEADER_UNSET 0xffff
#define IPV6_HEADER_BYTES 40
#define UDP_HEADER_BYTES 8
#define SCTP_HEADER_BYTES 12
#define TCP_DATA_OFFSET_AT 12

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u32 network_namespace;
const volatile __u32 cpu_limit;

union traffic_watch watches[TRAFFIC_BUCKETS][TRAFFIC_WAYS];

/* The loader sizes it. */
MAPPED_ARRAY(slots, struct traffic_slot);

/* The includer's way to read it. */
static __always_inline __u32 segment_size(const struct skb_shared_info *shared);

static __always_inline __u8 byte_at(const unsigned char *address)
{
	__u8 byte = 0;

	bpf_probe_read_kernel(&byte, sizeof(byte), address);
	return byte;
}

/* From the buffer's first byte to the transport header that each segment repeats. */
static __always_inline __u32 transport_offset(const struct sk_buff *skb)
{
	__u32 from_head = BPF_CORE_READ_BITFIELD_PROBED(skb, encapsulation) ?
				  skb->inner_transport_header :
				  skb->transport_header;
	__u32 data_from_head = skb->data - skb->head;
	__u8 first;

	if (from_head != HEADER_UNSET && from_head > data_from_head)
		return from_head - data_from_head;
	/* Merged by the device and not yet parsed: the buffer starts at the IP header. */
	first = byte_at(skb->data);
	return first >> 4 == 4 ? (first & 0xf) * 4 : IPV6_HEADER_BYTES;
}

/* A GSO or GRO buffer counts as its segments, each with its own headers. */
static __always_inline void add_segments(struct traffic_count *count, const struct sk_buff *skb,
					 __u32 segment_bytes, long link_bytes)
{
	const struct skb_shared_info *shared = (const void *)(skb->head + skb->end);
	__u32 type = BPF_CORE_READ(shared, gso_type), headers = transport_offset(skb);
	__u64 segments = BPF_CORE_READ(shared, gso_segs);

	if (type & (SKB_GSO_TCPV4 | SKB_GSO_TCPV6))
		headers += (byte_at(skb->data + headers + TCP_DATA_OFFSET_AT) >> 4) * 4;
	else if (type & SKB_GSO_UDP_L4)
		headers += UDP_HEADER_BYTES;
	else if (type & SKB_GSO_SCTP)
		headers += SCTP_HEADER_BYTES;

	/* A buffer from a guest or a tun device comes without the number. */
	if (!segments)
		segments = skb->len > headers ? (skb->len - headers - 1) / segment_bytes + 1 : 1;
	count->packets += segments;
	count->bytes += skb->len + (segments - 1) * headers + segments * link_bytes;
}

static __always_inline bool find_watch(const struct net_device *dev, union traffic_watch *watch)
{
	__u32 ifindex = dev->ifindex;
	const volatile union traffic_watch *bucket = watches[ifindex % TRAFFIC_BUCKETS];

#pragma unroll
	for (int way = 0; way < TRAFFIC_WAYS; way++) {
		watch->word = bucket[way].word;
		if (watch->ifindex == ifindex)
			return dev->nd_net.net->ns.inum == network_namespace;
	}
	return false;
}

static __always_inline int count_packet(const struct sk_buff *skb, const struct net_device *dev,
					enum traffic_direction direction)
{
	union traffic_watch watch;
	struct traffic_slot *slot;
	__u32 key, segment_bytes;
	long link_bytes;

	if (!find_watch(dev, &watch))
		return 0;
	key = traffic_slot_index(watch.slot, bpf_get_smp_processor_id(), cpu_limit);
	slot = bpf_map_lookup_elem(&slots, &key);
	if (!slot)
		return 0;
	link_bytes = direction == TRAFFIC_RECEIVE ? watch.receive_header_bytes :
						    -(long)watch.transmit_padding_bytes;
	segment_bytes = segment_size((const void *)(skb->head + skb->end));
	if (__builtin_expect(segment_bytes != 0, 0)) {
		add_segments(&slot->counts[direction], skb, segment_bytes, link_bytes);
	} else {
		slot->counts[direction].bytes += skb->len + link_bytes;
		slot->counts[direction].packets++;
	}
	return 0;
}

/* `args` are those of the tracepoint. */
SEC("tp_btf/netif_receive_skb")
int on_receive(void **args)
{
	const struct sk_buff *skb = args[0];

	return count_packet(skb, skb->dev, TRAFFIC_RECEIVE);
}

SEC("tp_btf/net_dev_start_xmit")
int on_transmit(void **args)
{
	return count_packet(args[0], args[1], TRAFFIC_TRANSMIT);
}
