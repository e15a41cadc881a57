#include "sampler/sources/traffic/traffic_probe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_infiniband.h>
#include <net/if_arp.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/bpf/loading.h"
#include "lib/bpf/mapped.h"
#include "traffic_slot.h"

/* After the types that its variables have. */
#include "traffic.skel.h"
#include "traffic_old.skel.h"

#define IPOIB_HEADER_BYTES 4
#define WHAT "the BPF programs that count traffic"

struct tap {
	struct traffic_bpf *bpf;
	struct bpf_program *programs[TRAFFIC_DIRECTIONS];
	struct mapped_array slots;
	uint32_t cpu_limit;
	bool attached;
};

/* Both objects come from one source, so one skeleton serves either's bytes. */
static int load(struct tap *tap, uint32_t network_namespace, bool can_cast)
{
	struct traffic_bpf *bpf;

	traffic_bpf__destroy(tap->bpf);
	bpf = tap->bpf = xcalloc(1, sizeof(*bpf));
	if (traffic_bpf__create_skeleton(bpf) < 0)
		return -1;
	if (!can_cast)
		bpf->skeleton->data = traffic_old_bpf__elf_bytes(&bpf->skeleton->data_sz);
	if (bpf_object__open_skeleton(bpf->skeleton, NULL) < 0)
		return -1;
	bpf->rodata->network_namespace = network_namespace;
	bpf->rodata->cpu_limit = tap->cpu_limit;
	bpf_map__set_max_entries(bpf->maps.slots, tap->cpu_limit * TRAFFIC_INTERFACES_MAX);
	tap->programs[TRAFFIC_RECEIVE] = bpf->progs.on_receive;
	tap->programs[TRAFFIC_TRANSMIT] = bpf->progs.on_transmit;
	return traffic_bpf__load(bpf);
}

struct tap *tap_new(int cpu_limit, struct error *err)
{
	struct tap *tap;
	struct stat namespace;

	if (stat("/proc/self/ns/net", &namespace) < 0) {
		error_format(err, "mount /proc", "cannot tell our network namespace: %s",
			     strerror(errno));
		return NULL;
	}
	tap = xcalloc(1, sizeof(*tap));
	tap->cpu_limit = (uint32_t)cpu_limit;
	if ((load(tap, (uint32_t) namespace.st_ino, true) == 0 ||
	     load(tap, (uint32_t) namespace.st_ino, false) == 0) &&
	    mapped_array_open(&tap->slots, tap->bpf->maps.slots) == 0)
		return tap;
	loading_error(err, errno, WHAT);
	loading_check_btf(err);
	strncat(err->cure, "; or leave traffic out with -I none",
		sizeof(err->cure) - strlen(err->cure) - 1);
	tap_free(tap);
	return NULL;
}

void tap_free(struct tap *tap)
{
	if (!tap)
		return;
	mapped_array_close(&tap->slots);
	traffic_bpf__destroy(tap->bpf);
	free(tap);
}

static bool replace_watch(struct tap *tap, int ifindex, uint32_t old_ifindex,
			  union traffic_watch watch)
{
	union traffic_watch *bucket = tap->bpf->bss->watches[ifindex % TRAFFIC_BUCKETS];

	for (int way = 0; way < TRAFFIC_WAYS; way++) {
		if (bucket[way].ifindex == old_ifindex) {
			__atomic_store_n(&bucket[way].word, watch.word, __ATOMIC_RELAXED);
			return true;
		}
	}
	return false;
}

bool tap_watch(struct tap *tap, const struct link *link, unsigned slot)
{
	union traffic_watch watch = { .ifindex = (uint32_t)link->ifindex, .slot = (uint16_t)slot };

	/* The address tells the framing better than the link type, which a tun device can choose.
	 */
	if (link->type == ARPHRD_LOOPBACK) {
		/* Its Ethernet header is a stand-in, which /proc/net/dev leaves out too. */
		watch.transmit_padding_bytes = ETH_HLEN;
	} else if (link->address_bytes == ETH_ALEN) {
		watch.receive_header_bytes = ETH_HLEN;
	} else if (link->address_bytes == INFINIBAND_ALEN) {
		watch.receive_header_bytes = IPOIB_HEADER_BYTES;
		watch.transmit_padding_bytes = INFINIBAND_ALEN;
	}
	return replace_watch(tap, link->ifindex, 0, watch);
}

void tap_unwatch(struct tap *tap, int ifindex)
{
	replace_watch(tap, ifindex, (uint32_t)ifindex, (union traffic_watch){ .word = 0 });
}

int tap_set_attached(struct tap *tap, bool attached, struct error *err)
{
	int result = 0;

	if (attached == tap->attached)
		return 0;
	if (attached && traffic_bpf__attach(tap->bpf) < 0)
		result = loading_error(err, errno, WHAT);
	tap->attached = attached && result == 0;
	if (!tap->attached)
		traffic_bpf__detach(tap->bpf);
	return result;
}

struct traffic_slot tap_read(const struct tap *tap, int cpu, unsigned slot)
{
	const volatile struct traffic_slot *live = tap->slots.base;
	struct traffic_slot copy;

	live += traffic_slot_index(slot, (uint32_t)cpu, tap->cpu_limit);
	for (int i = 0; i < TRAFFIC_DIRECTIONS; i++)
		copy.counts[i] =
			(struct traffic_count){ live->counts[i].bytes, live->counts[i].packets };
	return copy;
}

uint64_t tap_recursion_misses(const struct tap *tap)
{
	uint64_t misses = 0;

	for (int i = 0; i < TRAFFIC_DIRECTIONS; i++) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		bpf_obj_get_info_by_fd(bpf_program__fd(tap->programs[i]), &info, &size);
		misses += info.recursion_misses;
	}
	return misses;
}
