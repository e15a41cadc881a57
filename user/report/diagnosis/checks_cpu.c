/* The checks of a job's CPU time: who took it, and how well it was used. */
#include <math.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "report/diagnosis/check_functions.h"
#include "report/diagnosis/thresholds.h"
#include "report/diagnosis/words.h"

#define LACKS_CPU_CONTROLLER \
	"the log has no throttled time: give its cgroup the cpu controller (cgroup.subtree_control)"
#define LACKS_IDLE_TIMES "the log lacks the CPUs' idle times: sample with --with snapshot"

static const struct loss *loss_of(const struct inquiry *inquiry)
{
	return &inquiry->host->losses[inquiry->check->loss];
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

	return lost_s < thresholds.least_loss * host->elapsed_s ?
		       0 :
		       share_of(lost_s, evidence_wanted_s(host));
}

static double loss_share_or_core(const struct inquiry *inquiry)
{
	return fmax(loss_share(inquiry),
		    worst_core_share(inquiry) / thresholds.whole_core * inquiry->check->threshold);
}

double measure_wait(struct inquiry *inquiry)
{
	if (!is_known(inquiry->host->job[Q_WAIT]))
		return lacking(inquiry, LACKS_TASK_FIELDS);
	if (!is_known(loss_of(inquiry)->seconds))
		return lacking(inquiry, LACKS_IDLE_TIMES);
	return loss_share_or_core(inquiry);
}

double measure_own_wait(struct inquiry *inquiry)
{
	double measured = measure_wait(inquiry);

	if (is_known(measured) && !inquiry->host->most_cores)
		return lacking(inquiry, LACKS_TASK_FIELDS);
	return measured;
}

/* Throttled time is a part of the wait, so a job that hardly waited was not throttled. */
double measure_throttled(struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;
	double least_s = inquiry->check->threshold * evidence_wanted_s(host);
	double open_s = host->wait_s - or_zero(host->losses[TIME_CROWDED].seconds +
					       host->losses[TIME_PINNING].seconds);

	if (is_known(loss_of(inquiry)->seconds))
		return loss_share(inquiry);
	if (!is_known(host->job[Q_WAIT]))
		return lacking(inquiry, LACKS_TASK_FIELDS);
	if (open_s <= least_s)
		return 0;
	if (open_s - host->losses[TIME_NEIGHBOUR].seconds > 4 * least_s)
		return lacking(
			inquiry,
			"it waited while its cores were free, as under a quota, but " LACKS_CPU_CONTROLLER);
	return lacking(inquiry, LACKS_CPU_CONTROLLER);
}

double measure_steal(struct inquiry *inquiry)
{
	return is_known(loss_of(inquiry)->seconds) ? loss_share_or_core(inquiry) :
						     lacking(inquiry, LACKS_IDLE_TIMES);
}

/* Starts the sentence. */
static void start_loss(const struct inquiry *inquiry, struct verdict *verdict)
{
	const struct job_case *job = inquiry->job;

	verdict->share = share_of(job->lost_s[inquiry->check->loss], job->wanted_s);
	/* Ranks go at the pace of the slowest. */
	if (job->binary_s[BINARY_MPI] > 0)
		verdict->weight = fmax(verdict->share, worst_core_share(inquiry));
	buffer_printf(&verdict->text, "It lost %s of its CPU time",
		      percent_words(verdict->share).text);
}

static void add_cores(struct buffer *out, const struct loss *loss)
{
	buffer_printf(out, "core%s %s", plural_s((double)loss->core_count), loss->cores ?: "?");
}

