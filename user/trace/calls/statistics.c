#include "trace/calls/statistics.h"

#include <sys/param.h>

/* The middle of the bucket that holds the call of that rank. */
static uint64_t percentile_ns(const struct call_histogram *histogram,
			      const struct statistics *statistics, uint64_t percent)
{
	uint64_t rank = (statistics->timed * percent + 99) / 100, bucket = 0, middle_ns;

	if (rank == statistics->timed)
		return statistics->max_ns;
	for (; histogram->counts[bucket] < rank; bucket++)
		rank -= histogram->counts[bucket];
	middle_ns = (histogram_floor_ns(bucket) + histogram_floor_ns(bucket + 1)) / 2;
	return MIN(MAX(middle_ns, statistics->min_ns), statistics->max_ns);
}

struct statistics statistics_of(const struct call_totals *totals,
				const struct call_histogram *histogram, bool is_end)
{
	struct statistics statistics = { .min_ns = ~totals->inverted_min_ns,
					 .max_ns = totals->max_ns };

	for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
		statistics.timed += histogram->counts[i];
	statistics.lost = is_end ? totals->entered - statistics.timed : totals->lost;
	statistics.failed = MIN(totals->failed, statistics.timed);
	if (statistics.timed) {
		statistics.mean_ns = (totals->sum_ns + statistics.timed / 2) / statistics.timed;
		statistics.p50_ns = percentile_ns(histogram, &statistics, 50);
		statistics.p99_ns = percentile_ns(histogram, &statistics, 99);
	}
	return statistics;
}
