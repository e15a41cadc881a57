/* Declaring BPF maps. Give 0 entries if the loader sets their number. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* By sizes and not by types, as some kinds of map take no BTF. */
#define TABLE_WITH_FLAGS(name, map_type, flags, key_type, value_type, entries) \
	struct {                                                               \
		__uint(type, map_type);                                        \
		__uint(map_flags, flags);                                      \
		__uint(max_entries, entries);                                  \
		__uint(key_size, sizeof(key_type));                            \
		__uint(value_size, sizeof(value_type));                        \
	} name SEC(".maps")

#define TABLE(name, map_type, key_type, value_type, entries) \
	TABLE_WITH_FLAGS(name, map_type, 0, key_type, value_type, entries)

/* An array that the loader sizes, and can read as memory. It starts on a page. */
#define MAPPED_ARRAY(name, value_type) \
	TABLE_WITH_FLAGS(name, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, __u32, value_type, 0)

#define RING_BUFFER(name, bytes)                    \
	struct {                                    \
		__uint(type, BPF_MAP_TYPE_RINGBUF); \
		__uint(max_entries, bytes);         \
	} name SEC(".maps")
