#include "lib/base/child.h"

#include <errno.h>
#include <grp.h>
#include <libgen.h>
#include <linux/capability.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static int become_calling_user(void)
{
	const char *uid_text = getenv("SUDO_UID"), *gid_text = getenv("SUDO_GID");
	const struct passwd *user;
	uint64_t uid, gid;

	if (getuid() != 0 || !uid_text)
		return 0;
	errno = EINVAL;
	if (!span_to_u64(span_of(uid_text), &uid) || uid >= UINT32_MAX)
		return -1;
	user = getpwuid((uid_t)uid);
	if (!gid_text || !span_to_u64(span_of(gid_text), &gid))
		gid = user ? user->pw_gid : uid;
	if (gid >= UINT32_MAX) {
		errno = EINVAL;
		return -1;
	}
	if (user) {
		setenv("HOME", user->pw_dir, 1);
		setenv("USER", user->pw_name, 1);
		setenv("LOGNAME", user->pw_name, 1);
	}
	if ((user ? initgroups(user->pw_name, (gid_t)gid) : setgroups(0, NULL)) < 0 ||
	    setgid((gid_t)gid) < 0)
		return -1;
	return setuid((uid_t)uid);
}

/* Clearing the inheritable set clears the ambient set too. Root regains its own at exec. */
static int drop_inheritable_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	if (syscall(SYS_capget, &header, sets) < 0)
		return -1;
	for (int i = 0; i < _LINUX_CAPABILITY_U32S_3; i++)
		sets[i].inheritable = 0;
	return (int)syscall(SYS_capset, &header, sets);
}

void child_die_with(pid_t parent, int signal_number)
{
	prctl(PR_SET_PDEATHSIG, signal_number);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
}

static void __attribute__((noreturn))
run_when_released(const struct child *child, pid_t parent, char **command)
{
	int code = become_calling_user() < 0 || drop_inheritable_capabilities() < 0 ? errno : 0;
	char go;

	/* A change of user clears this. */
	if (child->dies_with_us)
		child_die_with(parent, SIGKILL);
	unsetenv("NOTIFY_SOCKET");
	if (read(child->gate_fd, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	if (code) {
		notice("cannot drop privileges to run %s: %s; check SUDO_UID and SUDO_GID",
		       command[0], strerror(code));
		_exit(EXIT_CANNOT_RUN);
	}
	*child->has_run = true;
	execvp(command[0], command);
	*child->has_run = false;
	code = errno;
	notice("cannot run %s: %s; %s", command[0], strerror(code),
	       code == ENOENT ? "give its full path (sudo has its own PATH)" :
				"check that it is a program that this user may run");
	_exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int child_fork(struct child *child, char **command, struct error *err)
{
	/* If our parent left SIGCHLD ignored, the kernel would discard the exit status. */
	sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
	pid_t parent = getpid();
	int gate[2];

	child->has_run =
		mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (child->has_run == MAP_FAILED ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0 ||
	    (child->pid = fork()) < 0)
		return error_set(err, "raise the limits on processes and open files",
				 "cannot start %s: %s", command[0], strerror(errno));
	close(gate[child->pid == 0]);
	child->gate_fd = gate[child->pid != 0];
	if (child->pid == 0) {
		signal(SIGCHLD, inherited);
		run_when_released(child, parent, command);
	}
	return 0;
}

void child_release(struct child *child)
{
	send(child->gate_fd, "", 1, MSG_NOSIGNAL);
	fd_close(&child->gate_fd);
}

bool child_has_ended(const struct child *child)
{
	siginfo_t info = { 0 };

	return waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOWAIT | WNOHANG) == 0 &&
	       info.si_pid;
}

int child_wait(const struct child *child)
{
	siginfo_t info;

	while (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOWAIT) < 0)
		if (errno != EINTR)
			return EXIT_FAILURE;
	return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

char *sibling_program(const char *name)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);

	return xasprintf("%s/%s", self ? dirname(self) : "/proc/self/exe/..", name);
}

int sibling_exec(const char *name, char **argv)
{
	AUTO_FREE char *path = sibling_program(name);

	execv(path, argv);
	notice("cannot run %s: %s; install it beside bpfsample", path, strerror(errno));
	return EXIT_FAILURE;
}
