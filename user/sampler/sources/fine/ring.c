#include "sampler/sources/fine/ring.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>

#include "fine.skel.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/bpf/loading.h"
#include "lib/bpf/mapped.h"
#include "lib/pmu/group.h"

/* A tick that is overdue by two steps and this is not merely late. */
#define TICK_LATE_MAX_NS (50 * NS_PER_MS)

struct ring_cpu {
	int timer_fd;
	bool wants_phase;
	uint64_t next; /* the number of the first tick that is still to be given */
	uint64_t alive_ns; /* its latest tick, or its timer's start */
};

struct ring {
	struct ring_config cfg;
	struct fine_bpf *bpf;
	struct mapped_array heads, rings;
	bool wants_phase;
	uint64_t *words;
	size_t word_capacity;
	struct ring_cpu cpus[];
};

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

static int start_timer(struct ring *ring, int number)
{
	struct ring_cpu *cpu = &ring->cpus[number];

	fd_close(&cpu->timer_fd);
	cpu->timer_fd = tick_timer_open(number, ring->cfg.step_ns, ring->bpf->progs.on_fine_tick);
	cpu->alive_ns = monotonic_ns();
	cpu->wants_phase = cpu->timer_fd >= 0;
	ring->wants_phase |= cpu->wants_phase;
	return cpu->timer_fd;
}

struct ring *ring_new(const struct ring_config *cfg, struct error *err)
{
	struct ring *ring =
		xcalloc(1, sizeof(*ring) + (size_t)cfg->cpu_limit * sizeof(struct ring_cpu));
	struct cpuset online;
	int result;

	ring->cfg = *cfg;
	for (int cpu = 0; cpu < cfg->cpu_limit; cpu++)
		ring->cpus[cpu].timer_fd = -1;
	result = load(ring) < 0 ? loading_error(err, errno, "the BPF program for fine steps") : 0;
	cpuset_read(CPUS_ONLINE_PATH, &online);
	cpuset_for_each (cpu, &cfg->cpus)
		if (result == 0 && cpuset_has(&online, cpu) && start_timer(ring, cpu) < 0)
			result = event_open_error(err, errno, "for fine steps", cpu);
	if (result == 0)
		return ring;
	ring_free(ring);
	return NULL;
}

void ring_free(struct ring *ring)
{
	if (!ring)
		return;
	for (int cpu = 0; cpu < ring->cfg.cpu_limit; cpu++)
		fd_close(&ring->cpus[cpu].timer_fd);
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
	struct ring_cpu *cpu = &ring->cpus[number];
	uint64_t last_ns = 0;

	if (end - cpu->next > ring->cfg.capacity)
		ticks->lost = end - cpu->next - ring->cfg.capacity;
	cpu->next += ticks->lost;
	ring->words = array_reserve(ring->words, &ring->word_capacity,
				    (end - cpu->next) * word_count + 1, sizeof(uint64_t));
	for (uint64_t tick = cpu->next; tick < end; tick++) {
		uint64_t time_ns =
			copy_tick(ring, number, tick, ring->words + ticks->count * word_count);

		if (!time_ns) {
			ticks->lost += !ticks->count && tick + 1 < end;
			continue;
		}
		if (time_ns <= keep_ns)
			cpu->next = tick + 1;
		cpu->alive_ns = time_ns;
		/* One that follows a very late one would make a sliver with a meaningless rate. */
		if (time_ns < last_ns + ring->cfg.step_ns / 4)
			continue;
		last_ns = time_ns;
		steps_add_tick(steps, ticks, time_ns - time_ns % NS_PER_US);
	}
	return ring->words;
}

/*
 * A CPU that goes offline silently loses its timer. One that has been idle for some hundred ticks
 * has it throttled until it next works; a new timer does no harm there.
 */
void ring_revive(struct ring *ring, uint64_t now_ns)
{
	struct cpuset online;
	bool knows_online = false;

	cpuset_for_each (cpu, &ring->cfg.cpus) {
		if (ring->cpus[cpu].alive_ns + 2 * ring->cfg.step_ns + TICK_LATE_MAX_NS > now_ns)
			continue;
		if (!knows_online)
			cpuset_read(CPUS_ONLINE_PATH, &online);
		knows_online = true;
		if (cpuset_has(&online, cpu))
			start_timer(ring, cpu);
	}
}

bool ring_wants_phase(const struct ring *ring)
{
	return ring->wants_phase;
}

void ring_set_phase(struct ring *ring)
{
	for (struct ring_cpu *cpu = ring->cpus; cpu < ring->cpus + ring->cfg.cpu_limit; cpu++) {
		if (cpu->wants_phase)
			ioctl(cpu->timer_fd, PERF_EVENT_IOC_PERIOD, &ring->cfg.step_ns);
		cpu->wants_phase = false;
	}
	ring->wants_phase = false;
}
