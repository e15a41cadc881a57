#include "sampler/sources/gpu/holders.h"

#include "lib/base/clock.h"
#include "lib/model/gpu.h"
#include "lib/model/job.h"
#include "sampler/jobs/job_table.h"

enum { HELD, BUSY, MEMORY, PROCESSES, FIELD_TOTAL };

static const struct field fields[FIELD_TOTAL] = {
	[HELD] = { .name = JOB_GPU_HELD, .decimals = 6 },
	[BUSY] = { .name = GPU_BUSY, .decimals = 6 },
	[MEMORY] = { .name = GPU_MEMORY, .kind = FIELD_LEVEL },
	[PROCESSES] = { .name = "processes", .kind = FIELD_LEVEL },
};

void holders_init(struct holders *holders, const struct job_table *jobs, struct run *run)
{
	holders->jobs = jobs;
	if (jobs)
		holders->schema =
			run_add_schema(run, schema_new(JOB_GPU_SCOPE, NULL, fields, FIELD_TOTAL));
}

void holders_add_rows(const struct holders *holders, const char *gpu_name,
		      const struct gpu_report *report, struct record *rec)
{
	size_t first = rec->block_count;

	for (size_t i = 0; holders->jobs && i < report->process_count; i++) {
		const struct gpu_process *process = &report->processes[i];
		const struct job *job = job_table_find_pid(holders->jobs, (int)process->pid);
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
		values = record_add_values(rec, holders->schema, name, report->elapsed_ns);
		/* The job may have come to the GPU during the interval. */
		values[HELD] = (struct value){ report->elapsed_ns / NS_PER_US, STATE_SCALED };
		values[BUSY] = report->values[VALUE_BUSY];
		values[MEMORY] = process->memory_bytes;
		values[PROCESSES] = value_ok(1);
	}
}
