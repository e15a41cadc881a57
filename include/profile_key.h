/* What bpf/profile.bpf.c stores, and user/sampler/sources/profile/ reads. */
#pragma once

#include "job_key.h"

/*
 * Keys in one interval. Past the first limit a new key has no process, past the second no binary
 * either, and the map has room for one such key a job.
 */
#define PROFILE_KEYS_WITH_PROCESS 8192
#define PROFILE_KEYS_WITH_BINARY (PROFILE_KEYS_WITH_PROCESS + 1024)
#define PROFILE_KEYS_MAX (PROFILE_KEYS_WITH_BINARY + 3072)

enum profile_place { IN_SEVERAL, IN_FILE, IN_KERNEL, IN_VDSO, IN_ANONYMOUS, IN_UNKNOWN };

struct profile_key {
	__u64 job;
	__u32 pid; /* 0 for several processes */
	__u32 place;
	char process[16];
	char file[64];
};

/* The mapping that a CPU's tick last looked up. */
struct profile_mapping {
	__u64 memory, code_pages; /* the address of its process's mm_struct, and exec_vm there */
	__u64 start, end;
	__u64 found_ns;
	__u32 pid, place;
	char file[64];
};

/* Two cache lines for each CPU. */
struct profile_cpu {
	__u64 tick_ns; /* the latest, idle or not */
	__u64 lost_samples;
	struct profile_mapping mapping;
};
