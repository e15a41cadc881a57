/* The rows of the source `profile`, which are named JOB/NAME/PID/BINARY. */
#pragma once

#include "lib/base/span.h"
#include "lib/model/schema.h"

#define PROFILE_SCOPE "profile"
#define PROFILE_SAMPLES "samples"

/* Samples a second of a busy CPU. A prime, so that it keeps step with no timer or loop. */
#define PROFILE_HZ 19

/* In place of a file's name. No file is logged with a bracket in front. */
#define PROFILE_KERNEL "[kernel]"
#define PROFILE_VDSO "[vdso]"
#define PROFILE_ANONYMOUS "[anon]" /* code in no file, as a JIT compiler makes it */
#define PROFILE_UNKNOWN "[unknown]" /* the process's mappings were being changed */
/* Several binaries; or, with the pid 0, several processes. */
#define PROFILE_REST "[rest]"

struct profile_name {
	struct span job; /* its id, without an attempt's number */
	struct span process; /* may hold slashes */
	uint64_t pid;
	struct span binary;
};

/* Cuts the job's id if the whole would be too long. */
void profile_name_format(const struct profile_name *parts, char name[NAME_MAX_BYTES + 1]);

/* The parts point into `name`. */
bool profile_name_parse(const char *name, struct profile_name *parts);

enum binary_kind {
	BINARY_OTHER,
	BINARY_MPI, /* with its transports */
	BINARY_OPENMP,
	BINARY_MATHS,
	BINARY_KERNEL,
	BINARY_UNKNOWN, /* could be any of these */
};

/* By binary_kinds.txt. It takes some microseconds, so ask once for a name. */
enum binary_kind binary_kind_of(struct span binary);
