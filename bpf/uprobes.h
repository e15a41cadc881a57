/* For programs that user/uprobes/probes.h attaches: registers, and which probe was hit. */
#pragma once

#include "kernel_types.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* The start of the kernel's pt_regs. Declared here, as a cross build sees the host's headers. */
#ifdef __TARGET_ARCH_arm64
struct registers {
	__u64 x[31], sp, ip;
};
#define RETURN_VALUE(registers) ((registers)->x[0])
#else
struct registers {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs,
		flags, sp;
};
#define RETURN_VALUE(registers) ((registers)->ax)
#endif

/* The loader sets it to probes_use_links(). */
const volatile __u32 probes_are_links;

struct fetch_insn___probe {
	unsigned long immediate;
} KERNEL_TYPE;

struct probe_arg___probe {
	struct fetch_insn___probe *code;
} KERNEL_TYPE;

struct trace_probe___probe {
	struct probe_arg___probe args[0];
} KERNEL_TYPE;

struct trace_uprobe___probe {
	struct trace_probe___probe tp;
} KERNEL_TYPE;

struct uprobe_dispatch_data___probe {
	struct trace_uprobe___probe *tu;
} KERNEL_TYPE;

struct uprobe_task___probe {
	unsigned long vaddr;
} KERNEL_TYPE;

struct task_struct___probe {
	struct uprobe_task___probe *utask;
} KERNEL_TYPE;

/*
 * The cookie of the probe that was hit. The probes of a trace event have no cookies of their own,
 * so each is defined with a constant argument, and the kernel notes in the task which one runs.
 */
static __always_inline __u64 probe_cookie(struct registers *registers)
{
	struct uprobe_dispatch_data___probe *dispatch;
	struct task_struct___probe *task;
	struct probe_arg___probe *argument;
	char *probe;

	if (probes_are_links)
		return bpf_get_attach_cookie(registers);
	task = (void *)bpf_get_current_task();
	dispatch = (void *)BPF_CORE_READ(task, utask, vaddr);
	probe = (char *)BPF_CORE_READ(dispatch, tu);
	argument = (void *)(probe + bpf_core_field_offset(struct trace_uprobe___probe, tp.args));
	return BPF_CORE_READ(argument, code, immediate);
}
