/* The checks of how well a job used the CPU time that it got. */
#include <math.h>

#include "report/diagnosis/check_functions.h"
#include "report/diagnosis/thresholds.h"
#include "report/diagnosis/words.h"

#define ADVICE(worker) \
	"divide the work more evenly, or see why that " worker " takes longer over its part"

/* Cores say nothing of a job whose processes come and go, or have been compared as ranks. */
static enum worker worker_kind(const struct job_case *job, const struct evidence *host)
{
	const struct balance *ranks = &job->workers[WORKER_RANK];

	if (ranks->work.count > 1 && ranks->of_job >= MPI_RANKS_OF_JOB)
		return WORKER_RANK;
	if (job->workers[WORKER_CORE].work.count > (double)job->count &&
	    (!host->has_processes || ranks->work.count == 1))
		return WORKER_CORE;
	return WORKER_HOST;
}

static double excess(const struct spread *all, double most)
{
	return all->count > 1 && most > 0 ? 1 - all->sum / all->count / most : 0;
}

/* The share of all workers' time that they would spend waiting for this host's busiest. */
static double imbalance_of(const struct job_case *job, const struct evidence *host,
			   enum worker kind)
{
	const struct balance *all = &job->workers[kind];
	struct balance own = job_case_workers(job, host, kind);
	double share = excess(&all->work, own.work.most);

	if (own.work.most < BUSY_WORKER || share * own.work.most < SIGMAS * own.work.noise)
		return 0;
	/* A rank that spins while another is kept from its core is not doing more work. */
	if (!(job->binary_s[BINARY_MPI] > 0) || kind == WORKER_CORE)
		share = fmin(share, excess(&all->demand, all->demand.most));
	return share * all->of_job;
}

const char *check_imbalance(struct inquiry *inquiry)
{
	static const char *const nouns[] = { "rank", "core", "host" };
	static const char *const advice[] = { ADVICE("rank"), ADVICE("core"), ADVICE("host") };
	const struct job_case *job = inquiry->job;
	const struct evidence *host = inquiry->host;
	struct verdict *verdict = inquiry->verdict;
	enum worker kind = worker_kind(job, host);
	double of_kind = imbalance_of(job, host, kind),
	       of_host = imbalance_of(job, host, WORKER_HOST);
	double others, others_mean;
	struct spread own;

	if (fmax(of_kind, of_host) < inquiry->check->threshold && !host->has_profile &&
	    job->busy_cores >= THREADS_A_CORE)
		return "its CPU times are even, but ranks that spin while they wait look busy: sample with --with profile";
	if (!finds(inquiry, fmax(of_kind, of_host)))
		return NULL;
	/* The host is named if it explains as much as its busiest rank does. */
	if (of_host >= 0.9 * of_kind && job_case_workers(job, host, kind).work.count != 1)
		kind = WORKER_HOST;
	own = job_case_workers(job, host, kind).work;
	others = job->workers[kind].work.count - 1;
	others_mean = (job->workers[kind].work.sum - own.most) / others;
	verdict->share = imbalance_of(job, host, kind);
	verdict->advice = advice[kind];
	buffer_add(&verdict->culprit, kind == WORKER_HOST ? host->host : own.busiest);
	say(verdict, "It lost %s of its time to uneven work: %s%s",
	    percent_words(verdict->share).text, buffer_string(&verdict->culprit),
	    kind == WORKER_HOST ? "" : inquiry->on_host);
	if (kind == WORKER_HOST && !host->is_allocated)
		say(verdict, " kept %.1f cores at work, its other hosts %.1f on average.", own.most,
		    others_mean);
	else
		say(verdict, " worked %s of the time%s, the other %s%s %s%s.",
		    percent_words(own.most).text,
		    job->binary_s[BINARY_MPI] > 0 && kind != WORKER_CORE ? " outside MPI" : "",
		    nouns[kind], plural_s(others), percent_words(others_mean).text,
		    others > 1 ? " on average" : "");
	return NULL;
}

const char *check_mpi_wait(struct inquiry *inquiry)
{
	double inside_s = evidence_binary_s(inquiry->host, BINARY_MPI);
	const char *binary = inquiry->host->mpi_binary.name ?: "MPI";
	struct verdict *verdict = inquiry->verdict;

	if (!inquiry->host->has_profile)
		return "the log has no profile: sample with --with profile";
	if (!is_known(inside_s))
		return "it ran too little for a profile, which needs a second or two of CPU time";
	if (!finds(inquiry, share_of(inside_s, evidence_wanted_s(inquiry->host))))
		return NULL;
	verdict->share = share_of(inquiry->job->binary_s[BINARY_MPI], inquiry->job->wanted_s);
	buffer_add(&verdict->culprit, binary);
	say(verdict, "It spent %s of its time inside MPI and its transports, most in %s%s.",
	    percent_words(verdict->share).text, binary, inquiry->on_host);
	return NULL;
}

const char *check_low_clock(struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;
	const struct clock *clock = &host->clock;
	const struct job_case *job = inquiry->job;
	struct verdict *verdict = inquiry->verdict;
	double usual = fmax((double)host->run->clock_hz / 1e6, job->typical_mhz);
	double shortfall = 1 - clock->slowest_mhz / usual, lost_s = 0;
	bool is_all = 1 - clock->mhz / usual >= inquiry->check->threshold &&
		      clock->slowest_mhz > 0.9 * clock->mhz;

	if (!host->has_clocks || !(usual > 0))
		return "the log has no clock rates, which need hardware counters: see `bpfsample check`";
	if (!is_known(clock->mhz))
		return "it kept no core busy, and a core that sleeps is meant to be slow";
	if (!finds(inquiry, shortfall))
		return NULL;
	for (size_t i = 0; i < job->count; i++)
		lost_s += job->hosts[i]->clock.weight_s *
			  fmax(0, 1 - job->hosts[i]->clock.mhz / usual);
	verdict->share = share_of(fmax(lost_s, host->elapsed_s * shortfall), job->wanted_s);
	verdict->weight = shortfall;
	buffer_printf(&verdict->culprit, "core %d", clock->slowest_cpu);
	if (is_all)
		say(verdict, "Its cores");
	else
		say(verdict, "Core %d", clock->slowest_cpu);
	say(verdict, "%s ran at %.0f MHz, against %s %.0f MHz.", inquiry->on_host,
	    is_all ? clock->mhz : clock->slowest_mhz,
	    usual == job->typical_mhz ? "its hosts' usual" : "a base clock of", usual);
	return NULL;
}
