#include "lib/pmu/machine.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"

#define TRIAL_SPIN_NS (20 * NS_PER_US)

int event_open(const struct perf_event_attr *attr, int cpu, int leader_fd)
{
	struct perf_event_attr sized = *attr;

	sized.size = sizeof(sized);
	return (int)syscall(SYS_perf_event_open, &sized, -1, cpu, leader_fd, PERF_FLAG_FD_CLOEXEC);
}

static const char *privilege_cure(void)
{
	uint64_t paranoid = 0;

	/* Debian's and Ubuntu's kernels add a level that CAP_PERFMON does not pass. */
	file_read_u64(&paranoid, "/proc/sys/kernel/perf_event_paranoid");
	return paranoid > 2 ?
		       "run as root, grant CAP_SYS_ADMIN, or set kernel.perf_event_paranoid=2" :
		       "run as root, or grant CAP_PERFMON and CAP_BPF";
}

int event_open_error(struct error *err, int code, const char *event_name, int cpu)
{
	const char *cause = strerror(code), *cure = NULL;

	switch (code) {
	case EACCES:
	case EPERM:
		return error_set(err, privilege_cure(),
				 "no privilege to count %s on whole CPUs: %s", event_name, cause);
	case ENOENT:
	case EINVAL:
	case EOPNOTSUPP:
		return error_set(err, "'bpfsample groups' lists what it can count",
				 "CPU %d cannot count %s: the kernel refuses the event (%s)", cpu,
				 event_name, cause);
	case ENODATA:
		cause = "the counter opens but stands still, as under some hypervisors";
		break;
	case ENODEV:
		cause = "the CPU is offline, or lacks that PMU";
		break;
	case EMFILE:
		cure = "raise the limit on open files (ulimit -n)";
		break;
	case EBUSY:
		cure = "stop the tool that has the PMU to itself";
		break;
	case ENOSYS:
		cure = "use a kernel with CONFIG_PERF_EVENTS, and let a container call perf_event_open";
		break;
	default:
		break;
	}
	return error_set(err, cure, "cannot count %s on CPU %d: %s", event_name, cpu, cause);
}

int no_pmu_error(struct error *err)
{
	return error_set(err, "in a virtual machine, turn the virtual PMU on; -g SOFT needs none",
			 "this machine has no PMU (hardware counters)");
}

/* Some hypervisors accept reference cycles and count none. Only the caller's CPU is surely busy. */
static bool stands_still(int fd, int cpu)
{
	uint64_t end_ns = monotonic_ns() + TRIAL_SPIN_NS;
	struct {
		uint64_t count, running_ns;
	} reading;

	while (monotonic_ns() < end_ns)
		if (sched_getcpu() != cpu)
			return false;
	return read(fd, &reading, sizeof(reading)) == sizeof(reading) && reading.running_ns &&
	       !reading.count;
}

static int open_on_trial(const struct perf_event_attr *attr, int cpu)
{
	bool watch = attr->type == PERF_TYPE_HARDWARE &&
		     (uint32_t)attr->config == PERF_COUNT_HW_REF_CPU_CYCLES;
	struct perf_event_attr trial = *attr;
	AUTO_CLOSE int fd = -1;

	trial.disabled = !watch;
	trial.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	fd = event_open(&trial, cpu, -1);
	if (fd < 0)
		return errno;
	return watch && stands_still(fd, cpu) ? ENODATA : 0;
}

struct machine machine_detect(bool user_only)
{
	struct machine machine = { .user_only = user_only, .try_event = open_on_trial };
	uint64_t smt_active = 0;

	pmu_list_read(PMU_ROOT, &machine.pmus);
	/* A table's codes hold for one kind of core. */
	machine.model = machine.pmus.core_count > 1 ? cpu_model_of_id("") : cpu_model_detect();
	file_read_u64(&smt_active, "/sys/devices/system/cpu/smt/active");
	machine.smt_active = smt_active;
	return machine;
}

void machine_free(struct machine *machine)
{
	pmu_list_free(&machine->pmus);
}
