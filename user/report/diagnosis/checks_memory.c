/* The checks of a job's memory. */
#include <math.h>

#include "report/diagnosis/check_functions.h"
#include "report/diagnosis/thresholds.h"
#include "report/diagnosis/words.h"

#define PAGE_BYTES 4096
#define MORE_MEMORY "ask for more memory, or spread the work over more hosts"

static void add_limit(struct buffer *out, const struct evidence *host)
{
	if (host->job[Q_MEMORY_LIMIT] > 0)
		buffer_printf(out, " Its limit was %s.",
			      bytes_words(host->job[Q_MEMORY_LIMIT]).text);
}

double measure_oom_kill(struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;

	if (!is_known(host->job[Q_OOM_KILLS]) && !host->victim_count)
		return lacking(inquiry, LACKS_TASK_FIELDS);
	return fmax(host->job[Q_OOM_KILLS], (double)host->victim_count);
}

void describe_oom_kill(const struct inquiry *inquiry, struct verdict *verdict)
{
	const struct evidence *host = inquiry->host;
	double kills = fmax(host->job[Q_OOM_KILLS], (double)host->victim_count);

	buffer_add(&verdict->text, "For lack of memory");
	add_host(&verdict->text, inquiry, "on");
	if (host->victim_count) {
		verdict->from_ms = verdict->to_ms = host->victim.time_ms;
		buffer_add(&verdict->culprit, host->victim.label);
		buffer_printf(&verdict->text, ", the kernel killed %s at %s UTC",
			      host->victim.label,
			      clock_words(verdict->from_ms, inquiry->job->from_ms).text);
		if (kills > 1)
			buffer_printf(&verdict->text, ", and %.0f more of its processes",
				      kills - 1);
	} else {
		buffer_printf(&verdict->text, ", the kernel killed %.0f of its processes", kills);
	}
	buffer_add_char(&verdict->text, '.');
	add_limit(&verdict->text, host);
	buffer_add(
		&verdict->advice,
		host->job[Q_MEMORY_PEAK] < 0.9 * host->job[Q_MEMORY_LIMIT] ?
			"it stayed below its own limit, so see what else filled the host or the cgroup above it" :
			MORE_MEMORY);
}

static double growth_bytes_per_s(const struct growth *growth)
{
	return (growth->to_bytes - growth->from_bytes) / growth->seconds;
}

double measure_memory_growth(struct inquiry *inquiry)
{
	const struct growth *growth = &inquiry->host->growth;
	double rise = growth->to_bytes - growth->from_bytes;

	if (!is_known(inquiry->host->job[Q_RSS]))
		return lacking(inquiry, LACKS_TASK_FIELDS);
	if (!(growth->seconds > 0))
		return lacking(inquiry, "a trend needs 7 records of it: sample with a shorter -i");
	if (!growth->is_steady ||
	    rise < fmax(thresholds.growth_bytes, thresholds.growth * growth->from_bytes))
		return 0;
	return 3600 * growth_bytes_per_s(growth) / growth->to_bytes;
}

void describe_memory_growth(const struct inquiry *inquiry, struct verdict *verdict)
{
	const struct evidence *host = inquiry->host;
	const struct growth *growth = &host->growth;
	double rate = growth_bytes_per_s(growth),
	       room = host->job[Q_MEMORY_LIMIT] - host->job[Q_RSS];
	bool is_brief = growth->seconds < 600;

	buffer_add(&verdict->culprit, host->largest);
	buffer_add(&verdict->text, "Its memory");
	add_host(&verdict->text, inquiry, "on");
	buffer_printf(&verdict->text, " kept growing, by %s %s: from %s to %s in %s",
		      bytes_words(rate * (is_brief ? 1 : 3600)).text,
		      is_brief ? "a second" : "an hour", bytes_words(growth->from_bytes).text,
		      bytes_words(growth->to_bytes).text, duration_words(growth->seconds).text);
	if (host->largest[0])
		buffer_printf(&verdict->text, "; its largest process was %s", host->largest);
	buffer_add_char(&verdict->text, '.');
	if (room > 0 && !(host->job[Q_OOM_KILLS] > 0))
		buffer_printf(&verdict->text, " At that rate its limit of %s was %s away.",
			      bytes_words(host->job[Q_MEMORY_LIMIT]).text,
			      duration_words(room / rate).text);
	buffer_add(
		&verdict->advice,
		"if it is not meant to gather data as it goes, look for a leak (heaptrack, valgrind)");
}

