#include "sampler/sampler.h"

#include <malloc.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/bpf/loading.h"
#include "sampler/jobs/job_table.h"
#include "sampler/recorder.h"
#include "sampler/schedule.h"
#include "sampler/service.h"
#include "sampler/signals.h"
#include "sampler/writer/relay.h"

/* How long after the last CPU's tick was due we wake to collect them all. */
#define TICK_GRACE_NS NS_PER_MS
/* Woken later than this, the ticks are too old to stand in one record with /proc as it is now. */
#define TICK_AGE_MAX_NS (20 * NS_PER_MS)

struct sampler {
	const struct settings *settings;
	struct recorder recorder;
	struct signals *signals;
	struct service service;
	struct child child;
	struct schedule schedule;
	uint64_t stop_ns;
	uint64_t records;
	enum write_result last_write;
};

/* Isolated CPUs are set aside for jobs that no wake-up of ours should disturb. */
static void avoid_isolated_cpus(void)
{
	static const char *const lists[] = { "/sys/devices/system/cpu/isolated",
					     "/sys/devices/system/cpu/nohz_full" };
	struct cpuset allowed, isolated;
	size_t removed = 0;

	if (sched_getaffinity(0, sizeof(allowed), (cpu_set_t *)&allowed) < 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		cpuset_read(lists[i], &isolated);
		cpuset_for_each (cpu, &isolated)
			cpuset_remove(&allowed, cpu);
		removed += cpuset_count(&isolated);
	}
	/* With no CPU left this fails, and we stay where we were put. */
	if (removed)
		sched_setaffinity(0, sizeof(allowed), (cpu_set_t *)&allowed);
}

/* False if it is time to stop instead. */
static bool sleep_until(struct sampler *sampler, uint64_t wake_ns)
{
	uint64_t now_ns;

	/* At least once even when late, or signals would starve. */
	do {
		enum wake_reason reason =
			signals_wait(sampler->signals, MIN(wake_ns, sampler->service.next_ping_ns));

		/* Events may wait behind any other signal, and must come before the next record. */
		if (reason != WAKE_TIME)
			sources_notified(sampler->recorder.sources);
		if (reason == WAKE_STOP || (reason == WAKE_CHILD && sampler->child.pid &&
					    child_has_ended(&sampler->child)))
			return false;
		if (reason == WAKE_REOPEN)
			writer_reopen(sampler->recorder.writer);
		now_ns = monotonic_ns();
		service_ping_if_due(&sampler->service, now_ns);
	} while (now_ns < wake_ns);
	return true;
}

static void record(struct sampler *sampler, uint64_t now_ns, uint64_t boundary_ns)
{
	recorder_sample(&sampler->recorder, now_ns, boundary_ns);
	if (schedule_advance(&sampler->schedule, now_ns, wall_offset_ns()))
		notice("the wall clock has stepped; lengths and rates are not affected");
	sampler->signals->activity = ACTIVITY_WRITING;
	sampler->last_write = recorder_write(&sampler->recorder, sampler->schedule.wall_offset_ns);
	sampler->signals->activity = ACTIVITY_SAMPLING;
	sampler->records++;
}

/* Sleeps until the ticks of the next boundary are in. Gives that time, or 0 if we must stop. */
static uint64_t await_ticks(struct sampler *sampler)
{
	struct sources *sources = sampler->recorder.sources;
	struct schedule *schedule = &sampler->schedule;
	struct phase phase = sources_phase(sources);
	uint64_t wake_ns;

	if (sampler->stop_ns < schedule->boundary_ns) {
		sleep_until(sampler, sampler->stop_ns);
		return 0;
	}
	if (phase.wanted) {
		if (!sleep_until(sampler, schedule->boundary_ns))
			return 0;
		sources_set_phase(sources, schedule->boundary_ns);
		phase = sources_phase(sources);
	}
	wake_ns = schedule->boundary_ns + phase.spread_ns + TICK_GRACE_NS;
	return sleep_until(sampler, wake_ns) ? wake_ns : 0;
}

