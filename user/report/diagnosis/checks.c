#include "report/diagnosis/checks.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "report/diagnosis/check_functions.h"
#include "report/diagnosis/thresholds.h"
#include "report/diagnosis/words.h"

#define BY(check) (1U << CHECK_##check)
#define LOST_CORES \
	(BY(NEIGHBOUR) | BY(OVERSUBSCRIBED) | BY(BAD_PINNING) | BY(THROTTLED) | BY(STEAL))
#define MORE_MEMORY "ask for more memory, or spread the work over more hosts"

/* clang-format off */
static const struct check checks[CHECKS] = {
	[CHECK_NEIGHBOUR] = { "neighbour", check_neighbour,
		.threshold = 0.05, .weight = 1, .loss = TIME_NEIGHBOUR,
		.clear = "Other tasks took little or nothing from it." },
	[CHECK_OVERSUBSCRIBED] = { "oversubscribed", check_oversubscribed,
		.threshold = 0.1, .weight = 1, .loss = TIME_CROWDED,
		.clear = "It had cores enough for its threads.",
		.advice = "start fewer ranks or threads (OMP_NUM_THREADS; maths libraries start their own), or give it more cores" },
	[CHECK_BAD_PINNING] = { "bad_pinning", check_bad_pinning,
		.threshold = 0.1, .weight = 1, .loss = TIME_PINNING,
		.clear = "Its threads did not queue on one core while another went unused.",
		.advice = "check how its ranks and threads are bound (mpirun --report-bindings, srun --cpu-bind=verbose, OMP_PLACES, taskset)" },
	[CHECK_THROTTLED] = { "throttled", check_throttled,
		.threshold = 0.05, .weight = 1, .loss = TIME_THROTTLED,
		.clear = "No CPU quota held it back.",
		.advice = "raise the quota (CPUQuota= in systemd, a container's CPU limit), or start no more threads than it allows" },
	[CHECK_STEAL] = { "steal", check_steal,
		.threshold = 0.05, .weight = 1, .loss = TIME_STEAL,
		.clear = "No hypervisor took much of its cores.",
		.advice = "the virtual machine shares its cores: move it, or choose a kind with cores of its own" },
	/* Idle cores are wasted, but what slows the work that is done matters more. */
	[CHECK_IDLE_CORES] = { "idle_cores", check_idle_cores,
		.threshold = 0.2, .weight = 0.15, .loss = TIME_IDLE,
		.clear = "Its cores were seldom idle for want of work.",
		.always_hidden_by = BY(THROTTLED) | BY(BAD_PINNING),
		.hidden_by = BY(IMBALANCE) | BY(IO_WAIT) | BY(SWAPPING) },
	[CHECK_IMBALANCE] = { "imbalance", check_imbalance,
		.threshold = 0.15, .weight = 1,
		.clear = "No rank, core or host had much more CPU time for its work than the rest.",
		.hidden_by = BY(BAD_PINNING) | BY(LOW_CLOCK) | BY(STEAL) },
	/* All ranks wait for the one that is held up, however small a part of the job that is. */
	[CHECK_MPI_WAIT] = { "mpi_wait", check_mpi_wait,
		.threshold = 0.15, .weight = 1,
		.clear = "It spent little or no CPU time inside MPI.",
		.advice = "give each rank more work, or send fewer and larger messages; `bpfsample mpitrace` shows the calls",
		.hidden_by = LOST_CORES | BY(IMBALANCE) | BY(LOW_CLOCK) | BY(IO_WAIT) | BY(SWAPPING) },
	[CHECK_IO_WAIT] = { "io_wait", check_io_wait,
		.threshold = 0.1, .weight = 1, .loss = TIME_BLOCKED,
		.clear = "It was seldom blocked on I/O.",
		.advice = "read and write less or in larger pieces, overlap it with computing, or use faster storage",
		.hidden_by = BY(SWAPPING) },
	/* Calls for each 4,096 bytes. */
	[CHECK_SMALL_IO] = { "small_io", check_small_io,
		.threshold = 2, .weight = 0.3,
		.clear = "Its reads and writes were large, or few.",
		.advice = "buffer them into pieces of a megabyte or so; pipes, sockets and terminals count too" },
	[CHECK_OOM_KILL] = { "oom_kill", check_oom_kill,
		.threshold = 1, .weight = 2, .holds_for_short_jobs = true,
		.clear = "None of its processes was killed for lack of memory.",
		.advice = MORE_MEMORY },
	/* Of its size, in an hour. */
	[CHECK_MEMORY_GROWTH] = { "memory_growth", check_memory_growth,
		.threshold = 0.1, .weight = 0.2,
		.clear = "Its memory did not keep growing.",
		.advice = "if it is not meant to gather data as it goes, look for a leak (heaptrack, valgrind)" },
	[CHECK_MEMORY_LIMIT] = { "memory_limit", check_memory_limit,
		.threshold = 0.9, .weight = 0.25, .holds_for_short_jobs = true,
		.clear = "It had no memory limit, or stayed well below it but for its file cache.",
		.advice = MORE_MEMORY,
		.always_hidden_by = BY(OOM_KILL) | BY(SWAPPING) },
	/* Pages a second. */
	[CHECK_SWAPPING] = { "swapping", check_swapping,
		.threshold = 10, .weight = 1,
		.clear = "It swapped little or nothing.",
		.advice = MORE_MEMORY },
	[CHECK_IDLE_GPU] = { "idle_gpu", check_idle_gpu,
		.threshold = 0.75, .weight = 0.2,
		.clear = "It held no GPU that was mostly idle.",
		.advice = "check that it uses the GPU, and that input and CPU work keep it fed" },
	/* Wide vector code may run a tenth below the base clock. */
	[CHECK_LOW_CLOCK] = { "low_clock", check_low_clock,
		.threshold = 0.15, .weight = 1,
		.clear = "Its cores ran at their usual clock.",
		.advice = "check that host's cooling, power cap and frequency governor (`bpfsample info`)" },
	/* Each counter has a threshold of its own, in checks_devices.c. */
	[CHECK_LINK_ERRORS] = { "link_errors", check_link_errors,
		.threshold = 1, .weight = 0.3, .holds_for_short_jobs = true,
		.clear = "The ports of its hosts counted few errors or none, and little waiting.",
		.advice = "have that port's cable and its switch port checked (ibqueryerrors, iblinkinfo)" },
};
/* clang-format on */

