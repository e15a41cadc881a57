/* The traffic programs for kernels without bpf_rdonly_cast. */
#include "traffic_programs.h"

static __always_inline __u32 segment_size(const struct skb_shared_info *shared)
{
	return BPF_CORE_READ(shared, gso_size);
}
