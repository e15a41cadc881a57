#include "sampler/sources/gpu/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "sampler/sources/source.h"

/* Gives an errno. A helper that cannot be killed must not keep a pipe of ours open. */
static int spawn(pid_t *pid, int fd)
{
	char *arguments[] = { "bpfsample", GPU_HELPER_COMMAND, (char *)source_root(), NULL };
	posix_spawn_file_actions_t actions;
	int code;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fd, STDIN_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	/* Even after an upgrade this is our own version, whose messages we understand. */
	code = posix_spawn(pid, "/proc/self/exe", &actions, NULL, arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	return code;
}

int helper_start(struct helper_process *helper, struct error *err)
{
	int ends[2] = { -1, -1 };
	int code = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ?
			   errno :
			   spawn(&helper->pid, ends[1]);

	fd_close(&ends[1]);
	if (code) {
		fd_close(&ends[0]);
		helper->pid = 0;
		return error_set(err, "raise the limits on processes and open files",
				 "cannot start the process that reads the GPUs: %s",
				 strerror(code));
	}
	helper->fd = ends[0];
	return 0;
}

void helper_stop(struct helper_process *helper)
{
	if (!helper_is_gone(helper))
		kill(helper->pid, SIGKILL);
	fd_close(&helper->fd);
}

bool helper_is_gone(struct helper_process *helper)
{
	if (helper->pid && waitpid(helper->pid, NULL, WNOHANG) != 0)
		helper->pid = 0;
	return !helper->pid;
}

void helper_request(const struct helper_process *helper, uint64_t request)
{
	send(helper->fd, &request, sizeof(request), MSG_DONTWAIT | MSG_NOSIGNAL);
}

int helper_receive(const struct helper_process *helper, void *message, size_t size,
		   uint64_t deadline_ns)
{
	uint64_t now_ns = monotonic_ns();
	struct timespec wait = timespec_of(deadline_ns > now_ns ? deadline_ns - now_ns : 0);

	if (ppoll(&(struct pollfd){ helper->fd, POLLIN, 0 }, 1, &wait, NULL) <= 0)
		return 0;
	return recv(helper->fd, message, size, MSG_DONTWAIT) > 0 ? 1 : -1;
}
