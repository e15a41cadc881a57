/* The sizes of one rank's datatypes. `sizes` holds those that MPICH's handles do not tell. */
#pragma once

#include "lib/base/index.h"
#include "trace/mpi/call.h"

/* An amount of bytes that is not known. Sums and products with it are unknown too. */
#define UNKNOWN_BYTES (-1)

int64_t bytes_add(int64_t a, int64_t b);

/* The bytes in `count` items of the type that the call has in `role`. */
int64_t datatype_bytes(const struct index *sizes, const struct call *call, enum role role,
		       int64_t count);

/* Takes a call that makes, frees or measures a type. False if we believed another size. */
bool datatypes_follow(struct index *sizes, const struct call *call);
