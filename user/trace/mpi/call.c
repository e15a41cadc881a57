#include "trace/mpi/call.h"

static bool is_count(enum role role)
{
	return role == COUNT || role == RECV_COUNT || role == BLOCK_LENGTH;
}

static void repeat_by(struct mpi_copy *copy, const struct signature *signature, enum role role)
{
	if (signature->argument_of[role] < 0)
		return;
	copy->items = role == DONE_COUNT ? ITEMS_POINTED_TO : ITEMS_ARGUMENT;
	copy->items_argument = (uint8_t)signature->argument_of[role];
}

static struct mpi_copy plan_copy(const struct signature *signature, enum role role)
{
	const struct mpi_abi *abi = &mpi_abis[signature->family];
	uint8_t count_bytes = signature->has_large_counts ? sizeof(int64_t) : sizeof(int32_t);
	bool is_open_mpi = signature->family == FAMILY_OPEN_MPI;
	struct mpi_copy copy = { .pointer_argument = (uint8_t)signature->argument_of[role] };

	switch (role) {
	case TYPE:
	case RECV_TYPE:
		copy.item_bytes = is_open_mpi ? sizeof(uint64_t) : 0;
		copy.offset = OPEN_MPI_TYPE_SIZE_OFFSET;
		break;
	case WORLD_HANDLE:
	case SELF_HANDLE:
		copy.item_bytes = is_open_mpi ? abi->handle_bytes : 0;
		copy.from_function = true;
		break;
	case COUNTS:
	case RECV_COUNTS:
		copy.item_bytes = count_bytes;
		copy.items = ITEMS_RANKS;
		break;
	case DIMENSIONS:
	case BLOCK_LENGTHS:
		copy.item_bytes = count_bytes;
		repeat_by(&copy, signature, LENGTH);
		break;
	case HANDLES:
	case BLOCK_TYPES:
		copy.item_bytes = abi->handle_bytes;
		copy.at_entry = role == HANDLES;
		repeat_by(&copy, signature, LENGTH);
		break;
	case NEW_HANDLE:
		copy.item_bytes = abi->handle_bytes;
		break;
	case ANSWER:
		copy.item_bytes = count_bytes;
		break;
	case DONE_COUNT:
		copy.item_bytes = sizeof(int32_t);
		break;
	case DONE_INDICES:
		copy.item_bytes = sizeof(int32_t);
		repeat_by(&copy, signature, DONE_COUNT);
		break;
	case STATUSES:
		copy.item_bytes = abi->status_bytes;
		repeat_by(&copy, signature,
			  signature->argument_of[DONE_INDICES] >= 0 ? DONE_COUNT : LENGTH);
		break;
	default:
		break;
	}
	return copy;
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
