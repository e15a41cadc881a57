#include "uprobes/instruction.h"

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
	*instruction = (struct instruction){ .flow = encoding->flow,
					     .size_bytes = sizeof(word),
					     .pushed_bytes = STACK_UNKNOWN,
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

#else

#include <Zydis/Zydis.h>

#define REFUSED_PREFIXES                                                                     \
	(ZYDIS_ATTRIB_HAS_LOCK | ZYDIS_ATTRIB_HAS_SEGMENT_CS | ZYDIS_ATTRIB_HAS_SEGMENT_DS | \
	 ZYDIS_ATTRIB_HAS_SEGMENT_ES | ZYDIS_ATTRIB_HAS_SEGMENT_SS | ZYDIS_ATTRIB_HAS_NOTRACK)

static bool decode(struct span code, ZydisDecodedInstruction *decoded,
		   ZydisDecodedOperand *operands)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeFull(&decoder, code.data, code.length, decoded, operands));
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return FLOW_CALL;
	case ZYDIS_CATEGORY_COND_BR:
		return decoded->raw.imm[0].is_relative ? FLOW_BRANCH : FLOW_NEXT;
	case ZYDIS_CATEGORY_RET:
		return decoded->opcode == 0xc3 ? FLOW_RETURN : FLOW_AWAY;
	default:
		break;
	}
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		if (decoded->raw.imm[0].is_relative)
			return FLOW_JUMP;
		return decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE ? FLOW_AWAY :
									FLOW_COMPUTED_JUMP;
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD2:
		return FLOW_TRAP;
	default:
		return FLOW_NEXT;
	}
}

static bool writes_stack_pointer(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       operand->reg.value == ZYDIS_REGISTER_RSP &&
	       (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
}

static int64_t pushed_bytes(const ZydisDecodedInstruction *decoded,
			    const ZydisDecodedOperand *operands)
{
	if (decoded->operand_count_visible && writes_stack_pointer(&operands[0])) {
		if (decoded->operand_count_visible != 2 ||
		    operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return STACK_UNKNOWN;
		if (decoded->mnemonic == ZYDIS_MNEMONIC_SUB)
			return operands[1].imm.value.s;
		return decoded->mnemonic == ZYDIS_MNEMONIC_ADD ? -operands[1].imm.value.s :
								 STACK_UNKNOWN;
	}
	if (decoded->mnemonic == ZYDIS_MNEMONIC_PUSH)
		return decoded->operand_width / 8;
	if (decoded->mnemonic == ZYDIS_MNEMONIC_POP)
		return -(decoded->operand_width / 8);
	for (size_t i = 0; i < decoded->operand_count; i++)
		if (decoded->mnemonic != ZYDIS_MNEMONIC_CALL && writes_stack_pointer(&operands[i]))
			return STACK_UNKNOWN;
	return 0;
}

bool instruction_decode(struct span code, uint64_t address, struct instruction *instruction)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	bool is_vector;

	if (!decode(code, &decoded, operands))
		return false;
	*instruction = (struct instruction){ .flow = flow_of(&decoded),
					     .size_bytes = decoded.length,
					     .pushed_bytes = pushed_bytes(&decoded, operands) };
	if (decoded.raw.imm[0].is_relative)
		instruction->target = address + decoded.length + decoded.raw.imm[0].value.u;
	/* The kernel takes some AVX opcodes for the jumps that have the same number. */
	is_vector = decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY;
	instruction->takes_probe = !is_vector && instruction->flow != FLOW_TRAP &&
				   !(decoded.attributes & REFUSED_PREFIXES);
	instruction->keeps_frame = instruction->flow == FLOW_NEXT;
	return true;
}

uint64_t instruction_stub_slot(struct span code, uint64_t address)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	size_t skipped = 0;

	if (decode(code, &decoded, operands) && decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
		skipped = decoded.length;
	if (!decode(span_after(code, skipped), &decoded, operands) ||
	    decoded.mnemonic != ZYDIS_MNEMONIC_JMP || flow_of(&decoded) != FLOW_AWAY)
		return 0;
	return address + skipped + decoded.length + (uint64_t)decoded.raw.disp.value;
}

#endif