const char *const verdict_state_names[] = { "found", "clear", "not_checked" };

static void free_verdict(struct verdict *verdict)
{
	buffer_free(&verdict->culprit);
	buffer_free(&verdict->text);
}

bool finds(struct inquiry *inquiry, double measured)
{
	struct verdict *verdict = inquiry->verdict;
	const struct check *check = inquiry->check;
	const char *host = inquiry->host->host;

	if (!(measured >= check->threshold))
		return false;
	inquiry->found_count++;
	if (measured <= inquiry->highest)
		return false;
	inquiry->highest = measured;
	free_verdict(verdict);
	*verdict = (struct verdict){ check, VERDICT_FOUND, .host = host, .share = NAN,
				     .advice = check->advice };
	if (inquiry->job->count > 1) {
		snprintf(inquiry->on_host, sizeof(inquiry->on_host), " on %s", host);
		snprintf(inquiry->of_host, sizeof(inquiry->of_host), " of %s", host);
	}
	return true;
}

void end_with_episode(const struct inquiry *inquiry)
{
	struct verdict *verdict = inquiry->verdict;
	const struct evidence *host = inquiry->host;
	const struct loss *whole = &host->losses[inquiry->check->loss];
	const struct episode *loss =
		&whole->episodes[whole->episodes[1].seconds >= SOLE_CULPRIT * whole->seconds];
	double life_ms = (double)host->to_ms - (double)host->from_ms;
	double length_ms = (double)loss->to_ms - (double)loss->from_ms;

	if (loss->from_ms && length_ms < fmax(0.75 * life_ms, life_ms - 60000)) {
		verdict->from_ms = loss->from_ms;
		verdict->to_ms = loss->to_ms;
		say(verdict, ", from %s to %s UTC",
		    clock_words(loss->from_ms, inquiry->job->from_ms).text,
		    clock_words(loss->to_ms + 999, loss->from_ms).text);
	}
	buffer_add_char(&verdict->text, '.');
}

static void run_check(const struct job_case *job, const struct check *check,
		      struct verdict *verdict)
{
	struct inquiry inquiry = { check, job, .verdict = verdict };
	const char *last_lack = "the logs lack its CPU time";
	size_t checked = 0;

