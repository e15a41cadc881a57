#include "lib/bpf/loading.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/file.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define KERNELS "Enterprise Linux 8.10 or 9, or Linux 5.10 or newer"

static int print_unless_debug(enum libbpf_print_level level, const char *format, va_list args)
{
	return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, args);
}

void loading_set_verbose(bool verbose)
{
	libbpf_set_print(verbose ? print_unless_debug : NULL);
}

bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

int loading_check_privilege(struct error *err)
{
	if (has_capability(CAP_SYS_ADMIN) ||
	    (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
		return 0;
	return error_set(err, "run it as root (sudo), or grant CAP_BPF and CAP_PERFMON",
			 "no permission to load BPF programs");
}

int loading_check_btf(struct error *err)
{
	struct stat status;

	if (stat(BTF_PATH, &status) == 0 && status.st_size > 0)
		return 0;
	return error_set(err, "boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, and mount /sys",
			 "the kernel has no BTF type information (" BTF_PATH ")");
}

/* On kernels that charge maps to RLIMIT_MEMLOCK, libbpf raises it, given CAP_SYS_RESOURCE. */
static bool may_lack_locked_memory(void)
{
	struct rlimit limit;

	return !has_capability(CAP_SYS_RESOURCE) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
	       limit.rlim_cur != RLIM_INFINITY;
}

int loading_error(struct error *err, int code, const char *what)
{
	const char *cure = "bpfsample needs " KERNELS "; --verbose shows the kernel's reason";
	char lockdown[64];

	file_read_line(lockdown, sizeof(lockdown), "/sys/kernel/security/lockdown");
	if (strstr(lockdown, "[confidentiality]"))
		return error_set(err, "boot with lockdown=integrity or without lockdown",
				 "cannot load %s: the kernel is locked down (confidentiality)",
				 what);
	if (code == EPERM && may_lack_locked_memory())
		cure = "before Linux 5.11, use 'ulimit -l unlimited' or LimitMEMLOCK=infinity; otherwise run it as root on the host: a container, seccomp or a security module may forbid BPF";
	else if (code == EPERM)
		cure = "run it as root on the host: a container, seccomp, a security module or kernel lockdown may forbid BPF";
	else if (code == ENOMEM)
		cure = "free memory, or raise the memory limit of this cgroup";
	else if (!lockdown[0])
		cure = "bpfsample needs " KERNELS
		       ", without lockdown=confidentiality; --verbose shows the kernel's reason";
	return error_set(err, cure, "cannot load %s: %s", what, strerror(code));
}
