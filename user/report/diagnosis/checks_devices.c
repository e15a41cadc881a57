/* The checks of a job's files, GPUs and ports. */
#include <math.h>

#include "lib/base/alloc.h"
#include "report/diagnosis/check_functions.h"
#include "report/diagnosis/thresholds.h"
#include "report/diagnosis/words.h"

#define PORT_WORD_BYTES 4

const char *check_io_wait(struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;
	double blocked_s = host->losses[TIME_BLOCKED].seconds,
	       all_s = inquiry->job->lost_s[TIME_BLOCKED];
	struct verdict *verdict = inquiry->verdict;

	if (!is_known(blocked_s))
		return LACKS_TASK_FIELDS;
	if (blocked_s < inquiry->check->threshold * host->elapsed_s ||
	    !finds(inquiry, share_of(blocked_s, evidence_wanted_s(host) + blocked_s)))
		return NULL;
	verdict->share = share_of(all_s, inquiry->job->wanted_s + all_s);
	say(verdict, "It was blocked on I/O for %s of its time",
	    percent_words(verdict->share).text);
	end_with_episode(inquiry);
	if (is_known(host->job[Q_FILE_READ] + host->job[Q_FILE_WRITTEN]))
		say(verdict, " It read %s and wrote %s%s.",
		    bytes_words(host->job[Q_FILE_READ]).text,
		    bytes_words(host->job[Q_FILE_WRITTEN]).text, inquiry->on_host);
	else if (inquiry->on_host[0])
		say(verdict, " It waited most%s.", inquiry->on_host);
	if (host->storage.name) {
		buffer_add(&verdict->culprit, host->storage.name);
		say(verdict, " Meanwhile the busiest disk or mount was %s.", host->storage.name);
	}
	return NULL;
}

struct calls {
	const char *noun;
	double count, bytes;
};

/* Of reads and writes, those that are smaller, if they are many enough to cost something. */
static struct calls small_calls(const struct evidence *host)
{
	const struct calls both[] = { { "reads", host->job[Q_READS], host->job[Q_FILE_READ] },
				      { "writes", host->job[Q_WRITES],
					host->job[Q_FILE_WRITTEN] } };
	double fewest = fmax(SMALL_IO_CALLS, SMALL_IO_CALLS_PER_CPU_S * host->run_s);
	struct calls smallest = { "", 0, 1 };

	for (size_t i = 0; i < ARRAY_SIZE(both); i++)
		if (both[i].count > fewest &&
		    both[i].bytes / both[i].count <= smallest.bytes / smallest.count)
			smallest = both[i];
	return smallest;
}

const char *check_small_io(struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;
	double most_cost_s = host->job[Q_SYSTEM] + or_zero(host->job[Q_IO_WAIT]);
	struct verdict *verdict = inquiry->verdict;
	struct calls calls = small_calls(host);

	if (!is_known(host->job[Q_READS] + host->job[Q_WRITES]))
		return LACKS_TASK_FIELDS;
	if (most_cost_s < LEAST_LOSS * fmax(host->elapsed_s, host->run_s) ||
	    !finds(inquiry, calls.count / fmax(1, calls.bytes) * PAGE_BYTES))
		return NULL;
	buffer_add(&verdict->culprit, host->caller);
	say(verdict, "It made %.0f %s of %s on average%s%s%s.", calls.count, calls.noun,
	    bytes_words(calls.bytes / calls.count).text, inquiry->on_host,
	    host->caller[0] ? ", most in " : "", host->caller);
	if (is_known(host->job[Q_SYSTEM]))
		say(verdict, " The kernel had %s of its CPU time.",
		    percent_words(fmin(1, share_of(host->job[Q_SYSTEM], host->run_s))).text);
	return NULL;
}

static double idle_share(const struct gpu_sums *gpu)
{
	return gpu->elapsed_s < SHORTEST_JOB_S ? 0 : 1 - gpu->busy_s / gpu->elapsed_s;
}

