/*
 * Calls x86-64 functions whose probes can be moved to cheaper places, and some whose probes must
 * stay. Prints the failures that each has under every rule, and fails if a probe is out of place.
 */
#include <setjmp.h>
#include <stdio.h>

#define BREAKPOINT 0xcc

void (*volatile jump)(jmp_buf, int) = longjmp; /* so that it gets no return probes */

/* Its one return instruction stands between `code` and `cold_code`. */
#define DEFINE(name, entry_moves, return_moves, code, cold_code)                       \
	long name(long number);                                                        \
	extern const unsigned char name##_first[], name##_return[];                    \
	__asm__(".pushsection .text; .type " #name ", @function; " #name ": " #name    \
		"_first: " code "; " #name "_return: ret; " cold_code "; .size " #name \
		", . - " #name "; .popsection");

/* The comparisons give all combinations of flags that matter. A wrong exit has a wrong result. */
#define BRANCH(X, cc)                                                                       \
	X(f_j##cc, 1, 1,                                                                    \
	  "movabs $0x8000000000000001, %rax; imul %rdi, %rax; mov $-1, %rdx; cmp $2, %rax;" \
	  "j" #cc " 2f; 1: mov %rdx, %rax",                                                 \
	  "2: xor %edx, %edx; jmp 1b")

/* clang-format off */
/* The name, whether the probes of its entry and its return move, and its code. */
#define FUNCTIONS(X)                                                                              \
	BRANCH(X, o) BRANCH(X, no) BRANCH(X, b) BRANCH(X, ae) BRANCH(X, e) BRANCH(X, ne)          \
	BRANCH(X, be) BRANCH(X, a) BRANCH(X, s) BRANCH(X, ns) BRANCH(X, p) BRANCH(X, np)          \
	BRANCH(X, l) BRANCH(X, ge) BRANCH(X, le) BRANCH(X, g)                                     \
	X(f_one_probe, 1, 1, "sub $24, %rsp; jmp 1f; 1: add $24, %rsp; mov %rdi, %rax", "")       \
	X(f_narrow, 1, 1, "endbr64; push %r13; mov %rdi, %r13; shl $31, %r13; jmp 1f;"            \
			  "1: mov %r13d, %eax; pop %r13", "")                                     \
	X(f_constant, 0, 1, "push %rbp; mov %rsp, %rbp; and $-64, %rsp; jmp 1f;"                  \
			    "1: mov $-2, %eax; leave", "")                                        \
	X(f_guarded, 1, 1, "sub $8, %rsp; mov %fs:0x28, %rdx; jmp 1f; 1: mov %rdi, %rax;"         \
			   "sub %fs:0x28, %rdx; je 2f; call abort; 2: pop %rdx", "")              \
	X(f_late_result, 1, 0, "mov %rdi, %rax; jmp 1f; 1: neg %rax", "")                         \
	X(f_two_ways, 1, 1, "sub $8, %rsp; test %edi, %edi; js 2f; mov %rsp, %rax; mov (%rax), %rdx;" \
			    "mov %rdi, %rax; 1: pop %rdx", "2: xor %eax, %eax; jmp 1b")           \
	X(f_late_join, 1, 0, "mov %rdi, %rax; test %edi, %edi; js 2f; neg %rax; 1: nop",          \
			     "2: xor %eax, %eax; jmp 1b")                                         \
	X(f_loop, 0, 0, "mov $3, %ecx; 1: dec %ecx; mov %rdi, %rax; jnz 1b", "")                  \
	X(f_pointer, 0, 0, "mov %rsp, %rax; mov (%rax), %rdx; jmp 1f; 1: mov (%rax), %rdx;"       \
			   "mov %rdi, %rax", "")                                                  \
	X(f_switch, 0, 0, "push %rdi; lea 1f(%rip), %rdx; mov %rdi, %rax; test %edi, %edi;"       \
			  "jz 1f; js 2f; jmp *%rdx; 2: jmp 1f; 1: pop %rdx", "")
/* clang-format on */

FUNCTIONS(DEFINE)

#define ROW(name, entry_moves, return_moves, ...) \
	{ #name, name, name##_first, name##_return, entry_moves, return_moves },

static const struct function {
	const char *name;
	long (*call)(long number);
	const volatile unsigned char *first, *last;
	int entry_moves, return_moves;
} functions[] = { FUNCTIONS(ROW) };

int main(void)
{
	int misplaced = 0;

	for (size_t i = 0; i < sizeof(functions) / sizeof(*functions); i++) {
		const struct function *function = &functions[i];
		int negative = 0, nonzero = 0, null = 0;

		for (long number = -4; number < 6; number++) {
			long result = function->call(number);

			negative += (int)result < 0;
			nonzero += (int)result != 0;
			null += result == 0;
		}
		printf("%s %d %d %d\n", function->name, negative, nonzero, null);
		if ((*function->first != BREAKPOINT) != function->entry_moves ||
		    (*function->last != BREAKPOINT) != function->return_moves)
			misplaced = fprintf(stderr, "%s has misplaced probes\n", function->name);
	}
	return misplaced != 0;
}
