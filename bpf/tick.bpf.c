/* Reads a CPU's perf counters on that CPU, at its timer's tick or when the loader asks. */
#include "reading.h"
#include "table.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

SEC("perf_event")
int on_tick(void *ctx)
{
	read_counters(TICK_TIMER);
	return 0;
}

/* Attached to nothing: the loader runs it with BPF_F_TEST_RUN_ON_CPU. */
SEC("raw_tp")
int on_demand(void *ctx)
{
	read_counters(TICK_FORCED);
	return 0;
}

/* The loader sizes it. Indexed by CPU. */
TABLE(timers, BPF_MAP_TYPE_PERF_EVENT_ARRAY, __u32, __u32, 0);

/* Run as on_demand is. A pinned event that has been taken off its CPU cannot be read there. */
SEC("raw_tp")
int timer_is_alive(void *ctx)
{
	return (__s64)bpf_perf_event_read(&timers, BPF_F_CURRENT_CPU) >= 0;
}
