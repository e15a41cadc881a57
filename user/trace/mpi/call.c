#include "trace/mpi/call.h"

static bool is_count(enum role role)
{
	return role == COUNT || role == RECV_COUNT || role == BLOCK_LENGTH;
}

enum item { ITEM_NONE, ITEM_INT, ITEM_COUNT, ITEM_HANDLE, ITEM_STATUS, ITEM_OF_OPEN_MPI };

/* What an argument points to, and which argument, if the function has it, says how many. */
static const struct target {
	enum item item;
	enum role length;
} targets[ROLE_COUNT] = {
	[TYPE] = { ITEM_OF_OPEN_MPI, NO_ARGUMENT },
	[RECV_TYPE] = { ITEM_OF_OPEN_MPI, NO_ARGUMENT },
	[WORLD_HANDLE] = { ITEM_OF_OPEN_MPI, NO_ARGUMENT },
	[SELF_HANDLE] = { ITEM_OF_OPEN_MPI, NO_ARGUMENT },
	[COUNTS] = { ITEM_COUNT, COMM },
	[RECV_COUNTS] = { ITEM_COUNT, COMM },
	[DIMENSIONS] = { ITEM_COUNT, LENGTH },
	[BLOCK_LENGTHS] = { ITEM_COUNT, LENGTH },
	[ANSWER] = { ITEM_COUNT, NO_ARGUMENT },
	[HANDLES] = { ITEM_HANDLE, LENGTH },
	[BLOCK_TYPES] = { ITEM_HANDLE, LENGTH },
	[NEW_HANDLE] = { ITEM_HANDLE, NO_ARGUMENT },
	[DONE_COUNT] = { ITEM_INT, NO_ARGUMENT },
	[DONE_INDICES] = { ITEM_INT, DONE_COUNT },
	[STATUSES] = { ITEM_STATUS, LENGTH },
};

static struct mpi_copy plan_copy(const struct signature *signature, enum role role)
{
	static const uint8_t items[ROLE_COUNT] = {
		[COMM] = ITEMS_RANKS, [LENGTH] = ITEMS_ARGUMENT, [DONE_COUNT] = ITEMS_POINTED_TO
	};
	const struct mpi_abi *abi = &mpi_abis[signature->family];
	const uint8_t item_bytes[] = {
		[ITEM_INT] = sizeof(int32_t),
		[ITEM_COUNT] = signature->has_large_counts ? sizeof(int64_t) : sizeof(int32_t),
		[ITEM_HANDLE] = abi->handle_bytes,
		[ITEM_STATUS] = abi->status_bytes,
		[ITEM_OF_OPEN_MPI] = signature->family == FAMILY_OPEN_MPI ? sizeof(uint64_t) : 0,
	};
	const int8_t *argument_of = signature->argument_of;
	enum role length = role == STATUSES && argument_of[DONE_INDICES] >= 0 ?
				   DONE_COUNT :
				   targets[role].length;

	return (struct mpi_copy){
		.offset = role == TYPE || role == RECV_TYPE ? OPEN_MPI_TYPE_SIZE_OFFSET : 0,
		.item_bytes = item_bytes[targets[role].item],
		.at_entry = role == HANDLES,
		.from_function = role == WORLD_HANDLE || role == SELF_HANDLE,
		.pointer_argument = (uint8_t)argument_of[role],
		.items = argument_of[length] < 0 ? ITEMS_ONE : items[length],
		.items_argument = (uint8_t)argument_of[length],
	};
}

static bool is_recorded(enum function_kind kind, enum mpi_family family)
{
	if (kind == KIND_NEW_TYPE || kind == KIND_FORGET_TYPE)
		return family == FAMILY_MPICH;
	return kind != KIND_COUNTED && family != FAMILY_UNKNOWN;
}

