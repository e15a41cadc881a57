#include "sampler/sources/jobs/shares.h"

#include <sys/param.h>

/* What is still to be shared out of one field. */
struct remainder {
	uint64_t count; /* as in the record: scaled, and in the field's unit */
	uint64_t raw;
};

/* Older accumulators are from before a pause, or before the CPU's first reading. */
static bool is_in_interval(const struct cpu_interval *interval,
			   const struct accumulator_entry *entry)
{
	return has_both_readings(interval->cpu) &&
	       entry->key.since_ns >= interval->cpu->previous->time_ns;
}

static void start_remainders(const struct sharing *sharing, const struct cpu_interval *interval,
			     struct remainder *rest)
{
	for (size_t field = JOB_FIELD_FIRST_EVENT; field < sharing->field_count; field++)
		rest[field] = (struct remainder){ interval->counts[field].count, 0 };
	for (size_t i = 0; has_both_readings(interval->cpu) && i < sharing->event_count; i++)
		rest[sharing->events[i].field].raw += interval->cpu->latest->events[i].counter -
						      interval->cpu->previous->events[i].counter;
}

/* As a rule this is `raw` itself. A multiplexed count is split as its raw count is. */
static struct value take_share(struct remainder *rest, uint64_t raw, enum state state)
{
	uint64_t count;

	raw = MIN(raw, rest->raw);
	/* The event may have had no counter whenever the job ran. */
	if (!raw && state == STATE_SCALED)
		return value_none(STATE_MISSING);
	count = raw ? (uint64_t)((unsigned __int128)rest->count * raw / rest->raw) : 0;
	rest->count -= count;
	rest->raw -= raw;
	return (struct value){ count, state };
}

static void add_count(struct job_account *job, size_t field, struct value value, enum state doubt)
{
	value.state = state_worse(value.state, doubt);
	job->counts[field] = value_sum(job->counts[field], value);
}

static void add_cpu_time(struct job_account *job, int cpu, struct value busy_ns)
{
	struct block *times = &job->cpu_times;

	if (!times->row_count || times->rows[times->row_count - 1].cpu != cpu) {
		*block_add_row(times, cpu, 0) = busy_ns;
	} else {
		struct value *sum = block_values(times, times->row_count - 1);

		*sum = value_sum(*sum, busy_ns);
	}
	add_count(job, JOB_FIELD_CPU_TIME, busy_ns, STATE_OK);
}

/* A scheduler runs its own helpers as root inside the job. */
static void note_owner(struct job_account *job, const struct job_accumulator *accumulator)
{
	if (job->owner.state != STATE_OK)
		job->owner = value_ok(0);
	if (accumulator->uid && accumulator->busy_ns >= job->owner_busy_ns) {
		job->owner = value_ok(accumulator->uid);
		job->owner_busy_ns = accumulator->busy_ns;
	}
}

static void add_accumulator(const struct sharing *sharing, const struct cpu_interval *interval,
			    const struct job_accumulator *accumulator, struct job_account *job,
			    struct remainder *rest, enum state doubt)
{
	size_t field_count = sharing->field_count;
	uint64_t raw[SCHEMA_FIELDS_MAX];

	if (accumulator->is_in_doubt)
		doubt = state_worse(doubt, STATE_PARTIAL);
	memset(raw, 0, field_count * sizeof(*raw));
	for (size_t i = 0; i < sharing->event_count; i++)
		raw[sharing->events[i].field] +=
			sharing->events[i].is_clock ? accumulator->busy_ns : accumulator->counts[i];
	for (size_t field = JOB_FIELD_FIRST_EVENT; field < field_count; field++)
		add_count(job, field,
			  take_share(&rest[field], raw[field], interval->counts[field].state),
			  doubt);
	add_cpu_time(job, interval->cpu->number, (struct value){ accumulator->busy_ns, doubt });
	note_owner(job, accumulator);
}

/* The job had this CPU, or may have had, but has no accumulator there. */
static void add_nothing(const struct sharing *sharing, const struct cpu_interval *interval,
			struct job_account *job, enum state doubt)
{
	for (size_t field = JOB_FIELD_FIRST_EVENT; field < sharing->field_count; field++)
		add_count(job, field, value_ok(0), doubt);
	add_cpu_time(job, interval->cpu->number, (struct value){ 0, doubt });
}

static uint64_t unplaced_time(const struct cpu_interval *interval)
{
	uint64_t left_ns =
		has_both_readings(interval->cpu) ?
			interval->cpu->latest->time_ns - interval->cpu->previous->time_ns :
			0;

	for (size_t i = 0; i < interval->accumulator_count; i++)
		if (is_in_interval(interval, &interval->accumulators[i]))
			left_ns -= MIN(left_ns, interval->accumulators[i].accumulator->held_ns);
	return left_ns;
}

uint64_t share_out(const struct sharing *sharing, const struct cpu_interval *interval)
{
	uint64_t unplaced_ns = unplaced_time(interval), other_ns = 0;
	enum state doubt = interval->counts[JOB_FIELD_CPU_TIME].state;
	struct remainder rest[SCHEMA_FIELDS_MAX];

	if (unplaced_ns)
		doubt = state_worse(doubt, STATE_PARTIAL);
	rest[0] = (struct remainder){ 0 };
	start_remainders(sharing, interval, rest);
	for (size_t i = 0; i < interval->accumulator_count; i++) {
		const struct accumulator_entry *entry = &interval->accumulators[i];
		const struct job *listed = job_table_find(sharing->table, entry->key.job);
		struct job_account *job = listed ? listed->data : NULL;

		if (!is_in_interval(interval, entry)) {
			if (job)
				add_nothing(sharing, interval, job,
					    state_worse(doubt, STATE_PARTIAL));
		} else if (job) {
			add_accumulator(sharing, interval, entry->accumulator, job, rest, doubt);
		} else {
			other_ns += entry->accumulator->busy_ns;
		}
	}
	for (size_t field = JOB_FIELD_FIRST_EVENT; field < sharing->field_count; field++)
		add_count(sharing->other, field,
			  (struct value){ rest[field].count, interval->counts[field].state },
			  STATE_OK);
	add_cpu_time(sharing->other, interval->cpu->number, (struct value){ other_ns, doubt });
	return unplaced_ns;
}