	*verdict = (struct verdict){ check, VERDICT_NOT_CHECKED, .share = NAN,
				     .host = job->count == 1 ? job->hosts[0]->host : NULL };
	for (size_t i = 0; i < job->count; i++) {
		const char *lack = last_lack;

		inquiry.host = job->hosts[i];
		if (check->holds_for_short_jobs || inquiry.host->elapsed_s >= SHORTEST_JOB_S)
			lack = check->examine(&inquiry);
		else if (inquiry.host->elapsed_s > 0)
			lack = "the logs have under half a second of it: run it for longer";
		checked += !lack;
		last_lack = lack ?: last_lack;
	}
	if (inquiry.found_count) {
		double share = is_known(verdict->share) ? verdict->share : 1;

		verdict->weight = check->weight * (verdict->weight ?: share);
		if (inquiry.found_count > 1)
			say(verdict, " Likewise on %zu more of its hosts.",
			    inquiry.found_count - 1);
	} else if (checked && checked == job->count) {
		verdict->state = VERDICT_CLEAR;
		say(verdict, "%s", check->clear);
	} else {
		if (checked)
			say(verdict, "on %zu of its %zu hosts, ", job->count - checked, job->count);
		say(verdict, "%s", last_lack);
	}
}

/* The largest of its causes, if what they leave unexplained is no finding. */
static const struct verdict *cause_of(const struct verdict *symptom,
				      const struct verdict verdicts[CHECKS])
{
	const struct check *check = symptom->check;
	double left = symptom->weight / check->weight;
	const struct verdict *cause = NULL;

	for (size_t i = 0; i < CHECKS; i++) {
		if (verdicts[i].state != VERDICT_FOUND)
			continue;
		if (check->always_hidden_by >> i & 1)
			return &verdicts[i];
		if (!(check->hidden_by >> i & 1))
			continue;
		left -= verdicts[i].weight;
		if (!cause || verdicts[i].weight > cause->weight)
			cause = &verdicts[i];
	}
	return left < check->threshold ? cause : NULL;
}

/* A symptom's own symptoms are hidden too. */
static void hide_symptoms(struct verdict verdicts[CHECKS])
{
	const struct verdict *causes[CHECKS];

	for (size_t i = 0; i < CHECKS; i++)
		causes[i] = verdicts[i].state == VERDICT_FOUND ? cause_of(&verdicts[i], verdicts) :
								 NULL;
	for (size_t i = 0; i < CHECKS; i++) {
		struct verdict *symptom = &verdicts[i];

		if (!causes[i])
			continue;
		free_verdict(symptom);
		*symptom = (struct verdict){ symptom->check, VERDICT_CLEAR, .is_symptom = true,
					     .host = symptom->host, .share = NAN };
		say(symptom, "What there was of it follows from %s.", causes[i]->check->name);
	}
}

static int compare_verdicts(const void *left, const void *right)
{
	const struct verdict *a = left, *b = right;

	if (a->state != b->state)
		return (int)a->state - (int)b->state;
	if (a->weight != b->weight)
		return a->weight > b->weight ? -1 : 1;
	return (int)(a->check - b->check);
}

void checks_run(const struct job_case *job, struct verdict verdicts[CHECKS])
{
	for (size_t i = 0; i < CHECKS; i++)
		run_check(job, &checks[i], &verdicts[i]);
	hide_symptoms(verdicts);
	qsort(verdicts, CHECKS, sizeof(*verdicts), compare_verdicts);
}

void verdicts_free(struct verdict verdicts[CHECKS])
{
	for (size_t i = 0; i < CHECKS; i++)
		free_verdict(&verdicts[i]);
}

void verdicts_summarise(const struct verdict verdicts[CHECKS], struct buffer *out)
{
	AUTO_BUFFER struct buffer line = { 0 };
	size_t unchecked = 0;

	for (const struct verdict *verdict = verdicts; verdict < verdicts + CHECKS; verdict++) {
		unchecked += verdict->state == VERDICT_NOT_CHECKED;
		if (verdict->state != VERDICT_FOUND)
			continue;
		buffer_printf(&line, "%s%s", line.length ? ", " : "", verdict->check->name);
		if (is_known(verdict->share))
			buffer_printf(&line, " %s", percent_words(verdict->share).text);
		if (verdict == verdicts && verdict->culprit.length)
			buffer_printf(&line, " (%.*s)", SPAN_ARG(buffer_span(&verdict->culprit)));
	}
	if (!line.length && unchecked == CHECKS)
		buffer_add(&line, "nothing could be checked");
	else if (!line.length && unchecked)
		buffer_printf(&line, "nothing found in the %zu of %d checks that could be made",
			      CHECKS - unchecked, CHECKS);
	buffer_add_printable(out, line.length ? buffer_string(&line) : "nothing found");
}
