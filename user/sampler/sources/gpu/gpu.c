/* The source of GPUs: keeps the helper running unless paused, and makes rows of its reports. */
#include "lib/model/gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/backoff.h"
#include "lib/model/job.h"
#include "sampler/jobs/job_table.h"
#include "sampler/sources/gpu/process.h"
#include "sampler/sources/pause.h"
#include "sampler/sources/worker.h"

/* Without its persistence daemon, NVIDIA's driver takes seconds to start. We go on after this. */
#define START_WAIT_NS (5 * NS_PER_S)
#define SILENCE_TOLD_AFTER_NS (2 * NS_PER_S)
#define SILENCE_MAX_NS (120 * NS_PER_S)
#define RETRY_MAX_NS (300 * NS_PER_S)

#define LEVEL .kind = FIELD_LEVEL
#define SHARE_OF_TIME .across = ACROSS_MEAN, .decimals = 6, .at_most = "1.01*time"

static const struct field fields[GPU_VALUES] = {
	[VALUE_BUSY] = { .name = GPU_BUSY, SHARE_OF_TIME },
	[VALUE_MEMORY] = { .name = GPU_MEMORY, LEVEL, .at_most = "memory_total_bytes" },
	[VALUE_MEMORY_TOTAL] = { .name = "memory_total_bytes", .kind = FIELD_LAST },
	[VALUE_POWER_MW] = { "power_watts", "watts", LEVEL, .decimals = 3, .at_most = "1e5" },
	[VALUE_ENERGY_UJ] = { "energy_joules", "joules", .decimals = 6, .at_most = "1e5*(time+1)" },
	[VALUE_TEMPERATURE_MC] = { "temperature_celsius", "celsius", LEVEL, .across = ACROSS_MAX,
				   .decimals = 3, .at_most = "200" },
	[VALUE_CLOCK_HZ] = { "clock_hz", "Hz", LEVEL, .across = ACROSS_MEAN },
	[VALUE_THROTTLED + THROTTLED_BY_POWER] = { .name = "power_throttled_s", SHARE_OF_TIME },
	[VALUE_THROTTLED + THROTTLED_BY_HEAT] = { .name = "thermal_throttled_s", SHARE_OF_TIME },
	[VALUE_THROTTLED + THROTTLED_OTHERWISE] = { .name = "other_throttled_s", SHARE_OF_TIME },
};

enum { HELD, BUSY, MEMORY, PROCESSES, HOLDER_FIELDS };

static const struct field holder_fields[HOLDER_FIELDS] = {
	[HELD] = { .name = JOB_GPU_HELD, .decimals = 6 },
	[BUSY] = { .name = GPU_BUSY, .decimals = 6 },
	[MEMORY] = { .name = GPU_MEMORY, .kind = FIELD_LEVEL },
	[PROCESSES] = { .name = "processes", .kind = FIELD_LEVEL },
};

static const struct error silence = {
	.cause = "no answer comes in time",
	.cure = "see whether the driver hangs, or choose a longer interval",
};

struct gpu {
	struct gpu_report report; /* its latest */
	uint64_t used_request, used_ns; /* of the last report that came in time */
	struct fault fault;
};

struct gpus {
	const struct schema *schema, *holder_schema;
	const struct job_table *jobs; /* NULL if no source follows jobs */
	struct pause *pause;
	bool is_paused;
	struct helper_process helper;
	bool has_names; /* from the present helper */
	uint64_t heard_ns;
	struct backoff backoff;
	struct error problem; /* why no helper works, while the back-off is failing */
	uint64_t request;
	struct gpu_names names;
	struct gpu *items;
};

static void fail(struct gpus *gpus, const struct error *problem)
{
	struct error message = gpus->problem = *problem;

	helper_stop(&gpus->helper);
	error_prefix(&message, "the values of the GPUs are missing");
	/* At the start, the failure to open says it. */
	if (!backoff_is_failing(&gpus->backoff) && gpus->schema)
		error_print(&message);
	backoff_fail(&gpus->backoff, monotonic_ns(), 0, RETRY_MAX_NS);
}

/* Not while the last one is stuck in the driver: they would pile up there. */
static void start_if_due(struct gpus *gpus)
{
	struct error err;

	if (gpus->is_paused || gpus->helper.fd >= 0 || !helper_is_gone(&gpus->helper) ||
	    !backoff_due(&gpus->backoff, monotonic_ns()))
		return;
	gpus->has_names = false;
	gpus->heard_ns = monotonic_ns();
	if (helper_start(&gpus->helper, &err) < 0)
		fail(gpus, &err);
}

