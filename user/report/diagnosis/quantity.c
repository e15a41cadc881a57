#include "report/diagnosis/quantity.h"

#include <math.h>

#include "lib/base/alloc.h"
#include "lib/model/gpu.h"
#include "lib/model/job.h"
#include "lib/model/profile.h"

const char *const quantity_names[QUANTITIES] = {
	[Q_CPU] = JOB_CPU_TIME,
	[Q_SYSTEM] = TASK_SYSTEM_TIME,
	[Q_WAIT] = TASK_WAIT,
	[Q_THROTTLED] = JOB_THROTTLED,
	[Q_IO_WAIT] = TASK_IO_WAIT,
	[Q_FILE_READ] = JOB_FILE_READ,
	[Q_FILE_WRITTEN] = JOB_FILE_WRITTEN,
	[Q_READS] = TASK_READS,
	[Q_WRITES] = TASK_WRITES,
	[Q_MAJOR_FAULTS] = TASK_MAJOR_FAULTS,
	[Q_OOM_KILLS] = TASK_OOM_KILLS,
	[Q_QUOTA] = JOB_CPU_QUOTA,
	[Q_THREADS] = TASK_THREADS,
	[Q_BLOCKED_THREADS] = TASK_BLOCKED_THREADS,
	[Q_RSS] = TASK_RSS,
	[Q_SWAP] = TASK_SWAP,
	[Q_MEMORY_PEAK] = JOB_MEMORY_PEAK,
	[Q_MEMORY_LIMIT] = JOB_MEMORY_LIMIT,
	[Q_ALLOWED_CPUS] = TASK_ALLOWED_CPUS,
	[Q_START] = JOB_START,
	[Q_END] = JOB_END,
	[Q_ALLOCATED] = JOB_CPU_ALLOCATED,
	[Q_ALLOWED] = JOB_CPU_ALLOWED,
	[Q_JOB_NUMBER] = JOB_NUMBER,
	[Q_LAST_CPU] = PROCESS_LAST_CPU,
	[Q_KILLED] = VICTIM_TIME,
	[Q_SAMPLES] = PROFILE_SAMPLES,
	[Q_IDLE] = "idle_s",
	[Q_IDLE_FOR_IO] = "iowait_s",
	[Q_STEAL] = "steal_s",
	[Q_SWAPPED_IN] = "swap_in_bytes",
	[Q_SWAPPED_OUT] = "swap_out_bytes",
	[Q_SWAP_TOTAL] = "swap_total_bytes",
	[Q_READ_TIME] = "read_s",
	[Q_WRITE_TIME] = "write_s",
	[Q_METADATA_TIME] = "metadata_s",
	[Q_BUSY] = GPU_BUSY,
	[Q_HELD] = JOB_GPU_HELD,
	[Q_GPU_MEMORY] = GPU_MEMORY,
	[Q_XMIT_BYTES] = "xmit_bytes",
	[Q_XMIT_WAIT] = "xmit_wait",
	[Q_LINK_DOWNED] = "link_downed",
	[Q_LINK_RECOVERIES] = "link_error_recoveries",
	[Q_INTEGRITY_ERRORS] = "local_link_integrity_errors",
	[Q_BUFFER_OVERRUNS] = "excessive_buffer_overruns",
	[Q_SYMBOL_ERRORS] = "symbol_errors",
	[Q_RCV_ERRORS] = "rcv_errors",
	[Q_XMIT_DISCARDS] = "xmit_discards",
};

struct view view_of(struct index *schemas, const struct block *block)
{
	struct index_entry *entry = index_entry(schemas, ADDRESS_KEY(block->schema));
	short *fields = entry->item;

	if (!fields) {
		fields = entry->item = xcalloc(QUANTITIES, sizeof(*fields));
		for (size_t i = 0; i < QUANTITIES; i++)
			fields[i] = (short)schema_find_field(block->schema, quantity_names[i]);
	}
	return (struct view){ block, fields };
}

double view_at(struct view view, size_t row, enum quantity quantity)
{
	struct value value;

	if (!view_has(view, quantity) || row >= view.block->row_count)
		return NAN;
	value = block_values(view.block, row)[view.fields[quantity]];
	if (!state_has_number(value.state))
		return NAN;
	return field_number(&view.block->schema->fields[view.fields[quantity]], value);
}