static void add_place(const struct inquiry *inquiry, struct verdict *verdict)
{
	buffer_add(&verdict->text, " on ");
	add_cores(&verdict->text, loss_of(inquiry));
	add_host(&verdict->text, inquiry, "of");
	end_with_episode(inquiry, verdict);
	if (verdict->share < worst_core_share(inquiry) / 5)
		buffer_printf(
			&verdict->text,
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

static const char *neighbour_advice(const struct suspect *suspect)
{
	static const char *const kernel_threads[] = { "kworker/",  "ksoftirqd/", "kswapd",
						      "kcompactd", "jbd2/",	 "ptlrpcd" };

	if (suspect->job)
		return "give each job cores of its own (in Slurm: ConstrainCores=yes, or --exclusive)";
	for (size_t i = 0; suspect->name && i < ARRAY_SIZE(kernel_threads); i++)
		if (span_starts(span_of(suspect->name), kernel_threads[i]))
			return "leave a core free for that kernel thread; it may be doing the job's own I/O or paging";
	return "stop or move that work, or keep it off the jobs' cores (in Slurm: CoreSpecCount)";
}

void describe_neighbour(const struct inquiry *inquiry, struct verdict *verdict)
{
	const struct suspect *suspect = &inquiry->host->neighbour;
	double part = share_of(suspect->amount, inquiry->job->lost_s[TIME_NEIGHBOUR]);
	bool is_named = suspect->amount >= thresholds.named_culprit * loss_of(inquiry)->seconds;

	start_loss(inquiry, verdict);
	if (is_named)
		add_suspect(&verdict->culprit, suspect);
	else
		add_cores(&verdict->culprit, loss_of(inquiry));
	if (part >= thresholds.sole_culprit)
		buffer_printf(&verdict->text, " to %s", buffer_string(&verdict->culprit));
	else
		buffer_add(&verdict->text, " to tasks outside the job");
	add_place(inquiry, verdict);
	if (is_named && part < thresholds.sole_culprit)
		buffer_printf(&verdict->text, " The largest part of that, %s, went to %s.",
			      percent_words(part).text, buffer_string(&verdict->culprit));
	buffer_add(&verdict->advice, neighbour_advice(is_named ? suspect : &(struct suspect){ 0 }));
	if (!inquiry->host->has_processes)
		buffer_add(&verdict->advice,
			   "; to have the process named, sample with --with processes");
}

void describe_oversubscribed(const struct inquiry *inquiry, struct verdict *verdict)
{
	const struct evidence *host = inquiry->host;
	double cores = (double)host->most_cores;

	start_loss(inquiry, verdict);
	buffer_printf(&verdict->text,
		      " to its own threads: on average %.1f wanted to run on %.0f core%s",
		      cores * share_of(host->crowded_wanted_s, host->crowded_capacity_s), cores,
		      plural_s(cores));
	add_host(&verdict->text, inquiry, "of");
	end_with_episode(inquiry, verdict);
	buffer_add_span(&verdict->culprit, process_name_of(host->ranks.work.busiest));
	buffer_add(
		&verdict->advice,
		"start fewer ranks or threads (OMP_NUM_THREADS; maths libraries start their own), or give it more cores");
}

void describe_bad_pinning(const struct inquiry *inquiry, struct verdict *verdict)
{
	const struct loss *shared = &inquiry->host->losses[TIME_PINNING];

	start_loss(inquiry, verdict);
	buffer_printf(&verdict->culprit, "core %d", inquiry->host->shared_core);
	buffer_printf(&verdict->text, " to its own threads, which queued on %s while it left ",
		      buffer_string(&verdict->culprit));
	add_cores(&verdict->text, shared);
	add_host(&verdict->text, inquiry, "of");
	buffer_add(&verdict->text, " unused");
	end_with_episode(inquiry, verdict);
	buffer_add(
		&verdict->advice,
		"check how its ranks and threads are bound (mpirun --report-bindings, srun --cpu-bind=verbose, OMP_PLACES, taskset)");
}

void describe_throttled(const struct inquiry *inquiry, struct verdict *verdict)
{
	double quota = inquiry->host->job[Q_QUOTA];

	start_loss(inquiry, verdict);
	buffer_add(&verdict->culprit, "cpu.max");
	buffer_add(&verdict->text, " to a quota (cpu.max)");
	if (quota > 0)
		buffer_printf(&verdict->text, " of %.3g CPU%s", quota, plural_s(quota));
	add_host(&verdict->text, inquiry, "on");
	end_with_episode(inquiry, verdict);
	buffer_add(
		&verdict->advice,
		"raise the quota (CPUQuota= in systemd, a container's CPU limit), or start no more threads than it allows");
}

void describe_steal(const struct inquiry *inquiry, struct verdict *verdict)
{
	start_loss(inquiry, verdict);
	add_cores(&verdict->culprit, loss_of(inquiry));
	buffer_add(&verdict->text, " to the hypervisor");
	add_place(inquiry, verdict);
	buffer_add(
		&verdict->advice,
		"the virtual machine shares its cores: move it, or choose a kind with cores of its own");
}

double measure_idle_cores(struct inquiry *inquiry)
{
	const struct evidence *host = inquiry->host;
	double launch_s = thresholds.launch_s * (double)host->most_cores;

	if (!host->most_cores)
		return lacking(inquiry, LACKS_TASK_FIELDS);
	if (!is_known(loss_of(inquiry)->seconds))
		return lacking(inquiry, LACKS_IDLE_TIMES);
	return share_of(loss_of(inquiry)->seconds - launch_s, host->capacity_s - launch_s);
}

void describe_idle_cores(const struct inquiry *inquiry, struct verdict *verdict)
{
	const struct evidence *host = inquiry->host;
	double busy = share_of(host->run_s, host->elapsed_s), cores = (double)host->most_cores;
	double wanted = share_of(evidence_wanted_s(host), host->elapsed_s);

	verdict->weight = share_of(inquiry->job->lost_s[TIME_IDLE], inquiry->job->capacity_s);
	add_cores(&verdict->culprit, loss_of(inquiry));
	buffer_printf(&verdict->text, "It used %s of the %.0f core%s that it %s",
		      cores_words(busy).text, cores, plural_s(cores),
		      host->is_allocated && !host->is_command ? "was given" : "could run on");
	add_host(&verdict->text, inquiry, "on");
	buffer_printf(&verdict->text, "; %s idle for %s of the time",
		      cores > 1 ? "they stood" : "that stood",
		      percent_words(share_of(loss_of(inquiry)->seconds, host->capacity_s)).text);
	end_with_episode(inquiry, verdict);
	if (!is_known(host->job[Q_WAIT])) {
		buffer_add(&verdict->text,
			   " This log cannot tell whether a quota or I/O held it back.");
		buffer_add(&verdict->advice,
			   "if neither did, ask for fewer cores, or start more ranks or threads");
	} else if (wanted >= thresholds.full_core && wanted < thresholds.threads_a_core &&
		   cores > 1) {
		buffer_add(&verdict->text, " It ran as serial code does, one thread at a time.");
		buffer_add(
			&verdict->advice,
			host->is_command ?
				"if it can run in parallel, start it with mpirun, or set OMP_NUM_THREADS" :
				"start it with mpirun or srun, set OMP_NUM_THREADS, or ask for one core");
	} else if (wanted < thresholds.full_core) {
		buffer_add(&verdict->advice,
			   "find what it sleeps for: a server, a lock, a GPU or input");
	} else {
		buffer_add(&verdict->advice,
			   host->is_command ?
				   "if it can use more cores, start more ranks or threads" :
				   "ask for fewer cores, or start more ranks or threads");
	}
}

/* Cores say nothing of a job whose processes come and go, or have been compared as ranks. */
static enum worker worker_kind(const struct job_case *job, const struct evidence *host)
{
	const struct balance *ranks = &job->workers[WORKER_RANK];

	if (ranks->work.count > 1 && ranks->of_job >= thresholds.mpi_ranks_of_job)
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

	if (own.work.most < thresholds.busy_worker ||
	    share * own.work.most < thresholds.sigmas * own.work.noise)
		return 0;
	/* One that spins beside a rank that is kept from its core has more CPU time, but no more
	 * work. */
	if (!(job->binary_s[BINARY_MPI] > 0) || kind == WORKER_CORE)
		share = fmin(share, excess(&all->demand, all->demand.most));
	return share * all->of_job;
}

double measure_imbalance(struct inquiry *inquiry)
{
	const struct job_case *job = inquiry->job;
	const struct evidence *host = inquiry->host;
	double share = fmax(imbalance_of(job, host, worker_kind(job, host)),
			    imbalance_of(job, host, WORKER_HOST));

	if (share < inquiry->check->threshold && !host->has_profile &&
	    job->busy_cores >= thresholds.threads_a_core)
		return lacking(
			inquiry,
			"its CPU times are even, but ranks that spin while they wait look busy: sample with --with profile");
	return share;
}

void describe_imbalance(const struct inquiry *inquiry, struct verdict *verdict)
{
	static const char *const nouns[] = { "rank", "core", "host" };
	const struct job_case *job = inquiry->job;
	const struct evidence *host = inquiry->host;
	enum worker kind = worker_kind(job, host);
	const struct spread *all;
	struct spread own;

	/* The host is named if it explains as much as its busiest rank does. */
	if (imbalance_of(job, host, WORKER_HOST) >= 0.9 * imbalance_of(job, host, kind) &&
	    job_case_workers(job, host, kind).work.count != 1)
		kind = WORKER_HOST;
	all = &job->workers[kind].work;
	own = job_case_workers(job, host, kind).work;
	verdict->share = imbalance_of(job, host, kind);
	buffer_add(&verdict->culprit, kind == WORKER_HOST ? host->host : own.busiest);
	buffer_printf(&verdict->text, "It lost %s of its time to uneven work: %s",
		      percent_words(verdict->share).text, buffer_string(&verdict->culprit));
	if (kind != WORKER_HOST)
		add_host(&verdict->text, inquiry, "on");
	if (kind == WORKER_HOST && !host->is_allocated)
		buffer_printf(&verdict->text,
			      " kept %.1f cores at work, its other hosts %.1f on average", own.most,
			      (all->sum - own.most) / (all->count - 1));
	else
		buffer_printf(
			&verdict->text, " worked %s of the time%s, the other %s%s %s%s",
			percent_words(own.most).text,
			job->binary_s[BINARY_MPI] > 0 && kind != WORKER_CORE ? " outside MPI" : "",
			nouns[kind], plural_s(all->count - 1),
			percent_words((all->sum - own.most) / (all->count - 1)).text,
			all->count > 2 ? " on average" : "");
	buffer_add_char(&verdict->text, '.');
	buffer_printf(&verdict->advice,
		      "divide the work more evenly, or see why that %s takes longer over its part",
		      nouns[kind]);
}

double measure_mpi_wait(struct inquiry *inquiry)
{
	double inside_s = evidence_binary_s(inquiry->host, BINARY_MPI);

	if (!inquiry->host->has_profile)
		return lacking(inquiry, "the log has no profile: sample with --with profile");
	if (!is_known(inside_s))
		return lacking(
			inquiry,
			"it ran too little for a profile, which needs a second or two of CPU time");
	return share_of(inside_s, evidence_wanted_s(inquiry->host));
}

void describe_mpi_wait(const struct inquiry *inquiry, struct verdict *verdict)
{
	const char *binary = inquiry->host->mpi_binary.name;

	verdict->share = share_of(inquiry->job->binary_s[BINARY_MPI], inquiry->job->wanted_s);
	buffer_add(&verdict->culprit, binary ?: "MPI");
	buffer_printf(&verdict->text,
		      "It spent %s of its time inside MPI and its transports, most in %s",
		      percent_words(verdict->share).text, buffer_string(&verdict->culprit));
	add_host(&verdict->text, inquiry, "on");
	buffer_add_char(&verdict->text, '.');
	buffer_add(
		&verdict->advice,
		"give each rank more work, or send fewer and larger messages; `bpfsample mpitrace` shows the calls");
}

static double usual_mhz(const struct inquiry *inquiry)
{
	double base_mhz = (double)inquiry->host->run->clock_hz / 1e6;

	return fmax(base_mhz > 0 ? base_mhz : NAN, inquiry->job->typical_mhz);
}

double measure_low_clock(struct inquiry *inquiry)
{
	if (!inquiry->host->has_clocks || !is_known(usual_mhz(inquiry)))
		return lacking(
			inquiry,
			"the log has no clock rates, which need hardware counters: see `bpfsample check`");
	if (!is_known(inquiry->host->clock.mhz))
		return lacking(inquiry,
			       "it kept no core busy, and a core that sleeps is meant to be slow");
	return 1 - inquiry->host->clock.slowest_mhz / usual_mhz(inquiry);
}

void describe_low_clock(const struct inquiry *inquiry, struct verdict *verdict)
{
	const struct clock *clock = &inquiry->host->clock;
	const struct job_case *job = inquiry->job;
	double usual = usual_mhz(inquiry), lost_s = 0;
	bool is_all = 1 - clock->mhz / usual >= inquiry->check->threshold &&
		      clock->slowest_mhz > 0.9 * clock->mhz;

	for (size_t i = 0; i < job->count; i++)
		lost_s += job->hosts[i]->clock.weight_s *
			  fmax(0, 1 - job->hosts[i]->clock.mhz / usual);
	verdict->share =
		share_of(fmax(lost_s, inquiry->host->elapsed_s * (1 - clock->slowest_mhz / usual)),
			 job->wanted_s);
	verdict->weight = 1 - clock->slowest_mhz / usual;
	buffer_printf(&verdict->culprit, "core %d", clock->slowest_cpu);
	if (is_all)
		buffer_add(&verdict->text, "Its cores");
	else
		buffer_printf(&verdict->text, "Core %d", clock->slowest_cpu);
	add_host(&verdict->text, inquiry, "on");
	buffer_printf(&verdict->text, " ran at %.0f MHz, against %s %.0f MHz.",
		      is_all ? clock->mhz : clock->slowest_mhz,
		      usual == job->typical_mhz ? "its hosts' usual" : "a base clock of", usual);
	buffer_add(
		&verdict->advice,
		"check that host's cooling, power cap and frequency governor (`bpfsample info`)");
}
