#include "trace/mpi/datatypes.h"

#include "lib/base/alloc.h"

#define MPICH_BASIC_TYPE 0x4c00
#define MPICH_FIRST_PAIR_TYPE 0x8c000000

/* FLOAT_INT, DOUBLE_INT, LONG_INT, SHORT_INT and LONG_DOUBLE_INT. */
static const int64_t mpich_pair_bytes[] = { 8, 12, 12, 6, 20 };

int64_t bytes_add(int64_t a, int64_t b)
{
	int64_t sum;

	return a < 0 || b < 0 || __builtin_add_overflow(a, b, &sum) ? UNKNOWN_BYTES : sum;
}

static int64_t multiply(int64_t a, int64_t b)
{
	int64_t product;

	if (!a || !b)
		return 0;
	return a < 0 || b < 0 || __builtin_mul_overflow(a, b, &product) ? UNKNOWN_BYTES : product;
}

static int64_t mpich_type_bytes(const struct index *sizes, uint64_t handle)
{
	const int64_t *known;

	if (handle >> 16 == MPICH_BASIC_TYPE)
		return (int64_t)(handle >> 8 & 0xff);
	if (handle - MPICH_FIRST_PAIR_TYPE < ARRAY_SIZE(mpich_pair_bytes))
		return mpich_pair_bytes[handle - MPICH_FIRST_PAIR_TYPE];
	known = index_find(sizes, KEY_OF(handle));
	return known ? *known : UNKNOWN_BYTES;
}

static int64_t item_or_unknown(const struct call *call, enum role role, size_t index)
{
	int64_t number;

	return call_item_number(call, role, index, &number) ? number : UNKNOWN_BYTES;
}

int64_t datatype_bytes(const struct index *sizes, const struct call *call, enum role role,
		       int64_t count)
{
	if (call->signature->family == FAMILY_OPEN_MPI)
		return multiply(count, item_or_unknown(call, role, 0));
	return multiply(count, mpich_type_bytes(sizes, call_handle(call, role)));
}

static int64_t block_bytes(const struct index *sizes, const struct call *call, size_t block)
{
	int64_t length = item_or_unknown(call, BLOCK_LENGTHS, block);
	uint64_t type = call_handle(call, TYPE);

	if (call_has(call, BLOCK_TYPES) && !call_item_handle(call, BLOCK_TYPES, block, &type))
		return UNKNOWN_BYTES;
	return multiply(length, mpich_type_bytes(sizes, type));
}

static int64_t constructed_bytes(const struct index *sizes, const struct call *call)
{
	int64_t count = multiply(call_number(call, COUNT, 1), call_number(call, BLOCK_LENGTH, 1));
	int64_t length = call_number(call, LENGTH, 0), bytes = 0;

	if (call_has(call, BLOCK_LENGTHS)) {
		for (int64_t i = 0; i < length && bytes >= 0; i++)
			bytes = bytes_add(bytes, block_bytes(sizes, call, (size_t)i));
		return bytes;
	}
	for (int64_t i = 0; i < length && count > 0; i++)
		count = multiply(count, item_or_unknown(call, DIMENSIONS, (size_t)i));
	return datatype_bytes(sizes, call, TYPE, count);
}

static void set_size(struct index *sizes, uint64_t handle, int64_t bytes)
{
	*(int64_t *)index_item(sizes, KEY_OF(handle), sizeof(bytes)) = bytes;
}

static bool learn_size(struct index *sizes, const struct call *call)
{
	int64_t believed = datatype_bytes(sizes, call, TYPE, 1);
	int64_t answer = item_or_unknown(call, ANSWER, 0);

	/* MPI_UNDEFINED, for a size that no int holds, is negative. */
	if (answer < 0)
		return true;
	if (believed < 0)
		set_size(sizes, call_handle(call, TYPE), answer);
	return believed < 0 || believed == answer;
}

bool datatypes_follow(struct index *sizes, const struct call *call)
{
	enum function_kind kind = call->signature->function->kind;
	uint64_t handle;

	if (kind == KIND_TYPE_SIZE)
		return learn_size(sizes, call);
	if (call_affected_handle(call, &handle))
		set_size(sizes, handle,
			 kind == KIND_NEW_TYPE ? constructed_bytes(sizes, call) : UNKNOWN_BYTES);
	return true;
}