static void plan(struct signature *signature)
{
	const uint8_t *roles = signature->function->roles;
	struct mpi_plan *plan = &signature->plan;
	int8_t copy_count = 0;

	for (uint8_t i = 0; i < MPI_ARGUMENTS_MAX && roles[i]; i++) {
		struct mpi_copy copy = plan_copy(signature, roles[i]);

		plan->argument_count++;
		if (roles[i] == FLAG || roles[i] == DONE_COUNT) {
			plan->is_poll = true;
			plan->poll_argument = i;
		}
		if (copy.item_bytes) {
			signature->copy_of[roles[i]] = copy_count;
			plan->copies[copy_count++] = copy;
		}
	}
}

bool signature_init(struct signature *signature, const char *name, enum mpi_family family)
{
	const struct mpi_function *function = function_find(name);

	if (!function)
		return false;
	*signature = (struct signature){ .name = name,
					 .function = function,
					 .family = family,
					 .has_large_counts = function_has_large_counts(name),
					 .plan.is_recorded = is_recorded(function->kind, family) };
	memset(signature->argument_of, -1, sizeof(signature->argument_of));
	memset(signature->copy_of, -1, sizeof(signature->copy_of));
	for (int8_t i = 0; i < MPI_ARGUMENTS_MAX && function->roles[i]; i++)
		signature->argument_of[function->roles[i]] = i;
	if (signature->plan.is_recorded)
		plan(signature);
	return true;
}

bool call_take(struct span *records, const struct signature *signatures, size_t signature_count,
	       struct call *call)
{
	const struct mpi_record *record = (const struct mpi_record *)records->data;
	uint64_t copied_bytes = 0;

	if (records->length < sizeof(*record) || record->function >= signature_count ||
	    !signatures[record->function].plan.is_recorded)
		return false;
	for (int i = 0; i < MPI_COPIES_MAX; i++)
		copied_bytes += ((uint64_t)record->lengths[i] + 7) / 8 * 8;
	if (copied_bytes != record->copied_bytes ||
	    copied_bytes > records->length - sizeof(*record))
		return false;
	*call = (struct call){ &signatures[record->function], record };
	*records = span_after(*records, sizeof(*record) + copied_bytes);
	return true;
}

uint64_t call_pointer(const struct call *call, enum role role)
{
	return call_has(call, role) ? call->record->arguments[call->signature->argument_of[role]] :
				      0;
}

/* The upper half of a register that holds an int is arbitrary. */
int64_t call_number(const struct call *call, enum role role, int64_t absent)
{
	if (!call_has(call, role))
		return absent;
	if (call->signature->has_large_counts && is_count(role))
		return (int64_t)call_pointer(call, role);
	return (int32_t)call_pointer(call, role);
}

static uint64_t handle_of(const struct call *call, uint64_t word)
{
	return mpi_abis[call->signature->family].handle_bytes == 8 ? word : (uint32_t)word;
}

uint64_t call_handle(const struct call *call, enum role role)
{
	return handle_of(call, call_pointer(call, role));
}

static size_t item_bytes(const struct call *call, enum role role)
{
	return call->signature->plan.copies[call->signature->copy_of[role]].item_bytes;
}

const char *call_item(const struct call *call, enum role role, size_t index)
{
	const char *data = (const char *)(call->record + 1);
	int8_t copy = call->signature->copy_of[role];

	if (copy < 0 || index >= call->record->lengths[copy] / item_bytes(call, role))
		return NULL;
	for (int i = 0; i < copy; i++)
		data += MPI_PADDED(call->record->lengths[i]);
	return data + index * item_bytes(call, role);
}

bool call_item_number(const struct call *call, enum role role, size_t index, int64_t *number)
{
	const void *item = call_item(call, role, index);

	if (item)
		*number = item_bytes(call, role) == sizeof(int64_t) ? *(const int64_t *)item :
								      *(const int32_t *)item;
	return item;
}

bool call_item_handle(const struct call *call, enum role role, size_t index, uint64_t *handle)
{
	int64_t number;

	if (!call_item_number(call, role, index, &number))
		return false;
	*handle = handle_of(call, (uint64_t)number);
	return true;
}