/* Also called when the helper has ended, by SIGCHLD. */
static void gpus_notified(void *state)
{
	struct gpus *gpus = state;

	/* A second look at the pause would give up our claim while the GPUs are still open. */
	if (!gpus->is_paused || helper_is_gone(&gpus->helper))
		gpus->is_paused = pause_update(gpus->pause);
	if (gpus->is_paused) {
		helper_stop(&gpus->helper);
		/* The pause may be for mending what made the helper fail. */
		gpus->backoff.retry_ns = 0;
	}
	if (gpus->is_paused && helper_is_gone(&gpus->helper))
		pause_release(gpus->pause);
	if (!backoff_is_failing(&gpus->backoff))
		start_if_due(gpus);
}

/* True with a message. */
static bool receive(struct gpus *gpus, void *message, size_t size, uint64_t deadline_ns)
{
	int result;

	if (gpus->helper.fd < 0)
		return false;
	result = helper_receive(&gpus->helper, message, size, deadline_ns);
	if (result > 0)
		gpus->heard_ns = monotonic_ns();
	if (result < 0)
		fail(gpus, &(struct error){ "the process that reads them has died",
					    "look for the driver's messages in dmesg" });
	return result > 0;
}

static void receive_names(struct gpus *gpus, uint64_t deadline_ns)
{
	struct gpu_names names;

	if (gpus->has_names || !receive(gpus, &names, sizeof(names), deadline_ns))
		return;
	if (!names.count) {
		fail(gpus, &names.problem);
		return;
	}
	gpus->names = names;
	gpus->has_names = true;
	free(gpus->items);
	gpus->items = xcalloc(names.count, sizeof(*gpus->items));
	for (size_t i = 0; i < names.count; i++)
		gpus->items[i] =
			(struct gpu){ .report.request = gpus->request, .used_ns = gpus->heard_ns };
}

/* A GPU that has yet to answer an earlier request is not waited for. */
static bool is_any_awaited(const struct gpus *gpus)
{
	for (size_t i = 0; i < gpus->names.count; i++)
		if (gpus->items[i].report.request + 1 == gpus->request)
			return true;
	return false;
}

static void receive_reports(struct gpus *gpus, uint64_t deadline_ns)
{
	struct gpu_report report;

	while (gpus->has_names &&
	       receive(gpus, &report, sizeof(report), is_any_awaited(gpus) ? deadline_ns : 0)) {
		gpus->items[report.gpu].report = report;
		if (backoff_is_failing(&gpus->backoff))
			notice("the GPUs are read again");
		gpus->backoff = (struct backoff){ 0 };
	}
}

static void gpus_request(void *state, const struct sampling *sample)
{
	struct gpus *gpus = state;

	/* No signal tells of its end if our parent left SIGCHLD ignored. */
	if (gpus->is_paused && gpus->helper.pid)
		gpus_notified(gpus);
	start_if_due(gpus);
	receive_names(gpus, 0);
	receive_reports(gpus, 0);
	gpus->request++;
	if (gpus->has_names)
		helper_request(&gpus->helper, gpus->request);
}

/* Makes a report cover the record's time, of which the helper's is a moment late. */
static void fit_report(struct gpu_report *report, bool follows_last, uint64_t elapsed_ns)
{
	for (int i = 0; i < GPU_VALUES; i++) {
		struct value *value = &report->values[i];

		/* What was counted until a report that came too late was dropped with that. */
		if (!follows_last && (fields[i].kind == FIELD_COUNT || i == VALUE_POWER_MW))
			value->state = state_worse(value->state, STATE_PARTIAL);
		if (i == VALUE_BUSY || i >= VALUE_THROTTLED)
			value->count =
				count_share(value->count, elapsed_ns, report->elapsed_ns ?: 1);
	}
	report->elapsed_ns = elapsed_ns;
}

/* A block JOB/GPU for each job with a process on the GPU. Those of no job are of `other`. */
static void add_holders(const struct gpus *gpus, const char *gpu_name,
			const struct gpu_report *report, struct record *rec)
{
	size_t first = rec->block_count;

	for (size_t i = 0; gpus->jobs && i < report->process_count; i++) {
		const struct gpu_process *process = &report->processes[i];
		const struct job *job = job_table_find_pid(gpus->jobs, (int)process->pid);
		char name[NAME_MAX_BYTES + 1];
		size_t block = first;
		struct value *values;

		snprintf(name, sizeof(name), "%.*s/%.*s", NAME_MAX_BYTES - GPU_NAME_BYTES,
			 job ? job->id : JOB_OTHER, GPU_NAME_BYTES - 1, gpu_name);
		while (block < rec->block_count && strcmp(rec->blocks[block].name, name) != 0)
			block++;
		if (block < rec->block_count) {
			values = rec->blocks[block].values;
			values[MEMORY] = value_sum(values[MEMORY], process->memory_bytes);
			values[PROCESSES].count++;
			continue;
		}
		values = record_add_values(rec, gpus->holder_schema, name, report->elapsed_ns);
		/* The job may have come to the GPU during the interval. */
		values[HELD] = (struct value){ report->elapsed_ns / NS_PER_US, STATE_SCALED };
		values[BUSY] = report->values[VALUE_BUSY];
		values[MEMORY] = process->memory_bytes;
		values[PROCESSES] = value_ok(1);
	}
}

