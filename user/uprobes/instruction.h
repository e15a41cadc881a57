/* As much of a machine instruction as is needed to find a function's returns. */
#pragma once

#include "base/span.h"

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_BRANCH, /* to the target or the next instruction */
	FLOW_JUMP,
	FLOW_COMPUTED_JUMP, /* a switch, or a tail call through a pointer */
	FLOW_AWAY, /* leaves to where no probe can follow, as into another library */
	FLOW_RETURN,
	FLOW_TRAP,
};

#define STACK_UNKNOWN INT64_MIN

struct instruction {
	enum flow flow;
	uint64_t target; /* 0 unless the instruction names it */
	size_t size_bytes;
	int64_t pushed_bytes; /* negative if it pops; always STACK_UNKNOWN on arm64 */
	bool takes_probe; /* false if some kernel refuses a probe here, or runs it wrongly */
	bool keeps_frame; /* for those that take no probe: it leaves the stack and the caller alone
			   */
};

/* False if `code` does not start with an instruction of this machine. */
bool instruction_decode(struct span code, uint64_t address, struct instruction *instruction);

/* If `code` is a stub of the PLT, the address of the slot that it jumps through; else 0. */
uint64_t instruction_stub_slot(struct span code, uint64_t address);
