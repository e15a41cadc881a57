/* The checks of a job's files, GPUs and ports. */
#include <math.h>

#include "lib/base/alloc.h"
#include "report/diagnosis/check_functions.h"
#include "report/diagnosis/thresholds.h"
#include "report/diagnosis/words.h"

#define PAGE_BYTES 4096
#define PORT_WORD_BYTES 4

double measure_io_wait(struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;
	double blocked_s = host->losses[TIME_BLOCKED].seconds;

	if (!is_known(blocked_s))
		return lacking(inquiry, LACKS_TASK_FIELDS);
	if (blocked_s < inquiry->check->threshold * host->elapsed_s)
		return 0;
	return share_of(blocked_s, evidence_wanted_s(host) + blocked_s);
}

void describe_io_wait(const struct inquiry *inquiry, struct verdict *verdict)
{
	const struct evidence *host = inquiry->host;
	double blocked_s = inquiry->job->lost_s[TIME_BLOCKED];

	verdict->share = share_of(blocked_s, inquiry->job->wanted_s + blocked_s);
	buffer_printf(&verdict->text, "It was blocked on I/O for %s of its time",
		      percent_words(verdict->share).text);
	end_with_episode(inquiry, verdict);
	buffer_add(&verdict->text, " It");
	if (is_known(host->job[Q_FILE_READ] + host->job[Q_FILE_WRITTEN]))
		buffer_printf(&verdict->text, " read %s and wrote %s",
			      bytes_words(host->job[Q_FILE_READ]).text,
			      bytes_words(host->job[Q_FILE_WRITTEN]).text);
	else
		buffer_add(&verdict->text, " waited most");
	add_host(&verdict->text, inquiry, "on");
	if (host->storage.name) {
		buffer_add(&verdict->culprit, host->storage.name);
		buffer_printf(&verdict->text, ", and meanwhile the busiest disk or mount was %s",
			      host->storage.name);
	}
	buffer_add_char(&verdict->text, '.');
	buffer_add(
		&verdict->advice,
		"read and write less or in larger pieces, overlap it with computing, or use faster storage");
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
	double fewest =
		fmax(thresholds.small_io_calls, thresholds.small_io_calls_per_cpu_s * host->run_s);
	struct calls smallest = { "", 0, 1 };

	for (size_t i = 0; i < ARRAY_SIZE(both); i++)
		if (both[i].count > fewest &&
		    both[i].bytes / both[i].count <= smallest.bytes / smallest.count)
			smallest = both[i];
	return smallest;
}

/* The most that its calls can have cost. */
static double kernel_s(const struct evidence *host)
{
	return host->job[Q_SYSTEM] + or_zero(host->job[Q_IO_WAIT]);
}

double measure_small_io(struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;
	struct calls calls = small_calls(host);

	if (!is_known(host->job[Q_READS] + host->job[Q_WRITES]))
		return lacking(inquiry, LACKS_TASK_FIELDS);
	if (kernel_s(host) < thresholds.least_loss * fmax(host->elapsed_s, host->run_s))
		return 0;
	return calls.count / fmax(1, calls.bytes) * PAGE_BYTES;
}

void describe_small_io(const struct inquiry *inquiry, struct verdict *verdict)
{
	const struct evidence *host = inquiry->host;
	struct calls calls = small_calls(host);

	buffer_add(&verdict->culprit, host->caller);
	buffer_printf(&verdict->text, "It made %.0f %s of %s on average", calls.count, calls.noun,
		      bytes_words(calls.bytes / calls.count).text);
	add_host(&verdict->text, inquiry, "on");
	if (host->caller[0])
		buffer_printf(&verdict->text, ", most in %s", host->caller);
	buffer_add_char(&verdict->text, '.');
	if (is_known(host->job[Q_SYSTEM]))
		buffer_printf(
			&verdict->text, " The kernel had %s of its CPU time.",
			percent_words(fmin(1, share_of(host->job[Q_SYSTEM], host->run_s))).text);
	buffer_add(
		&verdict->advice,
		"buffer them into pieces of a megabyte or so; pipes, sockets and terminals count too");
}

static double idle_share(const struct gpu_sums *gpu)
{
	return gpu->elapsed_s < thresholds.shortest_job_s ? 0 : 1 - gpu->busy_s / gpu->elapsed_s;
}

