/* The limits by which evidence is sorted. Those that make a finding are in checks.c. */
#pragma once

/* A shorter job is mostly its start and end. */
#define SHORTEST_JOB_S 0.5
/* Any job may leave its cores idle for this long, as mpirun does. */
#define LAUNCH_S 0.3

/* Shares of the job's time, on one core. */
#define UNUSED_CORE 0.05
#define SPARE_CORE 0.3
#define FULL_CORE 0.8
#define WHOLE_CORE 0.15 /* this loss on one core holds up ranks that wait for each other */
#define LEAST_LOSS 0.03 /* any less did not slow the job */
#define NOTICEABLE_LOSS 0.05 /* in one interval */
#define HEAVY_LOSS 0.25
#define BUSY_WORKER 0.25 /* if the busiest works less, none waits for it */

/* With so many runnable threads for each core, they crowd each other. */
#define THREADS_A_CORE 1.2

/* The shares of a loss from which a culprit is named, and is blamed for all of it. */
#define NAMED_CULPRIT 0.25
#define SOLE_CULPRIT 0.75

#define IDLE_RANK 0.05 /* a process with less of the busiest one's time only started the others */
#define RANKS_OF_JOB 0.75 /* processes need this share of the job's CPU time to be its ranks */
#define MPI_RANKS_OF_JOB 0.2
#define UNLISTED_SHARE 0.05 /* of the job's CPU time may be in no process's row */
#define PROFILE_SAMPLES_MIN 20
#define SIGMAS 3 /* by which a rank must stand out from the noise of sampling */

#define COUNTED_SLEEP 0.25 /* iowait is believed if it shows this share of the time in state D */
#define OWN_THROTTLING 0.5 /* likewise a command's throttled time, if its wait shows this share */

/* Memory must grow by both of these. */
#define GROWTH_SHARE 0.05
#define GROWTH_BYTES (16 << 20)
#define OWN_MEMORY 0.75 /* with less of the limit resident, the rest may have been file cache */
#define GPU_IN_USE_BYTES (1 << 30) /* more than a driver takes for itself */

/* Small calls cost something only if there are more than both of these. */
#define SMALL_IO_CALLS 1000
#define SMALL_IO_CALLS_PER_CPU_S 2000

/* A port is congested if it waits a tick for each word that it sends, and at least so many. */
#define XMIT_WAIT_PER_S 1e6
