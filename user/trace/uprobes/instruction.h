/* As much of a machine instruction as is needed to choose the places of probes. */
#pragma once

#include "lib/base/span.h"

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

#define NO_REGISTER (-1)

/* A register, numbered as in probe_cookie.h, plus a constant. */
struct register_sum {
	int base;
	bool is_narrow; /* cut to 32 bits */
	int64_t constant;
};

struct instruction {
	uint64_t address;
	uint64_t target; /* 0 unless the instruction names it */
	enum flow flow;
	uint8_t size_bytes;
	bool takes_probe; /* false if some kernel refuses a probe here, or runs it wrongly */

	/* The rest is known on x86-64 only. */
	bool keeps_frame; /* if it takes no probe: it leaves the stack and the caller alone */
	bool is_emulated; /* every kernel runs it under a probe without a single step */
	uint8_t condition; /* of an emulated branch */
	/* Takes next to no time and cannot fail: it calls nothing, and follows no pointer. */
	bool is_light;
	bool reads_stack_guard;
	uint32_t written; /* a bit for each register */
	int assigned; /* the one of them that gets `value`, or NO_REGISTER */
	struct register_sum value;
};

/* False if `code` does not start with an instruction of this machine. */
bool instruction_decode(struct span code, uint64_t address, struct instruction *instruction);

/* If `code` is a stub of the PLT, the address of the slot that it jumps through; else 0. */
uint64_t instruction_stub_slot(struct span code, uint64_t address);

/* Where `code` leads if it is a direct call; else 0. Quick, and takes any bytes. */
uint64_t instruction_call_target(struct span code, uint64_t address);
