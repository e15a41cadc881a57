#include "report/diagnosis/checks.h"

#include <math.h>
#include <stdlib.h>

#include "report/diagnosis/check_functions.h"
#include "report/diagnosis/thresholds.h"
#include "report/diagnosis/words.h"

#define BY(check) (1U << CHECK_##check)
#define LOST_CORES \
	(BY(NEIGHBOUR) | BY(OVERSUBSCRIBED) | BY(BAD_PINNING) | BY(THROTTLED) | BY(STEAL))

/* clang-format off */
static const struct check checks[CHECKS] = {
	[CHECK_NEIGHBOUR] = { "neighbour", measure_wait, describe_neighbour,
		.threshold = 0.05, .weight = 1, .loss = TIME_NEIGHBOUR,
		.clear = "Other tasks took little or nothing from it." },
	[CHECK_OVERSUBSCRIBED] = { "oversubscribed", measure_own_wait, describe_oversubscribed,
		.threshold = 0.1, .weight = 1, .loss = TIME_CROWDED,
		.clear = "It had cores enough for its threads." },
	[CHECK_BAD_PINNING] = { "bad_pinning", measure_own_wait, describe_bad_pinning,
		.threshold = 0.1, .weight = 1, .loss = TIME_PINNING,
		.clear = "Its threads did not queue on one core while another went unused." },
	[CHECK_THROTTLED] = { "throttled", measure_throttled, describe_throttled,
		.threshold = 0.05, .weight = 1, .loss = TIME_THROTTLED,
		.clear = "No CPU quota held it back." },
	[CHECK_STEAL] = { "steal", measure_steal, describe_steal,
		.threshold = 0.05, .weight = 1, .loss = TIME_STEAL,
		.clear = "No hypervisor took much of its cores." },
	/* Idle cores are wasted, but what slows the work that is done matters more. */
	[CHECK_IDLE_CORES] = { "idle_cores", measure_idle_cores, describe_idle_cores,
		.threshold = 0.2, .weight = 0.15, .loss = TIME_IDLE,
		.clear = "Its cores were seldom idle for want of work.",
		.always_hidden_by = BY(THROTTLED) | BY(BAD_PINNING),
		.hidden_by = BY(IMBALANCE) | BY(IO_WAIT) | BY(SWAPPING) },
	[CHECK_IMBALANCE] = { "imbalance", measure_imbalance, describe_imbalance,
		.threshold = 0.15, .weight = 1,
		.clear = "No rank, core or host had much more CPU time for its work than the rest.",
		.hidden_by = BY(BAD_PINNING) | BY(LOW_CLOCK) | BY(STEAL) },
	/* All ranks wait for the one that is held up, however small a part of the job that is. */
	[CHECK_MPI_WAIT] = { "mpi_wait", measure_mpi_wait, describe_mpi_wait,
		.threshold = 0.15, .weight = 1,
		.clear = "It spent little or no CPU time inside MPI.",
		.hidden_by = LOST_CORES | BY(IMBALANCE) | BY(LOW_CLOCK) | BY(IO_WAIT) | BY(SWAPPING) },
	[CHECK_IO_WAIT] = { "io_wait", measure_io_wait, describe_io_wait,
		.threshold = 0.1, .weight = 1, .loss = TIME_BLOCKED,
		.clear = "It was seldom blocked on I/O.",
		.hidden_by = BY(SWAPPING) },
	/* Calls for each 4,096 bytes. */
	[CHECK_SMALL_IO] = { "small_io", measure_small_io, describe_small_io,
		.threshold = 2, .weight = 0.3,
		.clear = "Its reads and writes were large, or few." },
	[CHECK_OOM_KILL] = { "oom_kill", measure_oom_kill, describe_oom_kill,
		.threshold = 1, .weight = 2, .holds_for_short_jobs = true,
		.clear = "None of its processes was killed for lack of memory." },
	/* Of its size, in an hour. */
	[CHECK_MEMORY_GROWTH] = { "memory_growth", measure_memory_growth, describe_memory_growth,
		.threshold = 0.1, .weight = 0.2,
		.clear = "Its memory did not keep growing." },
	[CHECK_MEMORY_LIMIT] = { "memory_limit", measure_memory_limit, describe_memory_limit,
		.threshold = 0.9, .weight = 0.25, .holds_for_short_jobs = true,
		.clear = "It had no memory limit, or stayed well below it but for its file cache.",
		.always_hidden_by = BY(OOM_KILL) | BY(SWAPPING) },
	/* Pages a second. */
	[CHECK_SWAPPING] = { "swapping", measure_swapping, describe_swapping,
		.threshold = 10, .weight = 1,
		.clear = "It swapped little or nothing." },
	[CHECK_IDLE_GPU] = { "idle_gpu", measure_idle_gpu, describe_idle_gpu,
		.threshold = 0.75, .weight = 0.2,
		.clear = "It held no GPU that was mostly idle." },
	/* Wide vector code may run a tenth below the base clock. */
	[CHECK_LOW_CLOCK] = { "low_clock", measure_low_clock, describe_low_clock,
		.threshold = 0.15, .weight = 1,
		.clear = "Its cores ran at their usual clock." },
	/* Each counter has a threshold of its own, in checks_devices.c. */
	[CHECK_LINK_ERRORS] = { "link_errors", measure_link_errors, describe_link_errors,
		.threshold = 1, .weight = 0.3, .holds_for_short_jobs = true,
		.clear = "The ports of its hosts counted few errors or none, and little waiting." },
};
/* clang-format on */