/* The file cache grows up to any limit, and is given back at no harm. */
double measure_memory_limit(struct inquiry *inquiry)
{
	const double *job = inquiry->host->job;
	double file_bytes = job[Q_FILE_READ] + job[Q_FILE_WRITTEN];

	/* Without a memory cgroup of its own it has no peak, but may have a limit around it. */
	if (!is_known(job[Q_MEMORY_PEAK])) {
		if (!is_known(job[Q_RSS]))
			return lacking(inquiry, LACKS_TASK_FIELDS);
		if (job[Q_RSS] > job[Q_MEMORY_LIMIT])
			return lacking(
				inquiry,
				"its processes share memory, so their sizes do not add up to what it used");
		return share_of(job[Q_RSS], job[Q_MEMORY_LIMIT]);
	}
	if (job[Q_RSS] < thresholds.own_memory * job[Q_MEMORY_LIMIT] &&
	    file_bytes >= job[Q_MEMORY_PEAK] - job[Q_RSS])
		return share_of(job[Q_RSS], job[Q_MEMORY_LIMIT]);
	return share_of(job[Q_MEMORY_PEAK], job[Q_MEMORY_LIMIT]);
}

void describe_memory_limit(const struct inquiry *inquiry, struct verdict *verdict)
{
	const double *job = inquiry->host->job;
	bool has_peak = is_known(job[Q_MEMORY_PEAK]);

	buffer_add(&verdict->text, "Its memory");
	add_host(&verdict->text, inquiry, "on");
	buffer_printf(
		&verdict->text, ", %s, reached %s of the limit of %s.",
		has_peak ? "with its file cache" : "summed over its processes",
		percent_words(job[has_peak ? Q_MEMORY_PEAK : Q_RSS] / job[Q_MEMORY_LIMIT]).text,
		bytes_words(job[Q_MEMORY_LIMIT]).text);
	buffer_add(&verdict->culprit, inquiry->host->largest);
	buffer_add(&verdict->advice, MORE_MEMORY);
}

double measure_swapping(struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;

	if (!is_known(host->swapped_bytes))
		return lacking(inquiry, LACKS_TASK_FIELDS);
	return host->swapped_bytes / PAGE_BYTES / host->elapsed_s;
}

void describe_swapping(const struct inquiry *inquiry, struct verdict *verdict)
{
	const struct evidence *host = inquiry->host;
	double blocked_s = or_zero(host->job[Q_IO_WAIT]),
	       rate = host->swapped_bytes / host->elapsed_s;
	/* With files in play, the wait may be for them. */
	bool waits_for_swap = host->swapped_bytes >
			      or_zero(host->job[Q_FILE_READ] + host->job[Q_FILE_WRITTEN]);

	verdict->weight = waits_for_swap ?
				  0.3 + share_of(blocked_s, evidence_wanted_s(host) + blocked_s) :
				  0.05;
	buffer_add(&verdict->culprit, host->largest);
	buffer_printf(&verdict->text, "It swapped about %s a second", bytes_words(rate).text);
	add_host(&verdict->text, inquiry, "on");
	buffer_printf(&verdict->text, ", and had up to %s in swap space.",
		      bytes_words(or_zero(host->job[Q_SWAP])).text);
	add_limit(&verdict->text, host);
	buffer_add(&verdict->advice, MORE_MEMORY);
}
