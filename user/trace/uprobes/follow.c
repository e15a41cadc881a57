#include "trace/uprobes/follow.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/directory.h"
#include "lib/base/file.h"
#include "lib/base/index.h"
#include "trace/uprobes/async_close.h"

#define TRACE_OPTIONS                                                                          \
	(PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | \
	 PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD)
#define STATUS_LIMIT_BYTES (1 << 20)
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)
#define WAIT_FOR_TRACEES (WEXITED | __WALL | __WNOTHREAD | WNOHANG)

enum { MMAP_PROTECTION = 2, MMAP_FLAGS, MMAP_FD };

/* Linux's PTRACE_GET_SYSCALL_INFO, which the headers of Enterprise Linux 8 lack. */
enum { GET_SYSCALL_INFO = 0x420e, SYSCALL_ENTRY = 1, SYSCALL_EXIT };

struct syscall_info {
	uint8_t op;
	uint32_t arch;
	uint64_t instruction_pointer, stack_pointer;
	union {
		struct {
			uint64_t nr, args[6];
		} entry;
		struct {
			int64_t result;
			uint8_t is_error;
		} exit;
	};
};

struct task {
	pid_t id;
	int *fds; /* one for each group of probes; NULL if it has none of its own */
	size_t fd_count;
	unsigned watched_calls; /* left until the chooser hears no more of it */
	bool pauses_closing;
};

struct follower {
	struct probes *probes; /* for every task; NULL with a chooser */
	const struct chooser *chooser;
	struct async_close closer;
	struct child *child; /* NULL when following a process that ran already */
	pid_t root;
	struct index tasks; /* by id */
	pthread_t thread;
	sem_t has_started;
	bool started, has_run, ended, failed_to_start;
	int sigchld_fd, signal_fd, stop_fd, ended_fd;
	size_t missed_count;
	struct error first_miss;
};

/* A number from /proc/ID/status, or 0. The key ends with its colon. */
static pid_t status_field(pid_t id, const char *key)
{
	AUTO_BUFFER struct buffer text = { 0 };
	uint64_t number = 0;

	if (file_readf(&text, STATUS_LIMIT_BYTES, "/proc/%d/status", id) == 0)
		span_find_number(buffer_span(&text), &(size_t){ 0 }, key, &number);
	return (pid_t)number;
}

static struct task *find_task(const struct follower *follower, pid_t id)
{
	return index_find(&follower->tasks, KEY_OF((uint64_t)id));
}

static struct task *add_task(struct follower *follower, pid_t id)
{
	struct task *task = index_item(&follower->tasks, KEY_OF((uint64_t)id), sizeof(*task));

	task->id = id;
	return task;
}

static void note_miss(struct follower *follower, pid_t id, const char *action, const char *cure)
{
	if (follower->missed_count++ == 0)
		error_format(&follower->first_miss, cure, "cannot %s process %d: %s", action, id,
			     strerror(errno));
}

static void attach_probes(struct follower *follower, struct task *task, struct probes *probes)
{
	if (!probes || (probes_use_links() && status_field(task->id, "Tgid:") != task->id))
		return;
	task->fd_count = probes->group_count;
	task->fds = xcalloc(probes->group_count + 1, sizeof(int));
	for (size_t i = 0; i < probes->group_count; i++) {
		task->fds[i] = probe_group_attach(&probes->groups[i], task->id);
		if (task->fds[i] < 0 && errno != ESRCH)
			note_miss(follower, task->id, "put probes on",
				  errno == EMFILE ? "raise the hard limit on open files" : NULL);
	}
}

static void detach_now(struct task *task)
{
	for (; task->fd_count; task->fd_count--)
		fd_close(&task->fds[task->fd_count - 1]);
	free(task->fds);
	task->fds = NULL;
}

/* Takes the path's memory. */
static void offer_code(struct follower *follower, struct task *task, char *path)
{
	struct probes *probes =
		follower->chooser->on_code(follower->chooser->context, task->id, path);

	if (probes)
		task->watched_calls = 0;
	attach_probes(follower, task, probes);
	free(path);
}

static void offer_program(struct follower *follower, struct task *task)
{
	detach_now(task);
	task->watched_calls = follower->chooser->on_program(follower->chooser->context, task->id);
	offer_code(follower, task, xasprintf("/proc/%d/exe", task->id));
}

/* Offers each file that the process is about to map as code. */
static void on_system_call(struct follower *follower, struct task *task)
{
	struct syscall_info call = { 0 };

	syscall(SYS_ptrace, GET_SYSCALL_INFO, task->id, sizeof(call), &call);
	if (call.op == SYSCALL_EXIT)
		task->watched_calls -= !call.exit.is_error;
	else if (call.op == SYSCALL_ENTRY && call.entry.nr == SYS_mmap &&
		 call.entry.args[MMAP_PROTECTION] & PROT_EXEC &&
		 !(call.entry.args[MMAP_FLAGS] & MAP_ANONYMOUS))
		offer_code(follower, task,
			   xasprintf("/proc/%d/fd/%d", task->id, (int)call.entry.args[MMAP_FD]));
}

