/* The checks of who kept a job from its cores, and whether it left them idle. */
#include <math.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "report/diagnosis/check_functions.h"
#include "report/diagnosis/thresholds.h"
#include "report/diagnosis/words.h"

#define LACKS_CPU_CONTROLLER \
	"the log has no throttled time: give its cgroup the cpu controller (cgroup.subtree_control)"
#define LACKS_IDLE_TIMES "the log lacks the CPUs' idle times: sample with --with snapshot"
#define OWN_CORES "give each job cores of its own (in Slurm: ConstrainCores=yes, or --exclusive)"
#define MOVE_IT "stop or move that work, or keep it off the jobs' cores (in Slurm: CoreSpecCount)"
#define NAME_IT "; to have the process named, sample with --with processes"

static const struct loss *loss_of(const struct inquiry *inquiry)
{
	return &inquiry->host->losses[inquiry->check->loss];
}

static const char *cores_of(const struct inquiry *inquiry)
{
	return loss_of(inquiry)->cores ?: "cores ?";
}

static double worst_core_share(const struct inquiry *inquiry)
{
	return share_of(loss_of(inquiry)->worst_core_s, inquiry->host->elapsed_s);
}

/* A job that mostly sleeps may lose much of its little CPU time, and be no slower for it. */
static double loss_share(const struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;
	double lost_s = loss_of(inquiry)->seconds;

	return lost_s < LEAST_LOSS * host->elapsed_s ? 0 :
						       share_of(lost_s, evidence_wanted_s(host));
}

static double loss_share_or_core(const struct inquiry *inquiry)
{
	return fmax(loss_share(inquiry),
		    worst_core_share(inquiry) / WHOLE_CORE * inquiry->check->threshold);
}

/* As finds(), and starts the sentence. */
static bool finds_loss(struct inquiry *inquiry, double measured)
{
	const struct job_case *job = inquiry->job;
	struct verdict *verdict = inquiry->verdict;

	if (!finds(inquiry, measured))
		return false;
	verdict->share = share_of(job->lost_s[inquiry->check->loss], job->wanted_s);
	/* Ranks go at the pace of the slowest. */
	if (job->binary_s[BINARY_MPI] > 0)
		verdict->weight = fmax(verdict->share, worst_core_share(inquiry));
	say(verdict, "It lost %s of its CPU time to ", percent_words(verdict->share).text);
	return true;
}

/* What the logs lack to tell why it waited; or NULL. */
static const char *lack_for_waits(const struct inquiry *inquiry, bool needs_cores)
{
	if (!is_known(inquiry->host->job[Q_WAIT]))
		return LACKS_TASK_FIELDS;
	if (!is_known(loss_of(inquiry)->seconds))
		return LACKS_IDLE_TIMES;
	return needs_cores && !inquiry->host->most_cores ? LACKS_TASK_FIELDS : NULL;
}

static void end_with_place(const struct inquiry *inquiry, const char *taker)
{
	say(inquiry->verdict, "%s on %s%s", taker, cores_of(inquiry), inquiry->of_host);
	end_with_episode(inquiry);
	if (inquiry->verdict->share < worst_core_share(inquiry) / 5)
		say(inquiry->verdict,
		    " On the worst core that was %s of the time, and ranks go at the pace of the slowest.",
		    percent_words(worst_core_share(inquiry)).text);
}

static void add_suspect(struct buffer *out, const struct suspect *suspect)
{
	if (!suspect->name) {
		buffer_printf(out, "job %s", suspect->job);
		return;
	}
	buffer_add(out, suspect->name);
	if (suspect->pid)
		buffer_printf(out, "/%llu", (unsigned long long)suspect->pid);
	if (suspect->job)
		buffer_printf(out, " of job %s", suspect->job);
}

static const char *neighbour_advice(const struct evidence *host, bool is_named)
{
	static const char *const kernel_threads[] = { "kworker/",  "ksoftirqd/", "kswapd",
						      "kcompactd", "jbd2/",	 "ptlrpcd" };

	if (is_named && host->neighbour.job)
		return host->has_processes ? OWN_CORES : OWN_CORES NAME_IT;
	for (size_t i = 0; is_named && host->neighbour.name && i < ARRAY_SIZE(kernel_threads); i++)
		if (span_starts(span_of(host->neighbour.name), kernel_threads[i]))
			return "leave a core free for that kernel thread; it may be doing the job's own I/O or paging";
	return host->has_processes ? MOVE_IT : MOVE_IT NAME_IT;
}

const char *check_neighbour(struct inquiry *inquiry)
{
	const struct suspect *suspect = &inquiry->host->neighbour;
	double part = share_of(suspect->amount, inquiry->job->lost_s[TIME_NEIGHBOUR]);
	bool is_named = suspect->amount >= NAMED_CULPRIT * loss_of(inquiry)->seconds;
	const char *lack = lack_for_waits(inquiry, false), *culprit;
	struct verdict *verdict = inquiry->verdict;

	if (lack || !finds_loss(inquiry, loss_share_or_core(inquiry)))
		return lack;
	if (is_named)
		add_suspect(&verdict->culprit, suspect);
	else
		buffer_add(&verdict->culprit, cores_of(inquiry));
	culprit = buffer_string(&verdict->culprit);
	end_with_place(inquiry, part >= SOLE_CULPRIT ? culprit : "tasks outside the job");
	if (is_named && part < SOLE_CULPRIT)
		say(verdict, " The largest part of that, %s, went to %s.", percent_words(part).text,
		    culprit);
	verdict->advice = neighbour_advice(inquiry->host, is_named);
	return NULL;
}

