#include "report/diagnosis/time_parts.h"

#include <math.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "report/diagnosis/words.h"

#define SHOWN_SHARE 0.01
#define AWAKE_SHARE 0.01
#define SHOWN_SECONDS 0.005
#define COVERED_SHARE 0.95
#define HOSTS_NAMED_MAX 3

static double sum_over_hosts(const struct job_case *job, enum quantity quantity)
{
	double sum = NAN;

	for (size_t i = 0; i < job->count; i++)
		add_known(&sum, job->hosts[i]->job[quantity]);
	return sum;
}

/* Shares of the little time that such a job was awake would mislead. */
static bool slept_throughout(const struct job_case *job)
{
	double elapsed_s = 0;

	for (size_t i = 0; i < job->count; i++)
		elapsed_s = fmax(elapsed_s, job->hosts[i]->elapsed_s);
	return is_known(job->lost_s[TIME_BLOCKED]) &&
	       job->wanted_s + job->lost_s[TIME_BLOCKED] < AWAKE_SHARE * elapsed_s;
}

size_t job_time_parts(const struct job_case *job, struct time_part parts[TIME_PARTS_MAX])
{
	const double *binary_s = job->binary_s, *lost_s = job->lost_s;
	double libraries_s =
		binary_s[BINARY_MPI] + binary_s[BINARY_OPENMP] + binary_s[BINARY_MATHS];
	bool has_profile = libraries_s + binary_s[BINARY_KERNEL] + binary_s[BINARY_OTHER] > 0;
	double kernel_s = has_profile ? binary_s[BINARY_KERNEL] : sum_over_hosts(job, Q_SYSTEM);
	double kept = 1 - share_of(lost_s[TIME_STEAL], job->run_s);
	double explained_s = or_zero(lost_s[TIME_NEIGHBOUR]) + or_zero(lost_s[TIME_THROTTLED]) +
			     or_zero(lost_s[TIME_PINNING]) + or_zero(lost_s[TIME_CROWDED]);
	const struct time_part all[] = {
		{ "running",
		  has_profile	     ? "in its own code" :
		  is_known(kernel_s) ? "in user mode" :
				       "on a CPU",
		  .seconds = kept * (job->run_s - libraries_s - or_zero(kernel_s)) },
		{ "running", "in maths libraries", .seconds = kept * binary_s[BINARY_MATHS] },
		{ "running", "in MPI", .seconds = kept * binary_s[BINARY_MPI] },
		{ "running", "in the OpenMP runtime", .seconds = kept * binary_s[BINARY_OPENMP] },
		{ "running", "in the kernel", .seconds = kept * kernel_s },
		{ "waiting", "behind other tasks", .seconds = lost_s[TIME_NEIGHBOUR] },
		{ "waiting", "behind its own threads",
		  .seconds = lost_s[TIME_PINNING] + lost_s[TIME_CROWDED] },
		{ "waiting", "for its quota", .seconds = lost_s[TIME_THROTTLED] },
		{ "waiting", "for the hypervisor", .seconds = lost_s[TIME_STEAL] },
		{ "waiting", "for a CPU, cause unknown",
		  .seconds = job->wanted_s - job->run_s - explained_s },
		{ "blocked", "on I/O", .seconds = lost_s[TIME_BLOCKED] },
	};
	size_t count = 0;

	/* Without its wait, as in logs of 0.2.0, running would pass for all of its time. */
	if (slept_throughout(job) || !is_known(sum_over_hosts(job, Q_WAIT)))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		parts[count] = all[i];
		parts[count].share =
			share_of(all[i].seconds, job->wanted_s + or_zero(lost_s[TIME_BLOCKED]));
		count += parts[count].share >= SHOWN_SHARE && all[i].seconds >= SHOWN_SECONDS;
	}
	return count;
}

static bool has_gaps(const struct job_case *job)
{
	for (size_t i = 0; i < job->count; i++) {
		const struct evidence *host = job->hosts[i];
		double life_s = (double)host->to_ms / 1000 - host->job[Q_START];

		if (!(host->elapsed_s >= COVERED_SHARE * life_s - 0.1))
			return true;
	}
	return false;
}

void job_describe(const struct job_case *job, struct buffer *out)
{
	struct value owner = job_total_value(job->total, JOB_OWNER);

	if (state_has_number(owner.state)) {
		buffer_add_owner(out, owner);
		buffer_add(out, ", ");
	}
	if (job->cores)
		buffer_printf(out, "%zu core%s ", job->cores, plural_s((double)job->cores));
	buffer_add(out, "on ");
	if (job->count > HOSTS_NAMED_MAX)
		buffer_printf(out, "%zu hosts", job->count);
	for (size_t i = 0; job->count <= HOSTS_NAMED_MAX && i < job->count; i++)
		buffer_printf(out, "%s%s",
			      !i		 ? "" :
			      i + 1 < job->count ? ", " :
						   " and ",
			      job->hosts[i]->host);
	buffer_printf(out, ", %s from %s UTC", duration_words(job_length_s(job)).text,
		      clock_words(job->from_ms, 0).text);
	if (has_gaps(job))
		buffer_add(out, "; the records cover only a part of it");
	else if (!is_known(sum_over_hosts(job, Q_END)))
		buffer_add(out, "; the records do not have its end");
}

void job_describe_use(const struct job_case *job, struct buffer *out)
{
	double rss = sum_over_hosts(job, Q_RSS), peak = sum_over_hosts(job, Q_MEMORY_PEAK);
	double read = sum_over_hosts(job, Q_FILE_READ),
	       written = sum_over_hosts(job, Q_FILE_WRITTEN);

	if (slept_throughout(job))
		buffer_add(out, "It slept nearly all the time");
	else if (job->wanted_s)
		buffer_printf(out, "It kept %s cores busy", cores_words(job->busy_cores).text);
	else
		return;
	if (rss > 0)
		buffer_printf(out, ", with up to %s resident", bytes_words(rss).text);
	else if (peak > 0)
		buffer_printf(out, ", with up to %s of memory and file cache",
			      bytes_words(peak).text);
	buffer_add_char(out, '.');
	if (is_known(read + written))
		buffer_printf(out, " It read %s and wrote %s.", bytes_words(read).text,
			      bytes_words(written).text);
}
