/*
 * What a probe tells its program. It may lie a few instructions after a function's entry or before
 * its return, so it says how to get the state there from the registers here.
 */
#pragma once

#include <linux/types.h>

/* Registers, by their place in the pt_regs of x86-64. */
#define REGISTER_BP 4
#define REGISTER_AX 10
#define REGISTER_SP 19

#define COOKIE_FUNCTION_BITS 12
#define COOKIE_REGION_BITS 20
#define COOKIE_FRAME_BITS 12

/* With no more than its first members set, it is for the first instruction or the return itself. */
union probe_cookie {
	__u64 bits;
	struct {
		__u64 function : COOKIE_FUNCTION_BITS; /* the caller's number for it */
		__u64 region : COOKIE_REGION_BITS; /* the low bits of the start of this code */
		__u64 enters : 1;
		__u64 returns : 1;
		/* The function ends out of sight: here if its frame is gone; at an entry, it may.
		 */
		__u64 jumps_away : 1;

		/* The return address is so many words above the stack or frame pointer. */
		__u64 frame_words : COOKIE_FRAME_BITS;
		__u64 frame_is_by_bp : 1;
		/* It returns only if the flags meet the condition, numbered as in the opcodes. */
		__u64 is_conditional : 1;
		__u64 condition : 4;
		/* Unless it is a constant, `result` is a register's distance from REGISTER_AX. */
		__u64 result_is_constant : 1;
		__u64 result_is_narrow : 1; /* only its lower 32 bits */
		__s64 result : 8;
		/* It lies in a caller, at the return address itself. */
		__u64 has_returned : 1;
	};
};

_Static_assert(sizeof(union probe_cookie) == sizeof(__u64), "the kernel keeps 64 bits");

/* The bits up to jumps_away. */
#define COOKIE_PURPOSE_MASK ((1ULL << (COOKIE_FUNCTION_BITS + COOKIE_REGION_BITS + 3)) - 1)
