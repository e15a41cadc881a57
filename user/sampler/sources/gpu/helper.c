#include "sampler/sources/gpu/helper.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/threads.h"
#include "sampler/sources/source.h"

/* A little more than a second, so that it does not race with an interval of one. */
#define POLL_NS (1020 * NS_PER_MS)
/* After a longer stall, a poll says too little about the time since the last. */
#define POLL_GAP_MAX_NS (3 * NS_PER_S)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t requested;
static uint64_t latest_request;
static struct gpu_list gpus;

/* A thread's own. */
struct watch {
	struct gpu_device *gpu;
	bool is_attached;
	uint64_t polled_ns, reported_ns;
	struct value energy_uj; /* the driver's counter at the last report */
};

/* Takes `reading` to have held for `length_us`, and adds reading * length / `of`. */
static void integrate(struct value *sum, struct value reading, uint64_t length_us, uint64_t of)
{
	struct value part = value_none(STATE_MISSING);

	if (reading.state == STATE_OK && length_us <= POLL_GAP_MAX_NS / NS_PER_US)
		part = (struct value){ count_share(reading.count, length_us, of), STATE_SCALED };
	*sum = value_sum(*sum, part);
}

static void poll_activity(struct watch *watch)
{
	const struct value none = value_none(STATE_MISSING);
	struct gpu_activity activity = { none, none, none };
	struct value *sums = watch->gpu->report.values;
	struct gpu_device *gpu = watch->gpu;
	uint64_t now_ns, length_us;

	watch->is_attached = watch->is_attached || gpu->driver->attach(gpu);
	if (watch->is_attached)
		gpu->driver->read_activity(gpu, &activity);
	now_ns = monotonic_ns();
	length_us = (now_ns - watch->polled_ns) / NS_PER_US;
	watch->polled_ns = now_ns;
	if (activity.busy_percent.count > 100)
		activity.busy_percent = none;
	integrate(&sums[VALUE_BUSY], activity.busy_percent, length_us, 100);
	integrate(&sums[VALUE_ENERGY_UJ], activity.power_uw, length_us, NS_PER_S / NS_PER_US);
	for (int i = 0; i < THROTTLE_CAUSES; i++)
		integrate(&sums[VALUE_THROTTLED + i],
			  (struct value){ activity.throttle_causes.count >> i & 1,
					  activity.throttle_causes.state },
			  length_us, 1);
}

static void start_interval(struct watch *watch)
{
	watch->reported_ns = watch->polled_ns;
	watch->gpu->report.problem.cause[0] = '\0';
	/* To value_sum() this is the empty sum. */
	for (int i = 0; i < GPU_VALUES; i++)
		watch->gpu->report.values[i] = value_none(STATE_ELSEWHERE);
}

static void send_report(struct watch *watch)
{
	const struct value none = value_none(STATE_MISSING);
	struct gpu_report *report = &watch->gpu->report;
	struct value *values = report->values, counted, energy;

	watch->gpu->energy_uj = values[VALUE_MEMORY] = values[VALUE_MEMORY_TOTAL] =
		values[VALUE_TEMPERATURE_MC] = values[VALUE_CLOCK_HZ] = values[VALUE_POWER_MW] =
			none;
	report->process_count = 0;
	if (watch->is_attached)
		watch->gpu->driver->read_status(watch->gpu);
	report->elapsed_ns = watch->polled_ns - watch->reported_ns;
	counted = value_advance(&watch->energy_uj, watch->gpu->energy_uj);
	energy = values[VALUE_ENERGY_UJ] = counted.state == STATE_OK ? counted :
								       values[VALUE_ENERGY_UJ];
	if (energy.state <= STATE_SCALED && report->elapsed_ns)
		values[VALUE_POWER_MW] =
			(struct value){ count_share(energy.count, NS_PER_MS, report->elapsed_ns),
					energy.state };
	send(STDIN_FILENO, report,
	     (size_t)((char *)&report->processes[report->process_count] - (char *)report),
	     MSG_NOSIGNAL);
}

/* Gives the latest request: a new one, or `answered` when the next poll is due. */
static uint64_t await_request(uint64_t answered, uint64_t until_ns)
{
	struct timespec until = timespec_of(until_ns);

	LOCK_BLOCK(&lock);
	while (latest_request == answered && pthread_cond_timedwait(&requested, &lock, &until) == 0)
		;
	return latest_request;
}

static void *watch_gpu(void *argument)
{
	struct watch watch = { .gpu = argument,
			       .polled_ns = monotonic_ns(),
			       .energy_uj = value_none(STATE_MISSING) };

	watch.gpu->report.gpu = (size_t)(watch.gpu - gpus.devices);
	start_interval(&watch);
	for (;;) {
		uint64_t request =
			await_request(watch.gpu->report.request, watch.polled_ns + POLL_NS);

		poll_activity(&watch);
		if (request == watch.gpu->report.request)
			continue;
		watch.gpu->report.request = request;
		send_report(&watch);
		start_interval(&watch);
	}
	return NULL;
}

static void start_watching(struct gpu_names *names)
{
	struct error no_amd;
	pthread_t thread;

	nvidia_driver.find(&gpus, &names->problem);
	amd_driver.find(&gpus, &no_amd);
	if (!gpus.count)
		error_prefix(&names->problem, "no GPU was found: %s, and for NVIDIA", no_amd.cause);
	cond_init_monotonic(&requested);
	for (; names->count < gpus.count; names->count++) {
		struct gpu_device *gpu = &gpus.devices[names->count];
		int code = pthread_create(&thread, NULL, watch_gpu, gpu);

		memcpy(names->names[names->count], gpu->name, GPU_NAME_BYTES);
		if (code) {
			error_format(&names->problem, "raise the limit on tasks",
				     "cannot start a thread to read %s: %s", gpu->name,
				     strerror(code));
			names->count = 0;
			return;
		}
	}
}

int gpu_helper_command(int argc, char **argv)
{
	struct gpu_names names = { 0 };
	socklen_t length = sizeof(int);
	uint64_t request;
	int type;

	if (argc != 2 || getsockopt(STDIN_FILENO, SOL_SOCKET, SO_TYPE, &type, &length) < 0) {
		notice("only the sampler runs " GPU_HELPER_COMMAND "; use --with gpu");
		return EXIT_USAGE;
	}
	prctl(PR_SET_NAME, "bpfsample-gpu");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	source_set_root(argv[1]);
	start_watching(&names);
	send(STDIN_FILENO, &names, sizeof(names), MSG_NOSIGNAL);
	while (names.count && recv(STDIN_FILENO, &request, sizeof(request), 0) == sizeof(request)) {
		pthread_mutex_lock(&lock);
		latest_request = request;
		pthread_mutex_unlock(&lock);
		pthread_cond_broadcast(&requested);
	}
	/* The library's exit handlers could hang, and the kernel closes the GPUs anyway. */
	_exit(EXIT_SUCCESS);
}