static void note_command(const struct sampler *sampler, enum cgroup_event_kind kind)
{
	if (sampler->settings->sources.command)
		job_table_note_command(sources_job_table(sampler->recorder.sources), kind);
}

static void sample_until_stopped(struct sampler *sampler)
{
	struct schedule *schedule = &sampler->schedule;
	uint64_t wake_ns;

	while ((wake_ns = await_ticks(sampler))) {
		uint64_t now_ns = monotonic_ns(), late_ns = now_ns - wake_ns;
		bool is_last;

		sampler->recorder.lost_records += schedule_catch_up(schedule, late_ns);
		is_last = schedule->boundary_ns >= sampler->stop_ns;
		record(sampler, now_ns,
		       late_ns % schedule->interval_ns < TICK_AGE_MAX_NS ? schedule->boundary_ns :
									   0);
		if (is_last || sampler->records == sampler->settings->record_limit ||
		    sampler->last_write == WRITE_HOPELESS)
			return;
	}
	note_command(sampler, JOB_REMOVED);
	record(sampler, monotonic_ns(), 0);
}

static int start(struct sampler *sampler, struct error *err)
{
	const struct settings *settings = sampler->settings;
	bool has_end = settings->record_limit || settings->duration_ns || settings->command ||
		       settings->sources.command;
	struct recorder *recorder = &sampler->recorder;
	uint64_t start_ns;

	loading_set_verbose(settings->verbose);
	if (settings->command &&
	    relay_fork_command(&sampler->child, settings->command, settings->log_pattern, err) < 0)
		return -1;
	avoid_isolated_cpus();
	if (settings->shows_lines && viewer_start(&recorder->viewer, err) < 0)
		return -1;
	signals_start(sampler->signals, sampler->child.pid);
	if (recorder_open_sources(recorder, err) < 0)
		return -1;
	/* libbpf has freed the kernel's type information, which is larger than all the rest. */
	malloc_trim(0);

	start_ns = monotonic_ns();
	sampler->schedule =
		schedule_start(settings->sources.interval_ns, !has_end, start_ns, wall_offset_ns());
	sampler->stop_ns = settings->duration_ns ? start_ns + settings->duration_ns : UINT64_MAX;
	if (has_end)
		sources_set_phase(recorder->sources, start_ns);
	/* Not start_ns: setting the phase of hundreds of CPUs takes milliseconds. */
	recorder_sample(recorder, monotonic_ns(), 0);
	sampler->signals->activity = ACTIVITY_WRITING;
	if (recorder_open_log(recorder, schedule_wall_ms(&sampler->schedule, start_ns), err) < 0)
		return -1;
	sampler->signals->activity = ACTIVITY_SAMPLING;
	note_command(sampler, JOB_MADE);
	sources_announce(recorder->sources);
	sampler->service = service_announce_ready();
	if (sampler->child.pid)
		child_release(&sampler->child);
	if (settings->sources.command)
		child_release(&settings->sources.command->child);
	return 0;
}

int sampler_run(const struct settings *settings)
{
	/* Its thread outlives this function. */
	static struct signals signals;
	struct sampler sampler = {
		.settings = settings,
		.recorder.settings = settings,
		.signals = &signals,
	};
	struct error err;

	if (start(&sampler, &err) < 0) {
		error_print(&err);
		recorder_close(&sampler.recorder);
		return EXIT_FAILURE;
	}
	sample_until_stopped(&sampler);
	if (sampler.last_write == WRITE_FAILED)
		notice("the end of the run could not be written to the log");
	signals.activity = ACTIVITY_WRITING;
	recorder_print_total(&sampler.recorder);
	signals.activity = ACTIVITY_SAMPLING;
	recorder_close(&sampler.recorder);
	fd_close(&sampler.service.fd);

	signals.activity = ACTIVITY_AWAITING_COMMAND;
	if (sampler.child.pid) {
		int status = child_wait(&sampler.child);

		signals.activity = ACTIVITY_WRITING;
		relay_drain();
		if (status != EXIT_SUCCESS)
			return status;
	}
	return sampler.last_write == WRITE_DONE ? EXIT_SUCCESS : EXIT_FAILURE;
}
