/* The checks of a job's memory. */
#include <math.h>

#include "report/diagnosis/check_functions.h"
#include "report/diagnosis/thresholds.h"
#include "report/diagnosis/words.h"

static void add_limit(struct verdict *verdict, const struct evidence *host)
{
	if (host->job[Q_MEMORY_LIMIT] > 0)
		say(verdict, " Its limit was %s.", bytes_words(host->job[Q_MEMORY_LIMIT]).text);
}

const char *check_oom_kill(struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;
	double kills = fmax(host->job[Q_OOM_KILLS], (double)host->victim_count);
	struct verdict *verdict = inquiry->verdict;

	if (!is_known(host->job[Q_OOM_KILLS]) && !host->victim_count)
		return LACKS_TASK_FIELDS;
	if (!finds(inquiry, kills))
		return NULL;
	say(verdict, "For lack of memory%s, the kernel killed ", inquiry->on_host);
	if (host->victim_count) {
		verdict->from_ms = verdict->to_ms = host->victim.time_ms;
		buffer_add(&verdict->culprit, host->victim.label);
		say(verdict, "%s at %s UTC", host->victim.label,
		    clock_words(verdict->from_ms, inquiry->job->from_ms).text);
		if (kills > 1)
			say(verdict, ", and %.0f more of its processes", kills - 1);
	} else {
		say(verdict, "%.0f of its processes", kills);
	}
	say(verdict, ".");
	add_limit(verdict, host);
	if (host->job[Q_MEMORY_PEAK] < 0.9 * host->job[Q_MEMORY_LIMIT])
		verdict->advice =
			"it stayed below its own limit, so see what else filled the host or the cgroup above it";
	return NULL;
}

const char *check_memory_growth(struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;
	const struct growth *growth = &host->growth;
	double rise = growth->to_bytes - growth->from_bytes, rate = share_of(rise, growth->seconds);
	double room = host->job[Q_MEMORY_LIMIT] - host->job[Q_RSS];
	struct verdict *verdict = inquiry->verdict;
	bool is_brief = growth->seconds < 600;

	if (!is_known(host->job[Q_RSS]))
		return LACKS_TASK_FIELDS;
	if (!(growth->seconds > 0))
		return "a trend needs 7 records of it: sample with a shorter -i";
	if (!growth->is_steady || rise < fmax(GROWTH_BYTES, GROWTH_SHARE * growth->from_bytes) ||
	    !finds(inquiry, 3600 * rate / growth->to_bytes))
		return NULL;
	buffer_add(&verdict->culprit, host->largest);
	say(verdict, "Its memory%s kept growing, by %s %s: from %s to %s in %s%s%s.",
	    inquiry->on_host, bytes_words(rate * (is_brief ? 1 : 3600)).text,
	    is_brief ? "a second" : "an hour", bytes_words(growth->from_bytes).text,
	    bytes_words(growth->to_bytes).text, duration_words(growth->seconds).text,
	    host->largest[0] ? "; its largest process was " : "", host->largest);
	if (room > 0 && !(host->job[Q_OOM_KILLS] > 0))
		say(verdict, " At that rate its limit of %s was %s away.",
		    bytes_words(host->job[Q_MEMORY_LIMIT]).text, duration_words(room / rate).text);
	return NULL;
}

const char *check_memory_limit(struct inquiry *inquiry)
{
	const double *job = inquiry->host->job;
	double limit = job[Q_MEMORY_LIMIT], rss = job[Q_RSS], peak = job[Q_MEMORY_PEAK];
	/* Without a memory cgroup of its own it has no peak, but may have a limit around it. */
	bool has_peak = is_known(peak);
	/* The file cache grows up to any limit, and is given back at no harm. */
	bool is_cache = rss < OWN_MEMORY * limit &&
			job[Q_FILE_READ] + job[Q_FILE_WRITTEN] >= peak - rss;
	double used = share_of(has_peak && !is_cache ? peak : rss, limit);

	if (!has_peak && !is_known(rss))
		return LACKS_TASK_FIELDS;
	if (!has_peak && rss > limit)
		return "its processes share memory, so their sizes do not add up to what it used";
	if (!finds(inquiry, used))
		return NULL;
	say(inquiry->verdict, "Its memory%s, %s, reached %s of the limit of %s.", inquiry->on_host,
	    has_peak ? "with its file cache" : "summed over its processes",
	    percent_words(used).text, bytes_words(limit).text);
	buffer_add(&inquiry->verdict->culprit, inquiry->host->largest);
	return NULL;
}

const char *check_swapping(struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;
	double blocked_s = or_zero(host->job[Q_IO_WAIT]),
	       rate = host->swapped_bytes / host->elapsed_s;
	struct verdict *verdict = inquiry->verdict;

	if (!is_known(host->swapped_bytes))
		return LACKS_TASK_FIELDS;
	if (!finds(inquiry, rate / PAGE_BYTES))
		return NULL;
	/* If it moved more in files than in swap, it may have been waiting for the files. */
	if (host->swapped_bytes > or_zero(host->job[Q_FILE_READ] + host->job[Q_FILE_WRITTEN]))
		verdict->weight = 0.3 + share_of(blocked_s, evidence_wanted_s(host) + blocked_s);
	else
		verdict->weight = 0.05;
	buffer_add(&verdict->culprit, host->largest);
	say(verdict, "It swapped about %s a second%s, and had up to %s in swap space.",
	    bytes_words(rate).text, inquiry->on_host, bytes_words(or_zero(host->job[Q_SWAP])).text);
	add_limit(verdict, host);
	return NULL;
}
