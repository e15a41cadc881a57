/* The source of --fine and --peaks: divides the rows of counters and traffic into steps. */
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/log/step_text.h"
#include "sampler/sources/fine/divide.h"
#include "sampler/sources/fine/peaks.h"

#define RING_MAX_BYTES (256 << 20)
/* The ring holds an interval and a quarter, and this, so that waking late loses nothing. */
#define RING_SPARE_NS (250 * NS_PER_MS)
/* A tick that is overdue by two steps and this is not merely late. */
#define TICK_LATE_MAX_NS (50 * NS_PER_MS)

static const struct field lost_field = { .name = "lost_steps" };

struct fine {
	const struct source_config *cfg;
	const struct run *run;
	const struct counted_cpus *cpus; /* NULL without counters */
	const struct traffic_readings *traffic; /* NULL without traffic */
	const struct schema *lost_schema; /* NULL without --fine */
	struct ring_config layout;
	struct ring *ring;
	size_t refused_interfaces; /* for so many the ring could not be made */
	bool is_losing;
	struct steps steps;
	struct peaks peaks;
};

static size_t field_count(const struct fine *fine, size_t interfaces, size_t *widest)
{
	size_t count = interfaces * FINE_WORDS_PER_INTERFACE;

	*widest = FINE_WORDS_PER_INTERFACE;
	for (size_t i = 0; fine->cpus && i < fine->cpus->events->group_count; i++) {
		count += fine->cpus->events->groups[i].schema->field_count;
		*widest = MAX(*widest, fine->cpus->events->groups[i].schema->field_count);
	}
	return count;
}

static int check_size(const struct fine *fine, const struct ring_config *layout, struct error *err)
{
	double steps = (double)fine->cfg->interval_ns / (double)layout->step_ns;
	double bytes =
		(double)layout->capacity * layout->cpu_limit * (double)ring_slot_bytes(layout);
	size_t widest, cpus = cpuset_count(&layout->cpus);
	size_t fields = field_count(fine, fine->traffic ? fine->traffic->slot_limit : 0, &widest);
	double values = steps * (double)(cpus * (fields + 1));
	double excess = fine->cfg->fine_ns ? MAX(values / LOG_STEP_VALUES_MAX,
						 steps * (double)widest / LOG_ROW_STEP_VALUES_MAX) :
					     0;

	if (excess <= 1 && bytes <= RING_MAX_BYTES)
		return 0;
	if (bytes > RING_MAX_BYTES)
		error_format(
			err, NULL,
			"%.0f steps an interval on %d CPUs need a ring of %.0f MiB, and the limit is %d MiB",
			steps, layout->cpu_limit, bytes / (1 << 20), RING_MAX_BYTES >> 20);
	else
		error_format(err, NULL,
			     "%.0f steps an interval on %zu CPUs do not fit into one record", steps,
			     cpus);
	error_set_cure(err, "take a longer step, or a shorter interval with -i: %.0f steps fit",
		       0.9 * steps / MAX(excess, bytes / RING_MAX_BYTES));
	return -1;
}

/* With room for one more interface than there has been, as one may be replaced by another. */
static int make_ring(struct fine *fine, struct error *err)
{
	struct ring_config layout = fine->layout;
	struct ring *ring;

	if (fine->traffic)
		layout.interface_count = MIN(fine->traffic->slot_limit + 1, TRAFFIC_INTERFACES_MAX);
	ring = check_size(fine, &layout, err) < 0 ? NULL : ring_new(&layout, err);
	if (!ring)
		return -1;
	ring_free(fine->ring);
	fine->ring = ring;
	fine->layout = layout;
	return 0;
}

static void plan_ring(struct fine *fine)
{
	const struct source_config *cfg = fine->cfg;
	struct ring_config *layout = &fine->layout;
	struct cpuset possible;

	cpuset_read(CPUS_POSSIBLE_PATH, &possible);
	layout->cpu_limit = cpuset_limit(&possible);
	layout->step_ns = fine->steps.step_ns = cfg->fine_ns ?: cfg->peaks_ns;
	layout->capacity = (cfg->interval_ns / 4 * 5 + RING_SPARE_NS) / layout->step_ns + 2;
	if (fine->traffic) {
		layout->cpus = possible;
		layout->traffic_fd = fine->traffic->map_fd;
	}
	if (!fine->cpus)
		return;
	for_each_cpu (cpu, fine->cpus)
		cpuset_add(&layout->cpus, cpu->number);
	layout->tick = fine->cpus->tick;
	layout->event_count = fine->cpus->events->event_count;
	for (size_t i = 0; tick_reads_times(layout->tick) && i < layout->event_count; i++)
		layout->keeps_waits |= event_can_multiplex(event_set_event(fine->cpus->events, i));
}

static int fine_open(const struct source_config *cfg, struct run *run, void **state,
		     struct error *err)
{
	struct fine *fine;

