/* call_loop as a program that might unwind its stack, as every C++ program and library may. */
#include <setjmp.h>

void (*volatile jump)(jmp_buf, int) = longjmp;

#include "call_loop.c" /* NOLINT(bugprone-suspicious-include) */
