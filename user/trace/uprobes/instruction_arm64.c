#include "trace/uprobes/instruction.h"

#ifdef __aarch64__

/* A target is a signed count of instructions, in `target_bits` bits from bit `target_shift`. */
static const struct encoding {
	uint32_t mask, value;
	enum flow flow;
	bool takes_probe;
	unsigned target_shift, target_bits;
} encodings[] = {
	{ 0xffffffff, 0xd65f03c0, FLOW_RETURN, true, 0, 0 }, /* ret */
	{ 0xfc000000, 0x14000000, FLOW_JUMP, true, 0, 26 }, /* b */
	{ 0xfc000000, 0x94000000, FLOW_CALL, true, 0, 26 }, /* bl */
	{ 0xff000000, 0x54000000, FLOW_BRANCH, true, 5, 19 }, /* b.cond */
	{ 0x7e000000, 0x34000000, FLOW_BRANCH, true, 5, 19 }, /* cbz, cbnz */
	{ 0x7e000000, 0x36000000, FLOW_BRANCH, true, 5, 14 }, /* tbz, tbnz */
	{ 0xffffffff, 0xd61f0220, FLOW_AWAY, true, 0, 0 }, /* br x17, as in the PLT */
	{ 0xfffffc1f, 0xd61f0000, FLOW_COMPUTED_JUMP, true, 0, 0 }, /* br */
	{ 0xfffffc1f, 0xd63f0000, FLOW_CALL, true, 0, 0 }, /* blr */
	{ 0xfeff0000, 0xd63f0000, FLOW_CALL, false, 0, 0 }, /* blraa and its kin */
	{ 0xfe000000, 0xd6000000, FLOW_AWAY, false, 0, 0 }, /* retaa, braa and their kin */
	{ 0xffe0001f, 0xd4000001, FLOW_NEXT, false, 0, 0 }, /* svc */
	{ 0xff000000, 0xd4000000, FLOW_TRAP, false, 0, 0 }, /* brk, hlt */
	{ 0xffff0000, 0x00000000, FLOW_TRAP, false, 0, 0 }, /* udf */
	{ 0x3f000000, 0x08000000, FLOW_NEXT, false, 0, 0 }, /* exclusive loads and stores */
	{ 0xfff00000, 0xd5100000, FLOW_NEXT, false, 0, 0 }, /* msr */
	{ 0, 0, FLOW_NEXT, true, 0, 0 },
};

static uint64_t signed_field(uint64_t word, unsigned shift, unsigned bits)
{
	return (uint64_t)((int64_t)(word >> shift << (64 - bits)) >> (64 - bits));
}

bool instruction_decode(struct span code, uint64_t address, struct instruction *instruction)
{
	const struct encoding *encoding = encodings;
	uint32_t word;

	if (code.length < sizeof(word))
		return false;
	memcpy(&word, code.data, sizeof(word));
	while ((word & encoding->mask) != encoding->value)
		encoding++;
	*instruction = (struct instruction){ .address = address,
					     .flow = encoding->flow,
					     .size_bytes = sizeof(word),
					     .takes_probe = encoding->takes_probe };
	if (encoding->target_bits)
		instruction->target = address + sizeof(word) * signed_field(word,
									    encoding->target_shift,
									    encoding->target_bits);
	return true;
}

/* A stub is: adrp x16, PAGE; ldr x17, [x16, OFFSET]; and so on. */
uint64_t instruction_stub_slot(struct span code, uint64_t address)
{
	uint32_t words[2];
	uint64_t pages;

	if (code.length < sizeof(words))
		return 0;
	memcpy(words, code.data, sizeof(words));
	if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211)
		return 0;
	pages = signed_field(words[0], 5, 19) << 2 | (words[0] >> 29 & 3);
	return ((address >> 12) + pages) * 4096 + (uint64_t)(words[1] >> 10 & 0xfff) * 8;
}

uint64_t instruction_call_target(struct span code, uint64_t address)
{
	struct instruction call;

	if (address % 4 || !instruction_decode(code, address, &call) || call.flow != FLOW_CALL)
		return 0;
	return call.target;
}

#endif
