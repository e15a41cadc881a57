/* Raises SIGIO when a BPF ring buffer wakes its reader, which the ring cannot do itself. */
#pragma once

#include <bpf/libbpf.h>

/* As ring_buffer__new(). One thread watches all such rings, each until its map is closed. */
struct ring_buffer *waking_ring_new(const struct bpf_map *map, ring_buffer_sample_fn take,
				    void *context);
