/* For programs that user/trace/uprobes/probes.h attaches: which probe was hit, and what it sees. */
#pragma once

#include "kernel_types.h"
#include "probe_cookie.h"
#include "registers.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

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
 * The probes of a trace event have no cookies of their own,
 * so each is defined with a constant argument, and the kernel notes in the task which one runs.
 */
static __always_inline __u64 cookie_bits(struct registers *registers)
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

static __always_inline union probe_cookie probe_cookie(struct registers *registers)
{
	return (union probe_cookie){ .bits = cookie_bits(registers) };
}

/* Keeps the compiler from checking one register and using another, which the verifier refuses. */
static __always_inline __u64 pinned(__u64 number)
{
	asm volatile("" : "+r"(number));
	return number;
}

#ifdef __TARGET_ARCH_arm64
static __always_inline __u64 boundary_stack(struct registers *registers, union probe_cookie cookie)
{
	return registers->sp;
}

static __always_inline __u64 return_address(struct registers *registers, __u64 stack)
{
	return registers->x[30];
}

static __always_inline int is_returning(struct registers *registers, union probe_cookie cookie)
{
	return cookie.returns;
}

static __always_inline __u64 return_value(struct registers *registers, union probe_cookie cookie)
{
	return registers->x[0];
}
#else
/* The stack pointer as it was on entry, and will be at the return instruction. */
static __always_inline __u64 boundary_stack(struct registers *registers, union probe_cookie cookie)
{
	__u64 bp = pinned(registers->bp), sp = pinned(registers->sp);
	__s64 words = (__s64)cookie.frame_words - cookie.has_returned;

	return (cookie.frame_is_by_bp ? bp : sp) + words * sizeof(__u64);
}

static __always_inline __u64 return_address(struct registers *registers, __u64 stack)
{
	__u64 address;

	return bpf_probe_read_user(&address, sizeof(address), (void *)stack) ? 0 : address;
}

/* Conditions come in pairs, of which the second is the opposite of the first. */
static __always_inline int is_returning(struct registers *registers, union probe_cookie cookie)
{
	__u64 flags = registers->flags, carry = flags & 1, parity = flags >> 2 & 1;
	__u64 zero = flags >> 6 & 1, sign = flags >> 7 & 1, overflow = flags >> 11 & 1;
	__u64 less = sign ^ overflow;
	__u64 firsts = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
		       parity << 5 | less << 6 | (less | zero) << 7;

	return cookie.returns && (!cookie.is_conditional ||
				  ((firsts >> cookie.condition / 2 ^ cookie.condition) & 1));
}

static __always_inline __u64 return_value(struct registers *registers, union probe_cookie cookie)
{
	__u64 value = pinned(registers->ax);

	if (cookie.result_is_constant)
		value = cookie.result;
	else if (cookie.result)
		bpf_probe_read_kernel(&value, sizeof(value),
				      (__u64 *)registers + ((REGISTER_AX + cookie.result) & 31));
	return cookie.result_is_narrow ? (__u32)value : value;
}
#endif
