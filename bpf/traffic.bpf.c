/* The traffic programs for Linux 6.2 and newer, where a cast turns a helper call into a load. */
#include "traffic_programs.h"

extern void *bpf_rdonly_cast(const void *address, __u32 type_id) __ksym;

static __always_inline __u32 segment_size(const struct skb_shared_info *shared)
{
	shared = bpf_rdonly_cast(shared, bpf_core_type_id_kernel(struct skb_shared_info));
	return shared->gso_size;
}