const char *check_idle_gpu(struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;
	struct verdict *verdict = inquiry->verdict;
	const struct index_entry *idlest = NULL;
	size_t idle_count = 0;

	for (size_t i = 0; i < host->gpus.count; i++) {
		const struct index_entry *gpu = host->gpus.entries[i];

		idle_count += idle_share(gpu->item) >= inquiry->check->threshold;
		if (!idlest || idle_share(gpu->item) > idle_share(idlest->item))
			idlest = gpu;
	}
	if (!idlest && !host->has_gpus)
		return host->is_command ?
			       "the log has no GPU: if the host has one, see `bpfsample check`" :
			       "the log has no GPU: if the host has one, sample with --with gpu";
	if (!idlest || !finds(inquiry, idle_share(idlest->item)))
		return NULL;
	buffer_add(&verdict->culprit, idlest->key.data);
	say(verdict, "Its GPU %s%s was busy for %s of the time.", idlest->key.data,
	    inquiry->on_host, percent_words(1 - idle_share(idlest->item)).text);
	if (host->gpus.count > 1)
		say(verdict, " Of its %zu GPUs there, %zu %s mostly idle.", host->gpus.count,
		    idle_count, idle_count > 1 ? "were" : "was");
	if (idle_count < host->gpus.count)
		verdict->advice = "check that each rank picks its own GPU, or ask for fewer";
	return NULL;
}

/* A good link has a stray bad symbol now and then, but never has to recover. */
static const struct link_counter {
	enum quantity quantity;
	double threshold;
} link_counters[] = {
	{ Q_LINK_DOWNED, 1 },	  { Q_LINK_RECOVERIES, 1 }, { Q_INTEGRITY_ERRORS, 1 },
	{ Q_BUFFER_OVERRUNS, 1 }, { Q_SYMBOL_ERRORS, 10 },  { Q_RCV_ERRORS, 10 },
	{ Q_XMIT_DISCARDS, 10 },
};

static double port_count(const struct port_sums *port, enum quantity quantity)
{
	return port->counts[quantity - Q_XMIT_BYTES];
}

/* As a multiple of the threshold. One above 1 is an allowance for each hour. */
static double port_errors(const struct port_sums *port, double elapsed_s)
{
	double worst = 0;

	for (const struct link_counter *counter = link_counters;
	     counter < link_counters + ARRAY_SIZE(link_counters); counter++)
		worst = fmax(worst,
			     port_count(port, counter->quantity) / counter->threshold /
				     (counter->threshold > 1 ? fmax(1, elapsed_s / 3600) : 1));
	return worst;
}

static double port_waiting(const struct port_sums *port, double elapsed_s)
{
	double words = fmax(port_count(port, Q_XMIT_BYTES) / PORT_WORD_BYTES,
			    XMIT_WAIT_PER_S * fmax(1, elapsed_s));

	return port_count(port, Q_XMIT_WAIT) / words;
}

static double port_trouble(const struct port_sums *port, double elapsed_s)
{
	return fmax(port_errors(port, elapsed_s), fmin(1, port_waiting(port, elapsed_s)));
}

const char *check_link_errors(struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;
	struct verdict *verdict = inquiry->verdict;
	const char *joint = " counted";
	const struct index_entry *port;

	if (!host->has_ports)
		return "the log has no RDMA port with error counters: if the host has one, see `bpfsample check`";
	port = host->ports.entries[0];
	for (size_t i = 1; i < host->ports.count; i++)
		if (port_trouble(host->ports.entries[i]->item, host->elapsed_s) >
		    port_trouble(port->item, host->elapsed_s))
			port = host->ports.entries[i];
	if (!finds(inquiry, port_trouble(port->item, host->elapsed_s)))
		return NULL;
	buffer_add(&verdict->culprit, port->key.data);
	say(verdict, "While it ran, the port %s%s", port->key.data, inquiry->of_host);
	if (port_errors(port->item, host->elapsed_s) < 1) {
		say(verdict, " was congested: it waited %.3g ticks (xmit_wait) to send %s.",
		    port_count(port->item, Q_XMIT_WAIT),
		    bytes_words(port_count(port->item, Q_XMIT_BYTES)).text);
		verdict->advice =
			"look for a slow receiver, or for other jobs on the same switch links";
		return NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(link_counters); i++) {
		enum quantity quantity = link_counters[i].quantity;

		if (!(port_count(port->item, quantity) > 0))
			continue;
		say(verdict, "%s %.0f %s", joint, port_count(port->item, quantity),
		    quantity_names[quantity]);
		joint = ",";
	}
	say(verdict, ".");
	return NULL;
}
