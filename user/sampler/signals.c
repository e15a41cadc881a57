#include "sampler/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/threads.h"

#define SIGNAL_STOP_NOW SIGRTMIN
#define GUARD_STEP_NS (100 * NS_PER_MS)
#define STALLED_WRITE_NS (2 * NS_PER_S)
#define STALLED_ELSEWHERE_NS (20 * NS_PER_S)

sigset_t signal_set_of(const int *numbers)
{
	sigset_t set;

	sigemptyset(&set);
	while (*numbers)
		sigaddset(&set, *numbers++);
	return set;
}

static sigset_t stop_signals(void)
{
	return signal_set_of((int[]){ SIGINT, SIGTERM, 0 });
}

static void __attribute__((noreturn)) give_up(void)
{
	/* In case stderr is the stalled pipe. */
	alarm(1);
	notice("the output is stalled; exiting without the last record");
	_exit(EXIT_FAILURE);
}

static void *guard(void *argument)
{
	const struct timespec step = timespec_of(GUARD_STEP_NS);
	const sigset_t stops = stop_signals();
	struct signals *signals = argument;
	uint64_t writing_ns = 0, stopping_ns = 0;
	bool stopping = false;

	for (;;) {
		siginfo_t info;
		int number = sigtimedwait(&stops, &info, stopping ? &step : NULL);
		enum activity activity = signals->activity;

		if (number > 0) {
			/* What the terminal sends has reached the command already. */
			if (signals->command_pid && info.si_code != SI_KERNEL)
				kill(signals->command_pid, number);
			if (!stopping)
				pthread_kill(signals->sampler, SIGNAL_STOP_NOW);
			stopping = true;
		} else if (stopping && activity != ACTIVITY_AWAITING_COMMAND) {
			writing_ns = activity == ACTIVITY_WRITING ? writing_ns + GUARD_STEP_NS : 0;
			stopping_ns += GUARD_STEP_NS;
			if (writing_ns >= STALLED_WRITE_NS || stopping_ns >= STALLED_ELSEWHERE_NS)
				give_up();
		}
	}
}

void signals_start(struct signals *signals, pid_t command_pid)
{
	sigset_t stops = stop_signals();

	signals->sampler = pthread_self();
	signals->wakers = signal_set_of((int[]){ SIGNAL_STOP_NOW, SIGHUP, SIGIO, SIGCHLD, 0 });
	signals->command_pid = command_pid;
	/* Both come as errors of write(2) instead. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	pthread_sigmask(SIG_BLOCK, &stops, NULL);
	pthread_sigmask(SIG_BLOCK, &signals->wakers, NULL);
	if (thread_start_detached(guard, signals) < 0) {
		notice("cannot start a thread: %s; raise the limit on processes", strerror(errno));
		exit(EXIT_FAILURE);
	}
}

enum wake_reason signals_wait(const struct signals *signals, uint64_t until_ns)
{
	uint64_t now_ns = monotonic_ns();
	/* Unlike poll, this is not let run late by a thousandth of its length. */
	const struct timespec timeout = timespec_of(until_ns > now_ns ? until_ns - now_ns : 0);
	int number = sigtimedwait(&signals->wakers, NULL, &timeout);

	/* SIGSTOP ends the wait without taking a signal, and much may have changed since. */
	if (number < 0)
		return errno == EINTR ? WAKE_EVENTS : WAKE_TIME;
	if (number == SIGHUP)
		return WAKE_REOPEN;
	if (number == SIGIO)
		return WAKE_EVENTS;
	return number == SIGCHLD ? WAKE_CHILD : WAKE_STOP;
}
