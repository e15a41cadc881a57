/* Both ends of a record: the plan of what the kernel copies, and reading a call back by role. */
#pragma once

#include "lib/base/span.h"
#include "trace/mpi/abi.h"
#include "trace/mpi/functions.h"

/* A function as one library has it. */
struct signature {
	const char *name; /* without "MPI_" */
	const struct mpi_function *function;
	enum mpi_family family;
	bool has_large_counts;
	int8_t argument_of[ROLE_COUNT]; /* or -1 */
	int8_t copy_of[ROLE_COUNT];
	struct mpi_plan plan;
};

struct call {
	const struct signature *signature;
	const struct mpi_record *record;
};

/* False if the function is not traced. `name` must outlast the signature. */
bool signature_init(struct signature *signature, const char *name, enum mpi_family family);

/* Takes the next record. False at the end, or if the rest is no record. */
bool call_take(struct span *records, const struct signature *signatures, size_t signature_count,
	       struct call *call);

static inline bool call_has(const struct call *call, enum role role)
{
	return call->signature->argument_of[role] >= 0;
}

/* Arguments. Each gives `absent` or 0 if the function has no such role. */
int64_t call_number(const struct call *call, enum role role, int64_t absent);
uint64_t call_pointer(const struct call *call, enum role role);
uint64_t call_handle(const struct call *call, enum role role);

/* An item of what the argument points to; NULL or false if the kernel could not copy it. */
const char *call_item(const struct call *call, enum role role, size_t index);
bool call_item_number(const struct call *call, enum role role, size_t index, int64_t *number);
bool call_item_handle(const struct call *call, enum role role, size_t index, uint64_t *handle);

/* The one handle that a call frees or makes. */
static inline bool call_affected_handle(const struct call *call, uint64_t *handle)
{
	return call_item_handle(call, call_has(call, HANDLES) ? HANDLES : NEW_HANDLE, 0, handle);
}
