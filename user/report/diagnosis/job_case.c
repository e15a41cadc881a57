#include "report/diagnosis/job_case.h"

#include <math.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"
#include "report/diagnosis/thresholds.h"

double evidence_binary_s(const struct evidence *host, enum binary_kind kind)
{
	double samples = 0;

	for (size_t i = 0; i < ARRAY_SIZE(host->samples); i++)
		samples += host->samples[i];
	return samples >= PROFILE_SAMPLES_MIN ? host->run_s * host->samples[kind] / samples : NAN;
}

static void scale_spread(struct spread *spread, double factor)
{
	spread->sum *= factor;
	spread->most *= factor;
	spread->noise *= factor;
}

struct balance job_case_workers(const struct job_case *job, const struct evidence *host,
				enum worker kind)
{
	struct balance balance = kind == WORKER_RANK ? host->ranks : host->cores;

	if (host->elapsed_s < SHORTEST_JOB_S)
		return (struct balance){ 0 };
	if (kind == WORKER_HOST) {
		/* A host that was given fewer cores is meant to do less. */
		double cores = host->is_allocated ? host->capacity_s / host->elapsed_s : 1;

		balance = (struct balance){ .of_job = 1 };
		spread_add(&balance.work, "",
			   (host->run_s - or_zero(evidence_binary_s(host, BINARY_MPI))) / cores, 0);
		spread_add(&balance.demand, "", evidence_wanted_s(host) / cores, 0);
	}
	scale_spread(&balance.work, 1 / host->elapsed_s);
	scale_spread(&balance.demand, 1 / host->elapsed_s);
	return balance;
}

static void join_spreads(struct spread *all, const struct spread *part)
{
	all->count += part->count;
	all->sum += part->sum;
	all->most = fmax(all->most, part->most);
}

static int compare_doubles(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) -
	       (*(const double *)left < *(const double *)right);
}

static double typical_clock(const struct job_case *job)
{
	AUTO_FREE double *clocks = xcalloc(job->count + 1, sizeof(*clocks));
	size_t count = 0;

	for (size_t i = 0; i < job->count; i++) {
		if (strcmp(job->hosts[i]->run->cpu_name, job->hosts[0]->run->cpu_name) != 0)
			return NAN;
		if (is_known(job->hosts[i]->clock.mhz))
			clocks[count++] = job->hosts[i]->clock.mhz;
	}
	qsort(clocks, count, sizeof(*clocks), compare_doubles);
	return count > 1 ? clocks[count / 2] : NAN;
}

static void add_host(struct job_case *job, const struct evidence *host)
{
	job->from_ms = job->from_ms ? MIN(job->from_ms, host->from_ms) : host->from_ms;
	job->to_ms = MAX(job->to_ms, host->to_ms);
	job->run_s += host->run_s;
	job->wanted_s += evidence_wanted_s(host);
	job->capacity_s += host->capacity_s;
	job->busy_cores += share_of(host->run_s, host->elapsed_s);
	job->cores += host->most_cores;
	for (size_t kind = 0; kind < TIME_KINDS; kind++)
		add_known(&job->lost_s[kind], host->losses[kind].seconds);
	for (enum binary_kind kind = 0; kind < ARRAY_SIZE(job->binary_s); kind++)
		job->binary_s[kind] += or_zero(evidence_binary_s(host, kind));
	for (enum worker kind = 0; kind < WORKER_KINDS; kind++) {
		struct balance part = job_case_workers(job, host, kind), *all = &job->workers[kind];

		join_spreads(&all->work, &part.work);
		join_spreads(&all->demand, &part.demand);
		all->has_mpi |= part.has_mpi;
		all->of_job += part.of_job * host->run_s;
	}
}

void job_case_sum(struct job_case *job)
{
	for (size_t kind = 0; kind < TIME_KINDS; kind++)
		job->lost_s[kind] = NAN;
	for (size_t i = 0; i < job->count; i++)
		add_host(job, job->hosts[i]);
	for (enum worker kind = 0; kind < WORKER_KINDS; kind++)
		job->workers[kind].of_job =
			fmin(1, share_of(job->workers[kind].of_job, job->run_s));
	job->typical_mhz = typical_clock(job);
}

void buffer_add_owner(struct buffer *out, struct value uid)
{
	/* Each look-up may ask a directory server. */
	static struct index names;
	struct index_entry *name;

	if (!state_has_number(uid.state)) {
		buffer_add_char(out, '-');
		return;
	}
	name = index_entry(&names, KEY_OF(uid.count));
	if (!name->item) {
		const struct passwd *user = uid.count < UINT32_MAX ? getpwuid((uid_t)uid.count) :
								     NULL;

		name->item = user ? xstrdup(user->pw_name) :
				    xasprintf("%llu", (unsigned long long)uid.count);
	}
	buffer_add_printable(out, name->item);
}
