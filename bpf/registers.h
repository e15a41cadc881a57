/* The start of the kernel's pt_regs. Declared here, as a cross build sees the host's headers. */
#pragma once

#include <linux/types.h>

#ifdef __TARGET_ARCH_arm64
struct registers {
	__u64 x[31], sp, ip;
};
#else
struct registers {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs,
		flags, sp;
};
#endif
