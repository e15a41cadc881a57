#include "trace/uprobes/instruction.h"

#ifdef __x86_64__

#include <Zydis/Zydis.h>

#include "probe_cookie.h"

#define STACK_GUARD_OFFSET 0x28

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

/* Lock, and the segments es, cs, ss and ds, even where the CPU ignores them. */
static bool has_refused_prefix(const ZydisDecodedInstruction *decoded)
{
	static const uint8_t refused[] = { 0xf0, 0x26, 0x2e, 0x36, 0x3e };

	for (size_t i = 0; i < decoded->raw.prefix_count; i++)
		if (memchr(refused, decoded->raw.prefixes[i].value, sizeof(refused)))
			return true;
	return false;
}

/* Calls are emulated too, but not all kernels put them on a shadow stack. */
static bool is_emulated(const ZydisDecodedInstruction *decoded)
{
	uint8_t opcode = decoded->opcode;

	if (decoded->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE)
		return false;
	if (decoded->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT)
		return decoded->opcode_map == ZYDIS_OPCODE_MAP_0F && opcode >> 4 == 0x8;
	if (opcode >= 0x50 && opcode <= 0x57)
		return decoded->length == 1 + decoded->raw.rex.B;
	return opcode >> 4 == 0x7 || opcode == 0xe9 || opcode == 0xeb;
}

static bool is_quick(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_BINARY:
		return decoded->mnemonic != ZYDIS_MNEMONIC_DIV &&
		       decoded->mnemonic != ZYDIS_MNEMONIC_IDIV;
	case ZYDIS_CATEGORY_AVX:
	case ZYDIS_CATEGORY_CMOV:
	case ZYDIS_CATEGORY_CONVERT:
	case ZYDIS_CATEGORY_DATAXFER:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_LOGICAL_FP:
	case ZYDIS_CATEGORY_POP:
	case ZYDIS_CATEGORY_SETCC:
	case ZYDIS_CATEGORY_SHIFT:
	case ZYDIS_CATEGORY_SSE:
		return true;
	default:
		return decoded->mnemonic == ZYDIS_MNEMONIC_LEA;
	}
}

/* Any other memory may have to be read from disk, or not be there at all. */
static bool is_at_hand(const ZydisDecodedOperand *operand)
{
	return operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
	       operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN ||
	       (!operand->mem.index &&
		(operand->mem.base == ZYDIS_REGISTER_RSP ||
		 (operand->mem.segment == ZYDIS_REGISTER_FS && !operand->mem.base) ||
		 (operand->mem.base == ZYDIS_REGISTER_RIP &&
		  !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))));
}

static int number_of(ZydisRegister part)
{
	/* In the order of their encodings, from rax to r15. */
	static const int numbers[] = { REGISTER_AX, 11, 12, 5, REGISTER_SP, REGISTER_BP, 13, 14,
				       9,	    8,	7,  6, 3,	    2,		 1,  0 };
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);

	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ?
		       numbers[whole - ZYDIS_REGISTER_RAX] :
		       NO_REGISTER;
}

static int register_in(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value) :
							      NO_REGISTER;
}

/* Gives the register that gets the value, if the instruction is one of those that end functions. */
static int assignment_of(const ZydisDecodedInstruction *decoded,
			 const ZydisDecodedOperand *operands, struct register_sum *value)
{
	const ZydisDecodedOperand *source = &operands[1];
	bool is_immediate = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	int target = register_in(&operands[0]);

	*value = (struct register_sum){ .base = register_in(source),
					.is_narrow = decoded->operand_width == 32,
					.constant = is_immediate ? source->imm.value.s : 0 };
	if (decoded->operand_width < 32)
		return NO_REGISTER;
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
		return is_immediate || value->base != NO_REGISTER ? target : NO_REGISTER;
	case ZYDIS_MNEMONIC_XOR:
		value->base = NO_REGISTER;
		return register_in(source) == target ? target : NO_REGISTER;
	case ZYDIS_MNEMONIC_SUB:
		value->constant = -value->constant;
		/* fall through */
	case ZYDIS_MNEMONIC_ADD:
		value->base = target;
		return is_immediate ? target : NO_REGISTER;
	case ZYDIS_MNEMONIC_LEA:
		value->base = number_of(source->mem.base);
		value->constant = source->mem.disp.value;
		return value->base == NO_REGISTER || source->mem.index ||
				       decoded->address_width != 64 ?
			       NO_REGISTER :
			       target;
	case ZYDIS_MNEMONIC_POP:
		*value = (struct register_sum){ .base = REGISTER_SP, .constant = 8 };
		return target == REGISTER_SP ? NO_REGISTER : REGISTER_SP;
	case ZYDIS_MNEMONIC_LEAVE:
		*value = (struct register_sum){ .base = REGISTER_BP, .constant = 8 };
		return REGISTER_SP;
	default:
		return NO_REGISTER;
	}
}

static void describe_effects(const ZydisDecodedInstruction *decoded,
			     const ZydisDecodedOperand *operands, struct instruction *instruction)
{
	instruction->is_light = is_quick(decoded);
	for (const ZydisDecodedOperand *operand = operands;
	     operand < operands + decoded->operand_count; operand++) {
		int number = register_in(operand);

		instruction->is_light &= is_at_hand(operand);
		if (number != NO_REGISTER && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			instruction->written |= 1U << number;
		instruction->reads_stack_guard |= operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
						  operand->mem.segment == ZYDIS_REGISTER_FS &&
						  operand->mem.disp.value == STACK_GUARD_OFFSET &&
						  decoded->mnemonic != ZYDIS_MNEMONIC_MOV;
	}
	instruction->is_light |= decoded->mnemonic == ZYDIS_MNEMONIC_NOP ||
				 decoded->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
				 decoded->mnemonic == ZYDIS_MNEMONIC_LEAVE;
	instruction->assigned = assignment_of(decoded, operands, &instruction->value);
}

bool instruction_decode(struct span code, uint64_t address, struct instruction *instruction)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	bool is_vector;

	if (!decode(code, &decoded, operands))
		return false;
	*instruction = (struct instruction){ .address = address,
					     .flow = flow_of(&decoded),
					     .size_bytes = decoded.length };
	if (decoded.raw.imm[0].is_relative)
		instruction->target = address + decoded.length + decoded.raw.imm[0].value.u;
	/* The kernel takes some AVX opcodes for the jumps that have the same number. */
	is_vector = decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY;
	instruction->takes_probe = !is_vector && instruction->flow != FLOW_TRAP &&
				   !has_refused_prefix(&decoded);
	instruction->is_emulated = instruction->takes_probe && is_emulated(&decoded);
	instruction->condition = instruction->flow == FLOW_BRANCH ? decoded.opcode & 0xf : 0;
	describe_effects(&decoded, operands, instruction);
	/* Assemblers pad with prefixes, which can make even a push take no probe. */
	instruction->keeps_frame = instruction->flow == FLOW_NEXT &&
				   !(instruction->written & 1U << REGISTER_SP);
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

uint64_t instruction_call_target(struct span code, uint64_t address)
{
	int32_t distance;

	if (code.length <= sizeof(distance) || (uint8_t)code.data[0] != 0xe8)
		return 0;
	memcpy(&distance, code.data + 1, sizeof(distance));
	return address + 1 + sizeof(distance) + (uint64_t)(int64_t)distance;
}

#endif
