#include "sampler/stand_in.h"

#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/file.h"
#include "sampler/signals.h"

/*
 * A signal does not say whether it was sent to the whole process group, and the command must not
 * get it twice. This idle member of the group says whether it has got the signal too. It is younger
 * than we are, so the kernel serves it first.
 */
static void __attribute__((noreturn)) run_witness(int fd)
{
	int number;

	/* Whoever signals bpfsample by name means the command. */
	prctl(PR_SET_NAME, "signal-witness");
	while (read(fd, &number, sizeof(number)) == sizeof(number)) {
		sigset_t asked = signal_set_of((int[]){ number, 0 });
		bool has_it = sigtimedwait(&asked, NULL, &(struct timespec){ 0 }) == number;

		send(fd, &has_it, sizeof(has_it), MSG_NOSIGNAL);
	}
	_exit(EXIT_SUCCESS);
}

int stand_in_start(struct stand_in *stand_in)
{
	pid_t parent = getpid();
	int ends[2];

	sigfillset(&stand_in->taken);
	sigprocmask(SIG_BLOCK, &stand_in->taken, &stand_in->mask_before);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
	    (stand_in->witness = fork()) < 0)
		return -1;
	close(ends[stand_in->witness == 0]);
	if (stand_in->witness == 0) {
		child_die_with(parent, SIGKILL);
		run_witness(ends[0]);
	}
	stand_in->witness_fd = ends[1];
	return 0;
}

static bool went_to_group(const struct stand_in *stand_in, int number)
{
	bool has_it = false;

	/* It may have been stopped with the group, and only we continued. */
	if (number == SIGCONT) {
		kill(stand_in->witness, SIGCONT);
		return false;
	}
	return send(stand_in->witness_fd, &number, sizeof(number), MSG_NOSIGNAL) > 0 &&
	       read(stand_in->witness_fd, &has_it, sizeof(has_it)) > 0 && has_it;
}

/* Has a signal do to us what it does by default. */
static void suffer(int number)
{
	sigset_t set = signal_set_of((int[]){ number, 0 });

	raise(number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

static bool is_stopped(pid_t child)
{
	siginfo_t info = { 0 };

	return waitid(P_PID, (id_t)child, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid;
}

int stand_in_wait(const struct stand_in *stand_in, pid_t child)
{
	int status = W_EXITCODE(EXIT_FAILURE, 0), stop_signal = 0;

	while (waitpid(child, &status, WNOHANG) == 0) {
		siginfo_t info;
		int number;

		/*
		 * A shell learns from us that its job has stopped, and takes the terminal. A
		 * command that handles the signal and runs on, as mpirun does, may still be reading
		 * there.
		 */
		if (stop_signal && is_stopped(child)) {
			suffer(stop_signal);
			stop_signal = 0;
		}
		number = sigwaitinfo(&stand_in->taken, &info);
		if (number < 0 || number == SIGCHLD)
			continue;
		if (!(went_to_group(stand_in, number) && getpgid(child) == getpgrp()) &&
		    info.si_pid != child)
			kill(child, number);
		if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
			stop_signal = number;
		else if (number == SIGCONT)
			stop_signal = 0;
	}
	return status;
}

void stand_in_forget(const struct stand_in *stand_in)
{
	int number;

	while ((number = sigtimedwait(&stand_in->taken, NULL, &(struct timespec){ 0 })) > 0)
		went_to_group(stand_in, number);
}

void stand_in_stop(struct stand_in *stand_in)
{
	fd_close(&stand_in->witness_fd);
	kill(stand_in->witness, SIGKILL);
	waitpid(stand_in->witness, NULL, 0);
}

int stand_in_end_as(int status)
{
	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	/* Our core would take the place of the command's. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(WTERMSIG(status), SIG_DFL);
	suffer(WTERMSIG(status));
	/* A namespace's first process cannot signal itself. */
	return 128 + WTERMSIG(status);
}