const char *check_oversubscribed(struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;
	const char *lack = lack_for_waits(inquiry, true);
	double cores = (double)host->most_cores;

	if (lack || !finds_loss(inquiry, loss_share_or_core(inquiry)))
		return lack;
	say(inquiry->verdict, "its own threads: on average %.1f wanted to run on %.0f core%s%s",
	    cores * share_of(host->crowded_wanted_s, host->crowded_capacity_s), cores,
	    plural_s(cores), inquiry->of_host);
	end_with_episode(inquiry);
	buffer_add_span(&inquiry->verdict->culprit, process_name_of(host->ranks.work.busiest));
	return NULL;
}

const char *check_bad_pinning(struct inquiry *inquiry)
{
	const char *lack = lack_for_waits(inquiry, true);

	if (lack || !finds_loss(inquiry, loss_share_or_core(inquiry)))
		return lack;
	buffer_printf(&inquiry->verdict->culprit, "core %d", inquiry->host->shared_core);
	say(inquiry->verdict, "its own threads, which queued on core %d while it left %s%s unused",
	    inquiry->host->shared_core, cores_of(inquiry), inquiry->of_host);
	end_with_episode(inquiry);
	return NULL;
}

/* Throttled time is a part of the wait, so a job that hardly waited was not throttled. */
static const char *lack_for_throttling(const struct evidence *host, double threshold)
{
	double least_s = threshold * evidence_wanted_s(host);
	double open_s = host->wait_s - or_zero(host->losses[TIME_CROWDED].seconds +
					       host->losses[TIME_PINNING].seconds);

	if (!is_known(host->job[Q_WAIT]))
		return LACKS_TASK_FIELDS;
	if (open_s <= least_s)
		return NULL;
	if (open_s - host->losses[TIME_NEIGHBOUR].seconds > 4 * least_s)
		return "it waited while its cores were free, as under a quota, but " LACKS_CPU_CONTROLLER;
	return LACKS_CPU_CONTROLLER;
}

const char *check_throttled(struct inquiry *inquiry)
{
	double quota = inquiry->host->job[Q_QUOTA];
	struct verdict *verdict = inquiry->verdict;

	if (!is_known(loss_of(inquiry)->seconds))
		return lack_for_throttling(inquiry->host, inquiry->check->threshold);
	if (!finds_loss(inquiry, loss_share(inquiry)))
		return NULL;
	buffer_add(&verdict->culprit, "cpu.max");
	say(verdict, "a quota (cpu.max)");
	if (quota > 0)
		say(verdict, " of %.3g CPU%s", quota, plural_s(quota));
	say(verdict, "%s", inquiry->on_host);
	end_with_episode(inquiry);
	return NULL;
}

const char *check_steal(struct inquiry *inquiry)
{
	if (!is_known(loss_of(inquiry)->seconds))
		return LACKS_IDLE_TIMES;
	if (finds_loss(inquiry, loss_share_or_core(inquiry))) {
		buffer_add(&inquiry->verdict->culprit, cores_of(inquiry));
		end_with_place(inquiry, "the hypervisor");
	}
	return NULL;
}

static void advise_on_idle_cores(const struct evidence *host, struct verdict *verdict)
{
	double wanted = share_of(evidence_wanted_s(host), host->elapsed_s);

	if (!is_known(host->job[Q_WAIT])) {
		say(verdict, " This log cannot tell whether a quota or I/O held it back.");
		verdict->advice =
			"if neither did, ask for fewer cores, or start more ranks or threads";
	} else if (wanted < FULL_CORE) {
		verdict->advice = "find what it sleeps for: a server, a lock, a GPU or input";
	} else if (wanted < THREADS_A_CORE && host->most_cores > 1) {
		say(verdict, " It ran as serial code does, one thread at a time.");
		verdict->advice =
			host->is_command ?
				"if it can run in parallel, start it with mpirun, or set OMP_NUM_THREADS" :
				"start it with mpirun or srun, set OMP_NUM_THREADS, or ask for one core";
	} else {
		verdict->advice = host->is_command ?
					  "if it can use more cores, start more ranks or threads" :
					  "ask for fewer cores, or start more ranks or threads";
	}
}

const char *check_idle_cores(struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;
	double cores = (double)host->most_cores, idle_s = loss_of(inquiry)->seconds;
	double launch_s = LAUNCH_S * cores;
	struct verdict *verdict = inquiry->verdict;

	if (!host->most_cores)
		return LACKS_TASK_FIELDS;
	if (!is_known(idle_s))
		return LACKS_IDLE_TIMES;
	if (!finds(inquiry, share_of(idle_s - launch_s, host->capacity_s - launch_s)))
		return NULL;
	verdict->weight = share_of(inquiry->job->lost_s[TIME_IDLE], inquiry->job->capacity_s);
	buffer_add(&verdict->culprit, cores_of(inquiry));
	say(verdict, "It used %s of the %.0f core%s that it %s%s; %s stood idle for %s of the time",
	    cores_words(share_of(host->run_s, host->elapsed_s)).text, cores, plural_s(cores),
	    host->is_allocated && !host->is_command ? "was given" : "could run on",
	    inquiry->on_host, cores > 1 ? "they" : "that",
	    percent_words(share_of(idle_s, host->capacity_s)).text);
	end_with_episode(inquiry);
	advise_on_idle_cores(host, verdict);
	return NULL;
}
