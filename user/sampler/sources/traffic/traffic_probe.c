#include "sampler/sources/traffic/traffic_probe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_infiniband.h>
#include <net/if_arp.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/bpf/loading.h"

/* After the types that its variables have. */
#include "traffic.skel.h"
#include "traffic_old.skel.h"

#define IPOIB_HEADER_BYTES 4
#define WHAT "the BPF programs that count traffic"

/* Both objects come from one source, so one skeleton serves either's bytes. */
static int load(struct traffic_probe *probe, uint32_t network_namespace, bool can_cast)
{
	struct traffic_bpf *bpf;

	traffic_bpf__destroy(probe->bpf);
	bpf = probe->bpf = xcalloc(1, sizeof(*bpf));
	if (traffic_bpf__create_skeleton(bpf) < 0)
		return -1;
	if (!can_cast)
		bpf->skeleton->data = traffic_old_bpf__elf_bytes(&bpf->skeleton->data_sz);
	if (bpf_object__open_skeleton(bpf->skeleton, NULL) < 0)
		return -1;
	bpf->rodata->network_namespace = network_namespace;
	bpf->rodata->cpu_limit = probe->cpu_limit;
	bpf_map__set_max_entries(bpf->maps.slots, probe->cpu_limit * TRAFFIC_INTERFACES_MAX);
	if (traffic_bpf__load(bpf) < 0)
		return -1;
	probe->slots_fd = bpf_map__fd(bpf->maps.slots);
	return mapped_array_open(&probe->slots, bpf->maps.slots);
}

int traffic_probe_open(struct traffic_probe *probe, int cpu_limit, struct error *err)
{
	struct stat net;

	if (stat("/proc/self/ns/net", &net) < 0)
		return error_set(err, "mount /proc", "cannot tell our network namespace: %s",
				 strerror(errno));
	probe->cpu_limit = (uint32_t)cpu_limit;
	if (load(probe, (uint32_t)net.st_ino, true) == 0 ||
	    load(probe, (uint32_t)net.st_ino, false) == 0)
		return 0;
	loading_error(err, errno, WHAT);
	loading_check_btf(err);
	strncat(err->cure, "; or leave traffic out with -I none",
		sizeof(err->cure) - strlen(err->cure) - 1);
	return -1;
}

void traffic_probe_close(struct traffic_probe *probe)
{
	mapped_array_close(&probe->slots);
	traffic_bpf__destroy(probe->bpf);
}

static bool replace_watch(struct traffic_probe *probe, int ifindex, uint32_t old_ifindex,
			  union traffic_watch watch)
{
	union traffic_watch *bucket = probe->bpf->bss->watches[ifindex % TRAFFIC_BUCKETS];

	for (int way = 0; way < TRAFFIC_WAYS; way++) {
		if (bucket[way].ifindex == old_ifindex) {
			__atomic_store_n(&bucket[way].word, watch.word, __ATOMIC_RELAXED);
			return true;
		}
	}
	return false;
}

bool traffic_probe_watch(struct traffic_probe *probe, const struct link *link, unsigned slot)
{
	union traffic_watch watch = { .ifindex = (uint32_t)link->ifindex, .slot = (uint16_t)slot };

	/* The address tells the framing better than the link type, which tun can choose. */
	if (link->type == ARPHRD_LOOPBACK) {
		/* Its Ethernet header is a stand-in, which /proc/net/dev leaves out too. */
		watch.transmit_padding_bytes = ETH_HLEN;
	} else if (link->address_bytes == ETH_ALEN) {
		watch.receive_header_bytes = ETH_HLEN;
	} else if (link->address_bytes == INFINIBAND_ALEN) {
		watch.receive_header_bytes = IPOIB_HEADER_BYTES;
		watch.transmit_padding_bytes = INFINIBAND_ALEN;
	}
	return replace_watch(probe, link->ifindex, 0, watch);
}

void traffic_probe_unwatch(struct traffic_probe *probe, int ifindex)
{
	replace_watch(probe, ifindex, (uint32_t)ifindex, (union traffic_watch){ .word = 0 });
}

int traffic_probe_set_attached(struct traffic_probe *probe, bool attached, struct error *err)
{
	int result = 0;

	if (attached == probe->attached)
		return 0;
	if (attached && traffic_bpf__attach(probe->bpf) < 0)
		result = loading_error(err, errno, WHAT);
	probe->attached = attached && result == 0;
	if (!probe->attached)
		traffic_bpf__detach(probe->bpf);
	return result;
}

struct traffic_slot traffic_probe_read(const struct traffic_probe *probe, int cpu, unsigned slot)
{
	const volatile struct traffic_slot *live = probe->slots.base;
	struct traffic_slot copy;

	live += traffic_slot_index(slot, (uint32_t)cpu, probe->cpu_limit);
	for (int i = 0; i < TRAFFIC_DIRECTIONS; i++)
		copy.counts[i] =
			(struct traffic_count){ live->counts[i].bytes, live->counts[i].packets };
	return copy;
}

uint64_t traffic_probe_recursion_misses(const struct traffic_probe *probe)
{
	struct bpf_program *program;
	uint64_t misses = 0;

	bpf_object__for_each_program (program, probe->bpf->obj) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
		misses += info.recursion_misses;
	}
	return misses;
}