static void add_rows(struct gpus *gpus, size_t index, struct sampling *sample)
{
	const char *name = gpus->names.names[index];
	struct gpu *gpu = &gpus->items[index];
	struct gpu_report *report = &gpu->report;
	uint64_t elapsed_ns = sample->now_ns - sample->previous_ns;
	bool follows_last = gpu->used_request + 1 == gpus->request;

	if (report->request != gpus->request) {
		record_add_values(sample->record, gpus->schema, name, elapsed_ns);
		if (gpus->helper.fd >= 0 && gpus->has_names &&
		    sample->now_ns > gpu->used_ns + SILENCE_TOLD_AFTER_NS)
			fault_tell(&gpu->fault, name, READ_FAILED, &silence);
		return;
	}
	fit_report(report, follows_last,
		   follows_last ? elapsed_ns : MIN(elapsed_ns, report->elapsed_ns));
	gpu->used_request = gpus->request;
	gpu->used_ns = sample->now_ns;
	memcpy(record_add_values(sample->record, gpus->schema, name, report->elapsed_ns),
	       report->values, sizeof(report->values));
	add_holders(gpus, name, report, sample->record);
	fault_tell(&gpu->fault, name, report->problem.cause[0] ? READ_INCOMPLETE : READ_COMPLETE,
		   &report->problem);
}

static void gpus_sample(void *state, struct sampling *sample)
{
	struct gpus *gpus = state;

	receive_reports(gpus, sample->deadline_ns);
	for (size_t i = 0; i < gpus->names.count; i++)
		add_rows(gpus, i, sample);
	/* By the sample before, as the interval may be longer than the limit. */
	if (gpus->helper.fd >= 0 && sample->previous_ns > gpus->heard_ns + SILENCE_MAX_NS)
		fail(gpus, &silence);
}

static void gpus_check(void *state, struct checklist *list)
{
	const struct gpus *gpus = state;

	if (!gpus->names.count)
		list->add(list, "gpu", "paused", gpus->is_paused ? NULL : &silence);
	for (size_t i = 0; i < gpus->names.count; i++) {
		const struct gpu *gpu = &gpus->items[i];
		const struct error *problem = gpu->report.problem.cause[0] ? &gpu->report.problem :
									     NULL;

		list->add(list, gpus->names.names[i], gpu->report.description,
			  gpu->used_request == gpus->request ? problem : &silence);
	}
}

static int gpus_open(const struct source_config *cfg, struct run *run, void **state,
		     struct error *err)
{
	struct gpus *gpus = *state = xcalloc(1, sizeof(*gpus));
	uint64_t deadline_ns = monotonic_ns() + START_WAIT_NS;

	gpus->helper.fd = -1;
	gpus->pause = pause_new(PAUSE_GPUS);
	gpus_notified(gpus);
	receive_names(gpus, deadline_ns);
	if (backoff_is_failing(&gpus->backoff)) {
		*err = gpus->problem;
		return -1;
	}
	gpus->schema = run_add_schema(run, schema_new(GPU_SCOPE, NULL, fields, GPU_VALUES));
	gpus->jobs = cfg->shared->job_table;
	if (gpus->jobs)
		gpus->holder_schema = run_add_schema(run, schema_new(JOB_GPU_SCOPE, NULL,
								     holder_fields, HOLDER_FIELDS));
	gpus_request(gpus, NULL);
	receive_reports(gpus, deadline_ns);
	for (size_t i = 0; i < gpus->names.count; i++) {
		AUTO_FREE char *key = xasprintf("gpu.%s", gpus->names.names[i]);

		if (gpus->items[i].report.description[0])
			run_add_fact(run, key, gpus->items[i].report.description);
	}
	return 0;
}

static void gpus_announce(void *state)
{
	const struct gpus *gpus = state;

	if (!gpus->has_names && !gpus->is_paused && !backoff_is_failing(&gpus->backoff))
		notice("the GPUs' driver does not answer yet; their rows begin once it does");
}

static void gpus_close(void *state)
{
	struct gpus *gpus = state;

	helper_stop(&gpus->helper);
	pause_free(gpus->pause);
	free(gpus->items);
	free(gpus);
}

const struct source_ops gpu_source = {
	.name = "gpu",
	.open = gpus_open,
	.announce = gpus_announce,
	.request = gpus_request,
	.sample = gpus_sample,
	.notified = gpus_notified,
	.check = gpus_check,
	.close = gpus_close,
};
