#include "sampler/sources/fine/ring.h"

#include <errno.h>

#include "fine.skel.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/bpf/loading.h"

/* A reading that took longer than this part of a step is taken once more. */
#define READING_PARTS_OF_STEP 10

static int load(struct ring *ring)
{
	const struct ring_config *cfg = &ring->cfg;
	struct fine_bpf *bpf = ring->bpf = fine_bpf__open();

	if (!bpf)
		return -1;
	bpf->rodata->event_count = (uint32_t)cfg->event_count;
	bpf->rodata->reads_times = cfg->keeps_waits;
	bpf->rodata->keeps_waits = cfg->keeps_waits;
	bpf->rodata->interface_count = (uint32_t)cfg->interface_count;
	bpf->rodata->cpu_limit = (uint32_t)cfg->cpu_limit;
	bpf->rodata->capacity = (uint32_t)cfg->capacity;
	bpf->rodata->reading_max_ns = cfg->step_ns / READING_PARTS_OF_STEP;
	bpf_map__set_max_entries(bpf->maps.counters, 1);
	bpf_map__set_max_entries(bpf->maps.slots, 1);
	bpf_map__set_max_entries(bpf->maps.heads, (uint32_t)cfg->cpu_limit);
	bpf_map__set_max_entries(bpf->maps.rings,
				 (uint32_t)(cfg->capacity * (size_t)cfg->cpu_limit));
	bpf_map__set_value_size(bpf->maps.rings, (uint32_t)ring_slot_bytes(cfg));
	if ((cfg->tick && tick_share_maps(cfg->tick, bpf->maps.counters, bpf->maps.slots) < 0) ||
	    (cfg->interface_count && bpf_map__reuse_fd(bpf->maps.traffic, cfg->traffic_fd) < 0) ||
	    fine_bpf__load(bpf) < 0 || mapped_array_open(&ring->heads, bpf->maps.heads) < 0)
		return -1;
	return mapped_array_open(&ring->rings, bpf->maps.rings);
}

struct ring *ring_new(const struct ring_config *cfg, struct error *err)
{
	struct ring *ring =
		xcalloc(1, sizeof(*ring) + (size_t)cfg->cpu_limit * sizeof(*ring->next));

	ring->cfg = *cfg;
	if (load(ring) < 0) {
		loading_error(err, errno, "the BPF program for fine steps");
	} else {
		ring->timers = (struct cpu_timers){ cfg->cpus, cfg->step_ns,
						    .program = ring->bpf->progs.on_fine_tick };
		if (cpu_timers_start(&ring->timers, "fine steps", err) == 0)
			return ring;
	}
	ring_free(ring);
	return NULL;
}

void ring_free(struct ring *ring)
{
	if (!ring)
		return;
	cpu_timers_stop(&ring->timers);
	mapped_array_close(&ring->heads);
	mapped_array_close(&ring->rings);
	fine_bpf__destroy(ring->bpf);
	free(ring->words);
	free(ring);
}

/* Gives the tick's time; 0 if it is being written, or has been overwritten. */
static uint64_t copy_tick(const struct ring *ring, int cpu, uint64_t number, uint64_t *words)
{
	size_t index = (size_t)cpu * ring->cfg.capacity + number % ring->cfg.capacity;
	const volatile struct fine_slot *slot = (const void *)((const char *)ring->rings.base +
							       index * ring_slot_bytes(&ring->cfg));
	uint64_t time_ns = slot->time_ns, checksum = fine_checksum_add(number, time_ns);

	for (size_t i = 0, count = ring_word_count(&ring->cfg); i < count; i++) {
		words[i] = slot->words[i];
		checksum = fine_checksum_add(checksum, words[i]);
	}
	return checksum == slot->checksum ? time_ns : 0;
}

const uint64_t *ring_read(struct ring *ring, int number, uint64_t keep_ns, struct steps *steps)
{
	uint64_t end = ((const volatile struct fine_head *)ring->heads.base)[number].count;
	struct step_ticks *ticks = steps_begin_cpu(steps, number);
	size_t word_count = ring_word_count(&ring->cfg);
	uint64_t *next = &ring->next[number], last_ns = 0;

	if (end - *next > ring->cfg.capacity)
		ticks->lost = end - *next - ring->cfg.capacity;
	*next += ticks->lost;
	ring->words = array_reserve(ring->words, &ring->word_capacity,
				    (end - *next) * word_count + 1, sizeof(uint64_t));
	for (uint64_t tick = *next; tick < end; tick++) {
		uint64_t time_ns =
			copy_tick(ring, number, tick, ring->words + ticks->count * word_count);

		if (!time_ns) {
			ticks->lost += !ticks->count && tick + 1 < end;
			continue;
		}
		if (time_ns <= keep_ns)
			*next = tick + 1;
		ring->timers.items[number].alive_ns = time_ns;
		/* One that follows a very late one would make a sliver with a meaningless rate. */
		if (time_ns < last_ns + ring->cfg.step_ns / 4)
			continue;
		last_ns = time_ns;
		steps_add_tick(steps, ticks, time_ns - time_ns % NS_PER_US);
	}
	return ring->words;
}
