#include "trace/uprobes/loads.h"

#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum { MMAP_PROTECTION = 2, MMAP_FLAGS, MMAP_FD };

struct system_call_stop system_call_stop_read(pid_t id)
{
	struct system_call_stop stop = { .code_fd = -1 };
	struct __ptrace_syscall_info call = { 0 };

	ptrace(PTRACE_GET_SYSCALL_INFO, id, sizeof(call), &call);
	if (call.op == PTRACE_SYSCALL_INFO_EXIT)
		stop.has_succeeded = !call.exit.is_error;
	else if (call.op == PTRACE_SYSCALL_INFO_ENTRY && call.entry.nr == SYS_mmap &&
		 call.entry.args[MMAP_PROTECTION] & PROT_EXEC &&
		 !(call.entry.args[MMAP_FLAGS] & MAP_ANONYMOUS))
		stop.code_fd = (int)call.entry.args[MMAP_FD];
	return stop;
}
