#include "trace/mpi/tracer.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/bpf/loading.h"
#include "mpi.skel.h"
#include "trace/mpi/probe_cost.h"
#include "trace/mpi/ranks.h"

#define DRAIN_EVERY_NS (10 * NS_PER_MS)
#define FIRST_PID_NAMESPACE 0xeffffffc

/* The kernel's tables are sized by the CPUs, as the number of ranks is not known beforehand. */
#define CPUS_AT_LEAST 32
#define THREADS_FOR_A_CPU 4
#define TOTALS_FOR_A_CPU 256
#define BUFFER_BYTES_FOR_A_CPU (1 << 20)

struct tracer {
	const struct tracer_settings *settings;
	struct mpi_bpf *skeleton;
	struct ring_buffer *ring;
	struct ranks ranks;
	struct probe_cost cost;
	struct spool *spools; /* by slot */
	bool has_run;
	struct error failure; /* one that spoils every rank's trace, or no cause */
};

static int take_record(void *context, void *data, size_t bytes)
{
	struct tracer *tracer = context;
	const struct mpi_record *record = data;

	spool_add(&tracer->spools[record->slot], &tracer->settings->place,
		  (struct span){ data, bytes });
	return 0;
}

static void configure(struct mpi_bpf *skeleton, uint32_t buffer_bytes)
{
	uint32_t cpus = CPUS_AT_LEAST;
	struct stat namespace;

	while ((int)cpus < libbpf_num_possible_cpus() && cpus < MPI_SLOTS_MAX / THREADS_FOR_A_CPU)
		cpus *= 2;
	bpf_map__set_max_entries(skeleton->maps.threads, cpus * THREADS_FOR_A_CPU);
	bpf_map__set_max_entries(skeleton->maps.totals, cpus * TOTALS_FOR_A_CPU);
	bpf_map__set_max_entries(skeleton->maps.records,
				 buffer_bytes ? buffer_bytes : cpus * BUFFER_BYTES_FOR_A_CPU);
	if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != FIRST_PID_NAMESPACE) {
		skeleton->rodata->pid_namespace_device = namespace.st_dev;
		skeleton->rodata->pid_namespace_inode = namespace.st_ino;
	}
	skeleton->rodata->probes_are_links = probes_use_links();
	probes_prepare(skeleton->progs.on_instruction);
}

static int load(struct tracer *tracer, struct error *err)
{
	tracer->skeleton = mpi_bpf__open();
	if (tracer->skeleton)
		configure(tracer->skeleton, tracer->settings->buffer_bytes);
	if (!tracer->skeleton || mpi_bpf__load(tracer->skeleton) ||
	    mpi_bpf__attach(tracer->skeleton) ||
	    !(tracer->ring = ring_buffer__new(bpf_map__fd(tracer->skeleton->maps.records),
					      take_record, tracer, NULL)))
		return probes_loading_error(err, errno, "the MPI tracer");
	return 0;
}

static int follow(struct tracer *tracer, struct child *child, struct error *err)
{
	struct signalfd_siginfo stop;
	struct follower *follower;
	enum follow_event event;
	sigset_t blocked;

	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	follower = follow_start(NULL, &tracer->ranks.chooser, child, 0, err);
	if (!follower)
		return -1;
	tracer->has_run = follow_has_run(follower);
	/* Not sooner: a mistyped command must not cost the last run's results. */
	if (tracer->has_run)
		folder_remove_trace(tracer->settings->place.folder);
	while ((event = follow_wait(follower, monotonic_ns() + DRAIN_EVERY_NS, &stop)) ==
	       FOLLOW_TIME)
		ring_buffer__consume(tracer->ring);
	if (event == FOLLOW_SIGNAL)
		notice("tracing has stopped on a signal; the job runs on");
	follow_stop(follower, &tracer->failure);
	if (tracer->ranks.failure.cause[0])
		tracer->failure = tracer->ranks.failure;
	ring_buffer__consume(tracer->ring);
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);
	return 0;
}