	if (!cfg->fine_ns && !cfg->peaks_ns)
		return 0;
	if (!cfg->shared->cpus && !cfg->shared->traffic)
		return error_set(
			err, "run it as root, and leave one of them in",
			"--fine and --peaks need counters or traffic, and neither is measured");
	fine = *state = xcalloc(1, sizeof(*fine));
	*fine = (struct fine){
		.cfg = cfg, .run = run, .cpus = cfg->shared->cpus, .traffic = cfg->shared->traffic
	};
	plan_ring(fine);
	if (cfg->peaks_ns)
		peaks_init(&fine->peaks, run, cfg->peaks_ns);
	if (cfg->fine_ns)
		fine->lost_schema =
			run_add_schema(run, schema_new("sampler", "fine", &lost_field, 1));
	return make_ring(fine, err);
}

static void fine_announce(void *state)
{
	const struct fine *fine = state;

	for (size_t i = 0; i < fine->run->schema_count; i++) {
		if (strcmp(fine->run->schemas[i]->scope, "port") == 0) {
			notice("RDMA ports have no fine steps and no peaks: they are read once an interval");
			return;
		}
	}
}

/* `counted` is NULL for a CPU whose counters are not read. Gives the number of its lost ticks. */
static uint64_t divide_cpu(struct fine *fine, int cpu, const struct counted_cpu *counted,
			   size_t first_group, uint64_t now_ns)
{
	uint64_t keep_ns = counted && counted->has_latest ? MIN(counted->latest->time_ns, now_ns) :
							    now_ns;
	const struct cpu_words ticks = { &fine->layout, &fine->steps, cpu,
					 ring_read(fine->ring, cpu, keep_ns, &fine->steps) };

	for (size_t i = 0; counted && i < fine->cpus->events->group_count; i++)
		divide_counts(&ticks, counted, &fine->cpus->events->groups[i], first_group + i);
	for (size_t i = 0; fine->traffic && i < fine->traffic->count; i++)
		divide_traffic(&ticks, &fine->traffic->items[i]);
	return fine->steps.cpus[cpu].lost;
}

/* Gives the most ticks that a CPU has lost. */
static uint64_t divide_rows(struct fine *fine, const struct sampling *sample)
{
	const struct counted_cpus *cpus = fine->cpus;
	size_t first_group = 0, next = 0;
	uint64_t most_lost = 0;

	while (cpus && sample->record->blocks[first_group].schema != cpus->events->groups->schema)
		first_group++;
	cpuset_for_each (cpu, &fine->layout.cpus) {
		bool is_counted = cpus && next < cpus->count && cpus->items[next].number == cpu;
		uint64_t lost = divide_cpu(fine, cpu, is_counted ? &cpus->items[next++] : NULL,
					   first_group, sample->now_ns);

		most_lost = MAX(most_lost, lost);
	}
	return most_lost;
}

static void fine_sample(void *state, struct sampling *sample)
{
	struct fine *fine = state;
	struct record *rec = sample->record;
	uint64_t lost;

	rec->elapsed_ns = sample->now_ns - sample->previous_ns;
	steps_begin(&fine->steps, rec, sample->previous_ns);
	lost = divide_rows(fine, sample);
	if (fine->cfg->peaks_ns)
		peaks_add_blocks(&fine->peaks, &fine->steps, rec);
	if (fine->lost_schema) {
		*record_add_values(rec, fine->lost_schema, "fine", rec->elapsed_ns) =
			value_ok(lost);
		sample->steps = &fine->steps;
	}
	if (lost && !fine->is_losing)
		notice("the sampler was held up, and %llu fine steps were overwritten; their counts are in one long step, marked partial",
		       (unsigned long long)lost);
	fine->is_losing = lost;
}

static void fine_finish(void *state)
{
	struct fine *fine = state;
	size_t interfaces = fine->traffic ? fine->traffic->slot_limit : 0;
	struct error err;

	cpu_timers_revive(&fine->ring->timers, monotonic_ns(),
			  2 * fine->layout.step_ns + TICK_LATE_MAX_NS);
	if (interfaces <= MAX(fine->layout.interface_count, fine->refused_interfaces) ||
	    make_ring(fine, &err) == 0)
		return;
	fine->refused_interfaces = interfaces;
	error_prefix(&err, "new interfaces get no fine steps");
	error_print(&err);
}

static void fine_set_phase(void *state, uint64_t boundary_ns)
{
	struct fine *fine = state;

	fine->steps.due_ns = fine->steps.due_ns ?: monotonic_ns();
	cpu_timers_set_phase(&fine->ring->timers);
}

static struct phase fine_phase(void *state)
{
	return (struct phase){ .wanted = ((struct fine *)state)->ring->timers.wants_phase };
}

static void fine_close(void *state)
{
	struct fine *fine = state;

	ring_free(fine->ring);
	peaks_free(&fine->peaks);
	steps_free(&fine->steps);
	free(fine);
}

const struct source_ops fine_source = {
	.name = "fine",
	.open = fine_open,
	.announce = fine_announce,
	.sample = fine_sample,
	.finish = fine_finish,
	.set_phase = fine_set_phase,
	.phase = fine_phase,
	.close = fine_close,
};
