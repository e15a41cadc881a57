/* Makes known numbers of calls, in the way that its argument names. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

/* Not inlined, not copied, and never assumed to do nothing. */
#define TRACED(declaration) \
	declaration;        \
	__attribute__((noinline, weak)) declaration

#define THREAD_COUNT 4

static char *self;
static volatile int sink;

TRACED(int transfer(int number))
{
	return number % 10 == 0 ? -1 : number % 2;
}

TRACED(int forward(int number))
{
	return transfer(number + 10);
}

TRACED(int descend(int depth))
{
	if (depth > 1)
		sink = descend(depth - 1);
	return 0;
}

TRACED(void *look_up(int number))
{
	return number % 4 ? (void *)(1UL << 32) : NULL;
}

TRACED(void do_nothing(void))
{
}

TRACED(int choose(int number))
{
	switch (number % 6) {
	case 0:
		return sink + 1;
	case 1:
		return (sink = 0);
	case 2:
		return sink * 3;
	case 3:
		return -1 - sink;
	case 4:
		return sink ^ 5;
	default:
		return sink | 8;
	}
}

TRACED(int nap(unsigned us))
{
	return usleep(us) == 0;
}

TRACED(int ask_libc(void))
{
	return getppid();
}

/* These end in the C library too: on some of their ways, by way of another, or through a pointer.
 */
TRACED(int close_if_odd(int number))
{
	return number % 2 ? close(-number) : 0;
}

TRACED(int forward_close(int number))
{
	return close_if_odd(number + 2);
}

static int (*volatile closer)(int) = close;

TRACED(int close_by_pointer(int number))
{
	return closer(-number);
}

static void *transfer_100(void *unused)
{
	for (int i = 0; i < 100; i++)
		transfer(i);
	return NULL;
}

static void *call_all(void *unused)
{
	for (int i = 0; i < 600; i++) {
		forward(i);
		look_up(i);
		choose(i);
		do_nothing();
	}
	for (int i = 0; i < 5; i++)
		descend(100);
	return transfer_100(NULL);
}

static void in_threads(void *(*work)(void *))
{
	pthread_t threads[THREAD_COUNT];

	for (int i = 0; i < THREAD_COUNT; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; i < THREAD_COUNT; i++)
		pthread_join(threads[i], NULL);
}

static void *transfer_together(void *barrier)
{
	transfer_100(NULL);
	pthread_barrier_wait(barrier);
	return transfer_100(NULL);
}

/* More threads at once than have a stack that is found without hashing. */
static void start_crowd(void)
{
	pthread_t threads[300];
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, 300);
	for (int i = 0; i < 300; i++)
		pthread_create(&threads[i], NULL, transfer_together, &barrier);
	for (int i = 0; i < 300; i++)
		pthread_join(threads[i], NULL);
}

static void *become_leaf(void *unused)
{
	execl(self, self, "leaf", NULL);
	abort();
}

static void reap_all(void)
{
	int status;

	/* A parent that saw its child stop would know that it is traced. */
	while (waitpid(-1, &status, WUNTRACED) > 0)
		if (status)
			abort();
}

/* 1000 calls of transfer. */
static void start_family(void)
{
	pthread_t thread;
	pid_t pid;

	if (fork() == 0) {
		if (fork() == 0)
			in_threads(transfer_100);
		else
			transfer_100(NULL);
		reap_all();
		become_leaf(NULL);
	}
	posix_spawn(&pid, self, NULL, NULL, (char *[]){ self, "leaf", NULL }, environ);
	if (fork() == 0) {
		pthread_create(&thread, NULL, become_leaf, NULL);
		pause();
	}
	reap_all();
	transfer_100(NULL);
}

static jmp_buf landing;
static ucontext_t main_context, side_context;

TRACED(void sleep_and_jump(void))
{
	usleep(1);
	longjmp(landing, 1);
}

static void (*volatile jumper)(void) = sleep_and_jump;

TRACED(void never_back(void))
{
	jumper();
}

/* The longjmp leads to the instruction after the call, with the stack as a return leaves it. */
TRACED(void land_after_call(void))
{
	if (__builtin_expect(!setjmp(landing), 1))
		never_back();
	sink = 0;
}

static void end_in_libc(void)
{
	for (int i = 1; i <= 50; i++) {
		sink = ask_libc();
		sink = close_if_odd(i);
		sink = forward_close(i);
		sink = close_by_pointer(i);
		land_after_call();
	}
}

TRACED(int maybe_jump(int number))
{
	if (number % 4 == 0)
		longjmp(landing, 1);
	return 0;
}

TRACED(int protect(int number))
{
	if (setjmp(landing))
		return -1;
	return maybe_jump(number);
}

TRACED(void end_thread(void))
{
	pthread_exit(NULL);
}

TRACED(void switch_to(ucontext_t *from, ucontext_t *to))
{
	sink = swapcontext(from, to);
}

static void *exit_mid_call(void *unused)
{
	end_thread();
	return NULL;
}

static void run_on_side(void)
{
	for (;;)
		switch_to(&side_context, &main_context);
}

static void jump_about(void)
{
	static char side_stack[1 << 16];

	for (int i = 0; i < 100; i++)
		protect(i);
	in_threads(exit_mid_call);
	getcontext(&side_context);
	side_context.uc_stack = (stack_t){ .ss_sp = side_stack, .ss_size = sizeof(side_stack) };
	makecontext(&side_context, run_on_side, 0);
	for (int i = 0; i < 10; i++)
		switch_to(&main_context, &side_context);
}

/* The child's probes are taken away while the main thread is gone. */
static void *outlive_main(void *main_thread)
{
	pthread_join(*(pthread_t *)main_thread, NULL);
	if (fork() == 0)
		_exit(transfer_100(NULL) != NULL);
	reap_all();
	usleep(200 * 1000);
	return transfer_100(NULL);
}

static void leave_a_thread_behind(void)
{
	static pthread_t main_thread, other;

	main_thread = pthread_self();
	pthread_create(&other, NULL, outlive_main, &main_thread);
	pthread_exit(NULL);
}

/* For each line read: 100 calls in a thread that ran before, and a family's 1000. */
static void *obey(void *unused)
{
	for (puts("ready"), fflush(stdout); getchar() == '\n'; puts("done"), fflush(stdout)) {
		transfer_100(NULL);
		start_family();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	self = argv[0];
	if (strcmp(argv[1], "threads") == 0) {
		in_threads(call_all);
	} else if (strcmp(argv[1], "leaf") == 0) {
		transfer_100(NULL);
	} else if (strcmp(argv[1], "family") == 0) {
		start_family();
	} else if (strcmp(argv[1], "crowd") == 0) {
		start_crowd();
	} else if (strcmp(argv[1], "deep") == 0) {
		descend(1000);
	} else if (strcmp(argv[1], "naps") == 0) {
		for (int i = 0; i < 20; i++)
			nap(i < 18 ? 2000 : 50000);
	} else if (strcmp(argv[1], "libc") == 0) {
		end_in_libc();
	} else if (strcmp(argv[1], "obey") == 0) {
		pthread_create(&thread, NULL, obey, NULL);
		pthread_join(thread, NULL);
	} else if (strcmp(argv[1], "jumps") == 0) {
		jump_about();
	} else if (strcmp(argv[1], "headless") == 0) {
		leave_a_thread_behind();
	} else {
		return 2;
	}
	return 0;
}
