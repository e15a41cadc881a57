/* A BPF array that the loader reads as memory, without system calls. */
#pragma once

#include <bpf/libbpf.h>
#include <sys/mman.h>

struct mapped_array {
	void *base; /* NULL while not mapped */
	size_t bytes;
};

/* Fails with errno set. */
static inline int mapped_array_open(struct mapped_array *array, const struct bpf_map *map)
{
	size_t bytes = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
	void *base = mmap(NULL, bytes, PROT_READ, MAP_SHARED, bpf_map__fd(map), 0);

	if (base == MAP_FAILED)
		return -1;
	*array = (struct mapped_array){ base, bytes };
	return 0;
}

static inline void mapped_array_close(struct mapped_array *array)
{
	if (array->base)
		munmap(array->base, array->bytes);
	array->base = NULL;
}