static const struct index_entry *idlest_gpu(const struct evidence *host)
{
	const struct index_entry *idlest = NULL;

	for (size_t i = 0; i < host->gpus.count; i++)
		if (!idlest || idle_share(host->gpus.entries[i]->item) > idle_share(idlest->item))
			idlest = host->gpus.entries[i];
	return idlest;
}

double measure_idle_gpu(struct inquiry *inquiry)
{
	const struct index_entry *gpu = idlest_gpu(inquiry->host);

	if (!gpu && !inquiry->host->has_gpus)
		return lacking(
			inquiry,
			inquiry->host->is_command ?
				"the log has no GPU: if the host has one, see `bpfsample check`" :
				"the log has no GPU: if the host has one, sample with --with gpu");
	return gpu ? idle_share(gpu->item) : 0;
}

void describe_idle_gpu(const struct inquiry *inquiry, struct verdict *verdict)
{
	const struct evidence *host = inquiry->host;
	const struct index_entry *gpu = idlest_gpu(host);
	size_t idle_count = 0;

	for (size_t i = 0; i < host->gpus.count; i++)
		idle_count += idle_share(host->gpus.entries[i]->item) >= inquiry->check->threshold;
	buffer_add(&verdict->culprit, gpu->key.data);
	buffer_printf(&verdict->text, "Its GPU %s", gpu->key.data);
	add_host(&verdict->text, inquiry, "on");
	buffer_printf(&verdict->text, " was busy for %s of the time.",
		      percent_words(1 - idle_share(gpu->item)).text);
	if (host->gpus.count > 1)
		buffer_printf(&verdict->text, " Of its %zu GPUs there, %zu %s mostly idle.",
			      host->gpus.count, idle_count, idle_count > 1 ? "were" : "was");
	buffer_add(&verdict->advice,
		   idle_count < host->gpus.count ?
			   "check that each rank picks its own GPU, or ask for fewer" :
			   "check that it uses the GPU, and that input and CPU work keep it fed");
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

/* These two are 1 at the threshold. Errors are allowed for each hour. */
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
			    thresholds.xmit_wait_per_s * fmax(1, elapsed_s));

	return port_count(port, Q_XMIT_WAIT) / words / thresholds.xmit_wait;
}

static double port_trouble(const struct index_entry *port, const struct evidence *host)
{
	return fmax(port_errors(port->item, host->elapsed_s),
		    fmin(1, port_waiting(port->item, host->elapsed_s)));
}

static const struct index_entry *worst_port(const struct evidence *host)
{
	const struct index_entry *worst = host->ports.entries[0];

	for (size_t i = 1; i < host->ports.count; i++)
		if (port_trouble(host->ports.entries[i], host) > port_trouble(worst, host))
			worst = host->ports.entries[i];
	return worst;
}

double measure_link_errors(struct inquiry *inquiry)
{
	if (!inquiry->host->has_ports)
		return lacking(
			inquiry,
			"the log has no RDMA port with error counters: if the host has one, see `bpfsample check`");
	return port_trouble(worst_port(inquiry->host), inquiry->host);
}

void describe_link_errors(const struct inquiry *inquiry, struct verdict *verdict)
{
	const struct evidence *host = inquiry->host;
	const struct index_entry *port = worst_port(host);
	bool has_errors = port_errors(port->item, host->elapsed_s) >= 1;
	const char *comma = "";

	buffer_add(&verdict->culprit, port->key.data);
	buffer_printf(&verdict->text, "While it ran, the port %s", port->key.data);
	add_host(&verdict->text, inquiry, "of");
	if (!has_errors) {
		buffer_printf(&verdict->text,
			      " was congested: it waited %.3g ticks (xmit_wait) to send %s.",
			      port_count(port->item, Q_XMIT_WAIT),
			      bytes_words(port_count(port->item, Q_XMIT_BYTES)).text);
		buffer_add(&verdict->advice,
			   "look for a slow receiver, or for other jobs on the same switch links");
		return;
	}
	buffer_add(&verdict->text, " counted");
	for (size_t i = 0; i < ARRAY_SIZE(link_counters); i++) {
		enum quantity quantity = link_counters[i].quantity;

		if (!(port_count(port->item, quantity) > 0))
			continue;
		buffer_printf(&verdict->text, "%s %.0f %s", comma, port_count(port->item, quantity),
			      quantity_names[quantity]);
		comma = ",";
	}
	buffer_add_char(&verdict->text, '.');
	buffer_add(
		&verdict->advice,
		"have that port's cable and its switch port checked (ibqueryerrors, iblinkinfo)");
}