const char *const verdict_state_names[] = { "found", "clear", "not_checked" };

void add_host(struct buffer *out, const struct inquiry *inquiry, const char *preposition)
{
	if (inquiry->job->count > 1)
		buffer_printf(out, " %s %s", preposition, inquiry->host->host);
}

void end_with_episode(const struct inquiry *inquiry, struct verdict *verdict)
{
	const struct evidence *host = inquiry->host;
	const struct loss *whole = &host->losses[inquiry->check->loss];
	const struct episode *loss = &whole->episodes[whole->episodes[1].seconds >=
						      thresholds.sole_culprit * whole->seconds];
	double life_ms = (double)host->to_ms - (double)host->from_ms;
	double length_ms = (double)loss->to_ms - (double)loss->from_ms;

	if (loss->from_ms && length_ms < fmax(0.75 * life_ms, life_ms - 60000)) {
		verdict->from_ms = loss->from_ms;
		verdict->to_ms = loss->to_ms;
		buffer_printf(&verdict->text, ", from %s to %s UTC",
			      clock_words(loss->from_ms, inquiry->job->from_ms).text,
			      clock_words(loss->to_ms + 999, loss->from_ms).text);
	}
	buffer_add_char(&verdict->text, '.');
}

static void run_check(const struct job_case *job, const struct check *check,
		      struct verdict *verdict)
{
	struct inquiry inquiry = { check, job, .lack = "the logs lack its CPU time" };
	const struct evidence *worst = NULL;
	size_t found = 0, checked = 0;
	double highest = 0;

	*verdict = (struct verdict){ check, .share = NAN,
				     .host = job->count == 1 ? job->hosts[0]->host : NULL };
	for (size_t i = 0; i < job->count; i++) {
		double measured = NAN;

		inquiry.host = job->hosts[i];
		if (check->holds_for_short_jobs ||
		    inquiry.host->elapsed_s >= thresholds.shortest_job_s)
			measured = check->measure(&inquiry);
		else if (inquiry.host->elapsed_s > 0)
			inquiry.lack = "the logs have under half a second of it: run it for longer";
		checked += is_known(measured);
		found += measured >= check->threshold;
		if (measured >= check->threshold && measured > highest) {
			highest = measured;
			worst = inquiry.host;
		}
	}
	verdict->state = worst				  ? VERDICT_FOUND :
			 checked == job->count && checked ? VERDICT_CLEAR :
							    VERDICT_NOT_CHECKED;
	if (verdict->state == VERDICT_CLEAR) {
		buffer_add(&verdict->text, check->clear);
	} else if (!worst) {
		if (checked)
			buffer_printf(&verdict->text, "on %zu of its %zu hosts, ",
				      job->count - checked, job->count);
		buffer_add(&verdict->text, inquiry.lack);
	} else {
		inquiry.host = worst;
		verdict->host = worst->host;
		check->describe(&inquiry, verdict);
		verdict->weight = check->weight * (verdict->weight ?:
							   is_known(verdict->share) ?
							   verdict->share :
							   1);
		if (found > 1)
			buffer_printf(&verdict->text, " Likewise on %zu more of its hosts.",
				      found - 1);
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
		symptom->state = VERDICT_CLEAR;
		symptom->is_symptom = true;
		symptom->share = NAN;
		symptom->weight = 0;
		buffer_clear(&symptom->culprit);
		buffer_clear(&symptom->advice);
		buffer_clear(&symptom->text);
		buffer_printf(&symptom->text, "What there was of it follows from %s.",
			      causes[i]->check->name);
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
	for (size_t i = 0; i < CHECKS; i++) {
		buffer_free(&verdicts[i].culprit);
		buffer_free(&verdicts[i].text);
		buffer_free(&verdicts[i].advice);
	}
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
