/* When records are due, and what the wall clock then says. Times are monotonic unless named. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct schedule {
	uint64_t interval_ns;
	uint64_t boundary_ns; /* the next */
	int64_t wall_offset_ns; /* the wall clock less the monotonic one; only a step changes it */
	bool on_wall_clock; /* boundaries are multiples of the interval there */
};

int64_t wall_offset_ns(void);

struct schedule schedule_start(uint64_t interval_ns, bool on_wall_clock, uint64_t now_ns,
			       int64_t offset_ns);

/* Skips the boundaries that we slept through by waking so late, and gives their number. */
uint64_t schedule_catch_up(struct schedule *schedule, uint64_t late_ns);

/* Moves on after a record at `now_ns`. True if the wall clock has stepped since the last. */
bool schedule_advance(struct schedule *schedule, uint64_t now_ns, int64_t offset_ns);

uint64_t schedule_wall_ms(const struct schedule *schedule, uint64_t time_ns);
