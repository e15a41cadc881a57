#include "sampler/schedule.h"

#include <stdlib.h>

#include "lib/base/clock.h"

/* NTP slews both clocks alike, so any real change of the offset is a step. */
#define STEP_MIN_NS ((int64_t)(2 * NS_PER_MS))

int64_t wall_offset_ns(void)
{
	for (;;) {
		uint64_t before_ns = monotonic_ns(), wall_ns = clock_ns(CLOCK_REALTIME);

		/* Otherwise we were interrupted between the two, which would pass for a step. */
		if (monotonic_ns() - before_ns < STEP_MIN_NS / 4)
			return (int64_t)(wall_ns - before_ns);
	}
}

static void align(struct schedule *schedule, uint64_t now_ns)
{
	uint64_t wall_ns = now_ns + (uint64_t)schedule->wall_offset_ns;

	schedule->boundary_ns = now_ns + schedule->interval_ns - wall_ns % schedule->interval_ns;
}

struct schedule schedule_start(uint64_t interval_ns, bool on_wall_clock, uint64_t now_ns,
			       int64_t offset_ns)
{
	struct schedule schedule = { interval_ns, now_ns + interval_ns, offset_ns, on_wall_clock };

	if (on_wall_clock)
		align(&schedule, now_ns);
	return schedule;
}

uint64_t schedule_catch_up(struct schedule *schedule, uint64_t late_ns)
{
	uint64_t missed = late_ns / schedule->interval_ns;

	schedule->boundary_ns += missed * schedule->interval_ns;
	return missed;
}

bool schedule_advance(struct schedule *schedule, uint64_t now_ns, int64_t offset_ns)
{
	bool stepped = llabs(offset_ns - schedule->wall_offset_ns) >= STEP_MIN_NS;

	schedule->boundary_ns += schedule->interval_ns;
	if (stepped)
		schedule->wall_offset_ns = offset_ns;
	if (stepped && schedule->on_wall_clock)
		align(schedule, now_ns);
	return stepped;
}

uint64_t schedule_wall_ms(const struct schedule *schedule, uint64_t time_ns)
{
	return (time_ns + (uint64_t)schedule->wall_offset_ns) / NS_PER_MS;
}