/* NULL if the process made no call. */
static struct function_total *read_totals(const struct tracer *tracer, uint32_t slot)
{
	const struct library *library = tracer->ranks.processes[slot].library;
	struct function_total *functions = xcalloc(library->function_count + 1, sizeof(*functions));
	bool has_calls = false;

	for (uint32_t i = 0; i < library->function_count; i++) {
		struct mpi_total_key key = { slot, i };

		span_copy(span_of(library->functions[i].signature.name), functions[i].name,
			  sizeof(functions[i].name));
		functions[i].volume = UNKNOWN_VOLUME;
		functions[i].probe_ns = tracer->cost.call_ns +
					library->functions[i].step_count * tracer->cost.step_ns;
		has_calls |= !bpf_map_lookup_elem(bpf_map__fd(tracer->skeleton->maps.totals), &key,
						  &functions[i].total);
	}
	if (has_calls)
		return functions;
	free(functions);
	return NULL;
}

static void note_losses(const struct tracer *tracer, uint32_t slot, struct recording *recording)
{
	struct mpi_losses lost = { 0 };
	struct error err = { 0 };

	bpf_map_lookup_elem(bpf_map__fd(tracer->skeleton->maps.losses), &slot, &lost);
	if (lost.left_function)
		error_format(&err, NULL,
			     "MPI_%s: an exception, longjmp or a jump out of the library left it; "
			     "the profile may lack calls",
			     recording->functions[lost.left_function - 1].name);
	else if (lost.calls)
		error_format(&err, "run fewer ranks and threads on a node",
			     "%llu calls were lost, and the profile lacks them too", lost.calls);
	else if (lost.records)
		error_format(&err, "raise --buffer, or leave a CPU free for the tracer",
			     "%llu calls were lost, the first being MPI_%s", lost.records,
			     recording->functions[lost.first_function].name);
	recording_fail(recording, &err);
}

static void collect(struct tracer *tracer, uint32_t slot, struct recordings *all)
{
	const struct traced_process *process = &tracer->ranks.processes[slot];
	const struct library *library = process->library;
	struct function_total *functions = read_totals(tracer, slot);
	struct recording *recording;

	if (!functions)
		return;
	recording = recordings_add(all);
	recording->functions = functions;
	recording->summary = (struct recording_summary){
		.rank = process->rank,
		.world_size = process->world_size,
		.family = library->family,
		.compute_unit = tracer->settings->compute_unit,
		.function_count = (uint32_t)library->function_count,
	};
	recording_fail(recording, &library->doubt);
	recording_fail(recording, &tracer->failure);
	note_losses(tracer, slot, recording);
	spool_finish(&tracer->spools[slot], &tracer->settings->place, recording);
}

static int trace(struct tracer *tracer, struct child *child, struct recordings *all,
		 struct error *err)
{
	if (load(tracer, err) < 0)
		return -1;
	ranks_init(&tracer->ranks, tracer->skeleton, tracer->settings->compute_unit);
	if (follow(tracer, child, err) < 0)
		return -1;
	if (tracer->ranks.count)
		tracer->cost = probe_cost_measure(tracer->skeleton, (uint32_t)tracer->ranks.count,
						  tracer->settings->compute_unit);
	for (uint32_t slot = 0; slot < tracer->ranks.count; slot++)
		collect(tracer, slot, all);
	if (all->count || !tracer->has_run)
		return 0;
	if (!tracer->failure.cause[0])
		return error_set(
			err,
			"if its ranks run on other nodes or under a daemon, as with srun, use --part",
			"no process of the command made an MPI call");
	*err = tracer->failure;
	return -1;
}

int tracer_run(const struct tracer_settings *settings, struct child *child, struct recordings *all,
	       struct error *err)
{
	AUTO_FREE struct spool *spools = xcalloc(MPI_SLOTS_MAX, sizeof(*spools));
	struct tracer tracer = { .settings = settings, .spools = spools };
	int result = trace(&tracer, child, all, err);

	for (size_t slot = 0; slot < tracer.ranks.count; slot++)
		spool_free(&spools[slot]);
	ranks_free(&tracer.ranks);
	ring_buffer__free(tracer.ring);
	mpi_bpf__destroy(tracer.skeleton);
	return result;
}