static void forget(struct follower *follower, struct task *task)
{
	if (!task)
		return;
	for (size_t i = 0; i < task->fd_count; i++)
		if (task->fds[i] >= 0)
			async_close_add(&follower->closer, task->fds[i]);
	if (task->pauses_closing)
		async_close_resume(&follower->closer);
	free(task->fds);
	free(index_remove(&follower->tasks, KEY_OF((uint64_t)task->id)));
}

static void announce_start(struct follower *follower)
{
	follower->started = true;
	follower->failed_to_start = follower->missed_count > 0;
	if (follower->failed_to_start && follower->child)
		kill(follower->root, SIGKILL);
	sem_post(&follower->has_started);
}

static void on_exec(struct follower *follower, pid_t pid)
{
	unsigned long former_id = (unsigned long)pid;
	struct task *task = find_task(follower, pid);

	/* Until now the command was our own code, whose calls must not count. */
	if (!follower->started) {
		attach_probes(follower, task, follower->probes);
		follower->has_run = true;
		announce_start(follower);
		return;
	}
	/* Another thread has replaced the leader. The old links go first, or both would count. */
	ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former_id);
	if ((pid_t)former_id != pid) {
		detach_now(task);
		forget(follower, task);
		forget(follower, find_task(follower, (pid_t)former_id));
		attach_probes(follower, add_task(follower, pid), follower->probes);
	}
}

/*
 * A link knows its process by the leader's memory. Once the leader has left other threads behind,
 * closing any link to the same places would take the breakpoints from them too.
 */
static void on_leaving(struct follower *follower, struct task *task)
{
	if (probes_use_links() && task->fds && !task->pauses_closing &&
	    status_field(task->id, "Threads:") > 1) {
		task->pauses_closing = true;
		async_close_pause(&follower->closer);
	}
}

static void on_stop(struct follower *follower, pid_t id, int status)
{
	int event = status >> 8, signal_number = status & 0xff;

	if (!find_task(follower, id))
		attach_probes(follower, add_task(follower, id), follower->probes);
	if (event == PTRACE_EVENT_EXEC)
		on_exec(follower, id);
	else if (event == PTRACE_EVENT_EXIT)
		on_leaving(follower, find_task(follower, id));
	else if (status == SYSTEM_CALL_STOP)
		on_system_call(follower, find_task(follower, id));
	if (event == PTRACE_EVENT_EXEC && follower->chooser)
		offer_program(follower, find_task(follower, id));
	/* What job control has stopped must stay so until SIGCONT. */
	if (event == PTRACE_EVENT_STOP && signal_number != SIGTRAP)
		ptrace(PTRACE_LISTEN, id, NULL, NULL);
	else
		ptrace(find_task(follower, id)->watched_calls ? PTRACE_SYSCALL : PTRACE_CONT, id,
		       NULL, (long)(event || status == SYSTEM_CALL_STOP ? 0 : signal_number));
}

/* Handles one change of a task. False if there is none. */
static bool serve(struct follower *follower)
{
	siginfo_t info = { 0 };
	pid_t id;

	/* Only look at first: the command's own end is left for child_wait. */
	if (waitid(P_ALL, 0, &info, WAIT_FOR_TRACEES | WNOWAIT) < 0 || !info.si_pid)
		return false;
	id = info.si_pid;
	if (info.si_code == CLD_TRAPPED) {
		info.si_pid = 0;
		if (!waitid(P_PID, (id_t)id, &info, WSTOPPED | __WALL | WNOHANG) && info.si_pid)
			on_stop(follower, id, info.si_status);
		return true;
	}
	if (id != follower->root || !follower->child)
		waitid(P_PID, (id_t)id, &info, WAIT_FOR_TRACEES);
	forget(follower, find_task(follower, id));
	follower->ended = id == follower->root;
	return true;
}

static bool seize(struct follower *follower, pid_t id)
{
	if (ptrace(PTRACE_SEIZE, id, NULL, (long)TRACE_OPTIONS) == 0)
		return true;
	/* No matter if it is ending (it has no memory then), or is a child of one that we hold. */
	if (status_field(id, "TracerPid:") != syscall(SYS_gettid) && status_field(id, "VmPTE:")) {
		errno = EPERM;
		note_miss(follower, id, "follow",
			  "run it as root, and detach any debugger or strace from that process");
	}
	return false;
}

/* Gives the number of threads that were new. */
static size_t seize_threads(struct follower *follower, pid_t pid)
{
	AUTO_DIRECTORY struct directory threads = directory_list(NULL, "/proc/%d/task", pid);
	size_t count = 0;

	for (int i = 0; i < threads.count; i++) {
		pid_t id = (pid_t)strtol(threads.entries[i]->d_name, NULL, 10);

		if (!find_task(follower, id) && seize(follower, id)) {
			attach_probes(follower, add_task(follower, id), follower->probes);
			count++;
		}
	}
	return count;
}

