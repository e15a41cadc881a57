/* What bpf/jobs.bpf.c stores, and user/sampler/sources/jobs/ reads. */
#pragma once

#include "job_key.h"

/*
 * An accumulator is what one job did on one CPU between two readings of that CPU. The second
 * reading closes it for good, so the loader reads it without a lock, and it never overlaps an
 * interval.
 */
struct job_accumulator_key {
	__u64 job;
	__u64 since_ns; /* the time of the first reading */
	__u64 cpu;
};

struct job_accumulator {
	__u64 held_ns; /* with idle time. A CPU's accumulators add up to its interval, unless one
			* was lost
			*/
	__u64 busy_ns;
	__u32 uid; /* of a task that ran; 0 if only root was seen */
	__u32 is_in_doubt; /* a switch to or from the job was not traced */
	__u64 counts[]; /* raw, one for each of the tick's events */
};

/* Written only by its own CPU. The loader rounds its size up, and zeroes it to stop the CPU. */
struct job_cpu {
	__u64 since_ns; /* the latest reading; 0 while this CPU is not counted */
	__u64 candidate; /* the cgroup at the jobs' level that the running task is in, or NO_JOB */
	__u64 idle_since_ns; /* 0 while a task runs */
	__u64 task; /* the address of the one that was last seen to get the CPU */
	__u64 task_process; /* its thread group */
	__u64 task_since_ns; /* when it did, or flushed_ns if later; 0 if no clock was read */
	__u64 job; /* the candidate, unless the loader has said that it is no job */
	__u64 flushed_ns; /* all before this is in accumulators */
	__u64 idle_ns; /* since then */
	__u32 uid;
	__u16 slept_long; /* the last time that it was idle */
	__u16 in_use; /* by a program that the tick can interrupt */
	__u64 counts[]; /* as at flushed_ns */
};
