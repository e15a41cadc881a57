#include "sampler/writer/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/safe_open.h"

/* The most that an unprivileged command can make its pipe hold, so one read empties it. */
#define PIPE_MAX_BYTES (1 << 20)

/* Bytes of the lock file. Whoever waits for the turn holds the queue, so neither side starves. */
enum { QUEUE_BYTE, TURN_BYTE };

/* A process has one stdout, and so one relay. */
static int lock_fd = -1, control_fd = -1;

static void set_lock(off_t byte, short type)
{
	struct flock lock = { .l_type = type, .l_start = byte, .l_len = 1 };
	int saved = errno;

	while (lock_fd >= 0 && fcntl(lock_fd, F_SETLKW, &lock) < 0 && errno == EINTR)
		continue;
	errno = saved;
}

void relay_lock(void)
{
	set_lock(QUEUE_BYTE, F_WRLCK);
	set_lock(TURN_BYTE, F_WRLCK);
	set_lock(QUEUE_BYTE, F_UNLCK);
}

void relay_unlock(void)
{
	set_lock(TURN_BYTE, F_UNLCK);
}

/* Ends when either side has gone. The command then gets SIGPIPE, as it would without us. */
static void __attribute__((noreturn)) run_relay(int from_fd, int to_fd, int asking_fd)
{
	struct pollfd waits[] = { { from_fd, POLLIN, 0 },
				  { asking_fd, POLLIN, 0 },
				  { to_fd, 0, 0 } };
	char *bytes = xcalloc(PIPE_MAX_BYTES, 1);
	sigset_t all;

	/* A command may have last words after Ctrl-C. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fd != from_fd && fd != to_fd && fd != asking_fd && fd != lock_fd)
			close(fd);
	fcntl(from_fd, F_SETFL, O_NONBLOCK);
	while (poll(waits, ARRAY_SIZE(waits), -1) < 0 || !waits[2].revents) {
		ssize_t count = read(from_fd, bytes, PIPE_MAX_BYTES);

		relay_lock();
		if (!count ||
		    (count > 0 && fd_write_all(to_fd, (struct span){ bytes, (size_t)count }) < 0))
			break;
		relay_unlock();
		if (waits[1].revents)
			fd_close(&waits[1].fd);
	}
	_exit(0);
}

/* Gives the end that the command writes to, or -1. */
static int start_relay(int to_fd)
{
	int data[2], control[2];
	pid_t pid;

	lock_fd = memfd_create("relay", MFD_CLOEXEC);
	if (lock_fd < 0 || pipe2(data, O_CLOEXEC) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) < 0 || (pid = fork()) < 0)
		return -1;
	close(data[pid == 0]);
	close(control[pid == 0]);
	if (pid == 0)
		run_relay(data[0], to_fd, control[0]);
	control_fd = control[1];
	return data[1];
}

int relay_fork_command(struct child *child, char **command, const char *log_path, struct error *err)
{
	int saved[] = { [STDOUT_FILENO] = -1, [STDERR_FILENO] = -1 }, result;
	AUTO_CLOSE int relay_fd = -1;
	struct stat log;
	/* Files and terminals take a write whole. */
	bool can_split = (log_path ? stat(log_path, &log) : fstat(STDOUT_FILENO, &log)) == 0 &&
			 (S_ISFIFO(log.st_mode) || S_ISSOCK(log.st_mode));

	for (int fd = STDOUT_FILENO; can_split && fd <= STDERR_FILENO; fd++) {
		if (!fd_is_file(fd, &log))
			continue;
		if ((relay_fd < 0 && (relay_fd = start_relay(fd)) < 0) ||
		    (saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0)
			return error_set(err, "raise the limits on processes and open files",
					 "cannot start %s: %s", command[0], strerror(errno));
		dup2(relay_fd, fd);
	}
	result = child_fork(child, command, err);
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		if (saved[fd] >= 0)
			dup2(saved[fd], fd);
		fd_close(&saved[fd]);
	}
	return result;
}

/* Not until the relay ends: the command may have left a daemon that holds its pipe. */
void relay_drain(void)
{
	char nothing;

	if (control_fd < 0)
		return;
	shutdown(control_fd, SHUT_WR);
	while (read(control_fd, &nothing, 1) < 0 && errno == EINTR)
		continue;
	fd_close(&control_fd);
}