/* Tasks not yet seized may start others meanwhile, so it looks until it finds no more. */
static void seize_tree(struct follower *follower)
{
	for (size_t count = 1; count && !follower->missed_count;) {
		AUTO_DIRECTORY struct directory processes = { 0 };

		count = seize_threads(follower, follower->root);
		processes = directory_list(NULL, "/proc");
		for (int i = 0; i < processes.count; i++) {
			pid_t pid = (pid_t)strtol(processes.entries[i]->d_name, NULL, 10);

			if (pid && pid != getpid() &&
			    find_task(follower, status_field(pid, "PPid:")))
				count += seize_threads(follower, pid);
		}
	}
	if (!follower->missed_count && !find_task(follower, follower->root)) {
		errno = ESRCH;
		note_miss(follower, follower->root, "follow", "its main thread must be running");
	}
}

/* When this thread ends, the kernel lets go of its tracees without disturbing them. */
static void *follow(void *argument)
{
	struct follower *follower = argument;
	struct pollfd waits[] = { { follower->sigchld_fd, POLLIN, 0 },
				  { follower->stop_fd, POLLIN, 0 } };
	struct signalfd_siginfo ignored;

	if (!follower->child) {
		seize_tree(follower);
	} else if (seize(follower, follower->root)) {
		add_task(follower, follower->root);
		child_release(follower->child);
	}
	if (!follower->tasks.count || !follower->child)
		announce_start(follower);
	while (follower->tasks.count && !follower->ended && !waits[1].revents) {
		bool may_have_more = serve(follower);

		if (poll(waits, ARRAY_SIZE(waits), may_have_more ? 0 : -1) > 0 &&
		    waits[0].revents && read(follower->sigchld_fd, &ignored, sizeof(ignored)) < 0)
			break;
	}
	if (!follower->started)
		announce_start(follower);
	eventfd_write(follower->ended_fd, 1);
	return NULL;
}

static void release(struct follower *follower)
{
	while (follower->tasks.count)
		forget(follower, follower->tasks.entries[0]->item);
	async_close_finish(&follower->closer);
	fd_close(&follower->sigchld_fd);
	fd_close(&follower->signal_fd);
	fd_close(&follower->stop_fd);
	fd_close(&follower->ended_fd);
	index_free(&follower->tasks, NULL);
	free(follower);
}

/* Blocks the two signals, and gives a descriptor to read them from. */
static int take_signals(int first, int second)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, first);
	sigaddset(&signals, second);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

struct follower *follow_start(struct probes *probes, const struct chooser *chooser,
			      struct child *child, pid_t pid, struct error *err)
{
	struct follower *follower = xcalloc(1, sizeof(*follower));
	pid_t root = child ? child->pid : status_field(pid, "Tgid:") ?: pid;

	fd_raise_limit();
	signal(SIGCHLD, SIG_DFL);
	*follower = (struct follower){ .probes = probes,
				       .chooser = chooser,
				       .child = child,
				       .root = root,
				       .sigchld_fd = take_signals(SIGCHLD, SIGCHLD),
				       .signal_fd = take_signals(SIGINT, SIGTERM),
				       .stop_fd = eventfd(0, EFD_CLOEXEC),
				       .ended_fd = eventfd(0, EFD_CLOEXEC) };
	sem_init(&follower->has_started, 0, 0);
	if (follower->sigchld_fd < 0 || follower->signal_fd < 0 || follower->stop_fd < 0 ||
	    follower->ended_fd < 0 ||
	    (errno = pthread_create(&follower->thread, NULL, follow, follower))) {
		error_format(err, "raise the limits on processes and open files",
			     "cannot follow process %d: %s", root, strerror(errno));
		release(follower);
		return NULL;
	}
	while (sem_wait(&follower->has_started) < 0)
		continue;
	if (!follower->failed_to_start)
		return follower;
	follow_stop(follower, err);
	return NULL;
}

bool follow_has_run(const struct follower *follower)
{
	return follower->has_run || !follower->child;
}

enum follow_event follow_wait(const struct follower *follower, uint64_t until_ns,
			      struct signalfd_siginfo *stop)
{
	struct pollfd waits[] = { { follower->ended_fd, POLLIN, 0 },
				  { follower->signal_fd, POLLIN, 0 } };
	bool has_signal;

	for (uint64_t now_ns = monotonic_ns();; now_ns = monotonic_ns()) {
		struct timespec left = timespec_of(until_ns > now_ns ? until_ns - now_ns : 0);

		if (ppoll(waits, ARRAY_SIZE(waits), &left, NULL) >= 0)
			break;
	}
	has_signal = read(follower->signal_fd, stop, sizeof(*stop)) > 0;
	return waits[0].revents ? FOLLOW_ENDED : has_signal ? FOLLOW_SIGNAL : FOLLOW_TIME;
}

int follow_stop(struct follower *follower, struct error *err)
{
	int result = 0;

	eventfd_write(follower->stop_fd, 1);
	pthread_join(follower->thread, NULL);
	if (follower->missed_count) {
		*err = follower->first_miss;
		result = -1;
	}
	release(follower);
	return result;
}
