/* Finds the hardware events that tasks have opened for themselves, and tells when one is opened. */
#include <linux/bpf.h>
#include <linux/perf_event.h>

#include "kernel_types.h"
#include "table.h"
#include "task_event.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define PERF_HW_CONTEXT 0

struct list_head___perf {
	struct list_head___perf *next;
} KERNEL_TYPE;

struct pmu___perf {
	int task_ctx_nr;
} KERNEL_TYPE;

struct hw_perf_event___perf {
	void *target;
} KERNEL_TYPE;

struct perf_event___perf {
	struct list_head___perf event_entry;
	struct pmu___perf *pmu;
	struct perf_event_attr attr;
	struct hw_perf_event___perf hw;
	struct perf_event___perf *parent;
	int cpu;
} KERNEL_TYPE;

struct perf_event_context___perf {
	struct list_head___perf event_list;
} KERNEL_TYPE;

struct task_struct___perf {
	int pid;
	struct perf_event_context___perf *perf_event_ctxp;
} KERNEL_TYPE;

/* Before Linux 6.2 hardware events had a context of their own. */
struct task_struct___two_contexts {
	struct perf_event_context___perf *perf_event_ctxp[2];
} KERNEL_TYPE;

struct pt_regs___x86 {
	unsigned long di;
} KERNEL_TYPE;

struct pt_regs___arm64 {
	__u64 regs[31];
} KERNEL_TYPE;

/* The contexts of an iterator have a fixed layout. */
struct iterator_step {
	struct {
		struct seq_file *seq;
	} * meta;
	struct task_struct___perf *task;
};

RING_BUFFER(openings, 1); /* libbpf makes it a page */

static __always_inline int is_hardware(struct perf_event___perf *event)
{
	struct pmu___perf *pmu = BPF_CORE_READ(event, pmu);

	return pmu && BPF_CORE_READ(pmu, task_ctx_nr) == PERF_HW_CONTEXT;
}

static __always_inline void *first_argument(void *regs)
{
	struct pt_regs___x86 *x86 = regs;
	struct pt_regs___arm64 *arm64 = regs;

	return (void *)(bpf_core_field_exists(x86->di) ? BPF_CORE_READ(x86, di) :
							 BPF_CORE_READ(arm64, regs[0]));
}

/*
 * It runs only when a perf event is made. The tracepoint of perf_event_open would slow all system
 * calls down, and older kernels let no function of perf itself be probed.
 */
SEC("kprobe/security_perf_event_alloc")
int on_open(void *regs)
{
	struct perf_event___perf *event = first_argument(regs);
	char nothing = 0;

	/* What a child inherits has been looked at in its parent. */
	if (BPF_CORE_READ(event, hw.target) && !BPF_CORE_READ(event, parent) && is_hardware(event))
		bpf_ringbuf_output(&openings, &nothing, sizeof(nothing), 0);
	return 0;
}

static __always_inline struct perf_event_context___perf *context_of(struct task_struct___perf *task)
{
	struct task_struct___two_contexts *old = (void *)task;

	if (bpf_core_field_exists(task->perf_event_ctxp))
		return BPF_CORE_READ(task, perf_event_ctxp);
	return BPF_CORE_READ(old, perf_event_ctxp[PERF_HW_CONTEXT]);
}

SEC("iter/task")
int list_events(struct iterator_step *step)
{
	struct seq_file *out = step->meta->seq;
	struct task_struct___perf *task = step->task;
	struct perf_event_context___perf *context = task ? context_of(task) : NULL;
	struct list_head___perf *head, *entry;
	struct task_event found = { 0 };
	struct perf_event_attr attr;

	if (!context)
		return 0;
	found.tid = BPF_CORE_READ(task, pid);
	entry = head = &context->event_list;
	for (int i = 0; i < TASK_EVENTS_MAX; i++) {
		struct perf_event___perf *event;

		entry = BPF_CORE_READ(entry, next);
		if (!entry || entry == head)
			return 0;
		event = (void *)entry -
			bpf_core_field_offset(struct perf_event___perf, event_entry);
		if (!is_hardware(event) ||
		    bpf_core_read(&attr, PERF_ATTR_SIZE_VER1, &event->attr) < 0)
			continue;
		found.cpu = BPF_CORE_READ(event, cpu);
		found.type = attr.type;
		found.needs_unknown = attr.precise_ip | attr.exclusive;
		found.is_pinned = attr.pinned;
		found.config = attr.config;
		found.config1 = attr.config1;
		found.config2 = attr.config2;
		bpf_seq_write(out, &found, sizeof(found));
	}
	found.needs_unknown = 1;
	bpf_seq_write(out, &found, sizeof(found));
	return 0;
}
