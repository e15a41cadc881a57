/* Reads a CPU's perf counters on that CPU, at its timer's tick or when the loader asks. */
#include "reading.h"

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
