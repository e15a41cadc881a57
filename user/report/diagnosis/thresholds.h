/* The limits by which evidence is sorted. Those that make a finding are in checks.c. */
#pragma once

/* Shares, unless the name says otherwise. */
static const struct {
	double shortest_job_s; /* a shorter one is mostly start and end */
	double launch_s; /* for which any job may leave its cores idle, as mpirun does */
	double unused_core, spare_core, full_core; /* of the job's time */
	double threads_a_core; /* that want to run, from which they crowd each other */
	double episodes[2]; /* of an interval: a loss that is noticeable, and one that is heavy */
	double whole_core; /* this loss on one core holds up a job whose ranks wait for each other
			    */
	double least_loss; /* of one core, for the job's length: any less did not slow it */
	double sole_culprit; /* of the loss, from which it is put down to one */
	double idle_rank; /* of the busiest one's time; below it a process only started the others
			   */
	double ranks_of_job,
		mpi_ranks_of_job; /* of its CPU time, for processes to count as its ranks */
	double unlisted; /* of its CPU time that may be in no process's row */
	double profile_samples; /* the fewest that a share is worked out from */
	double sigmas; /* by which a rank must stand out from the noise of sampling */
	double gpu_in_use_bytes; /* more than a driver takes for itself */
	double growth, growth_bytes; /* the least rise that is worth a warning, both */
	double own_memory; /* of the limit; with less, and files enough, the rest was file cache */
	double small_io_calls, small_io_calls_per_cpu_s; /* the fewest that cost something, both */
	double xmit_wait, xmit_wait_per_s; /* ticks of waiting for each word sent, and the fewest */
	double named_culprit; /* of the loss, from which one is named */
	double busy_worker; /* of the time; if the busiest works less, none waits for it */
	double counted_sleep; /* of the time in state D that iowait must show, to be believed */
	double own_throttling; /* of its cgroup's, that a command must have waited, to be believed
				*/
} thresholds = {
	.shortest_job_s = 0.5,
	.launch_s = 0.3,
	.unused_core = 0.05,
	.spare_core = 0.3,
	.full_core = 0.8,
	.threads_a_core = 1.2,
	.episodes = { 0.05, 0.25 },
	.whole_core = 0.15,
	.least_loss = 0.03,
	.sole_culprit = 0.75,
	.idle_rank = 0.05,
	.ranks_of_job = 0.75,
	.mpi_ranks_of_job = 0.2,
	.unlisted = 0.05,
	.profile_samples = 20,
	.sigmas = 3,
	.gpu_in_use_bytes = 1 << 30,
	.growth = 0.05,
	.growth_bytes = 16 << 20,
	.own_memory = 0.75,
	.small_io_calls = 1000,
	.small_io_calls_per_cpu_s = 2000,
	.xmit_wait = 1,
	.xmit_wait_per_s = 1e6,
	.named_culprit = 0.25,
	.busy_worker = 0.25,
	.counted_sleep = 0.25,
	.own_throttling = 0.5,
};
