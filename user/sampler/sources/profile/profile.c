/* The source of samples by job, process and binary. bpf/profile.bpf.c counts them. */
#include "lib/model/profile.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/bpf/cpu_timers.h"
#include "lib/bpf/loading.h"
#include "lib/bpf/mapped.h"
#include "lib/model/job.h"
#include "sampler/jobs/job_table.h"
#include "sampler/sources/profile/rows.h"
#include "sampler/sources/source.h"

/* After the types that it uses. */
#include "profile.skel.h"

#define ABILITY "BPF profile"
#define PROGRAM "the BPF program of the profile"
/* BPF_FUNC_find_vma, which the headers of older kernels lack. */
#define FIND_VMA_HELPER 180

#define PROCESS_ROWS_MIN 128
#define PROCESS_ROWS_PER_CPU 16
/* A process has rows of its own if it used one part in so many of a CPU. */
#define LEAST_CPU_PART 50
/* A timer that has been silent for so long has died with its CPU, or is throttled. */
#define SILENCE_NS NS_PER_S

struct profile {
	const struct schema *schema;
	struct job_table *table;
	struct profile_bpf *bpf;
	struct mapped_array ticks;
	struct cpu_timers timers;
	uint64_t lost_samples;
	/* Each has room for all keys, but only the pages in use take memory. */
	struct profile_key *keys;
	uint64_t *counts;
	struct profile_row *rows;
};

static int load(struct profile *profile)
{
	struct profile_bpf *bpf = profile->bpf = profile_bpf__open();

	if (!bpf)
		return -1;
	bpf_map__set_max_entries(bpf->maps.cpus, (uint32_t)cpuset_limit(&profile->timers.cpus));
	if (cgroup_watch_share(&profile->table->watch, bpf->obj, &bpf->rodata->job_rule) < 0 ||
	    profile_bpf__load(bpf) < 0)
		return -1;
	return mapped_array_open(&profile->ticks, bpf->maps.cpus);
}

static int profile_open(const struct source_config *cfg, struct run *run, void **state,
			struct error *err)
{
	static const struct field samples = { .name = PROFILE_SAMPLES };
	struct profile *profile = *state = xcalloc(1, sizeof(*profile));

	if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, FIND_VMA_HELPER, NULL) == 0)
		return error_set(
			err, "the profile needs Linux 5.17 or Enterprise Linux 9.2",
			"this kernel cannot tell a BPF program which binary runs (it has no bpf_find_vma)");
	profile->timers.cpus = cfg->cpus;
	if (!cpuset_count(&cfg->cpus) && !cpuset_read(CPUS_POSSIBLE_PATH, &profile->timers.cpus))
		return error_set(err, "mount /sys", "cannot list the CPUs: %s", strerror(errno));
	profile->table = source_job_table(cfg, err);
	if (!profile->table)
		return -1;
	if (load(profile) < 0)
		return loading_error(err, errno, PROGRAM);
	profile->keys = xreallocarray(NULL, PROFILE_KEYS_MAX, sizeof(*profile->keys));
	profile->counts = xreallocarray(NULL, PROFILE_KEYS_MAX, sizeof(*profile->counts));
	profile->rows = xreallocarray(NULL, PROFILE_KEYS_MAX, sizeof(*profile->rows));
	profile->schema = run_add_schema(run, schema_new(PROFILE_SCOPE, NULL, &samples, 1));
	run->names_processes = true;
	profile->timers.period_ns = NS_PER_S / PROFILE_HZ;
	profile->timers.program = profile->bpf->progs.on_profile_tick;
	return cpu_timers_start(&profile->timers, "the profile", err);
}

/* Restarts the timers of CPUs that have come back. False if the interval lacks samples. */
static bool look_after_cpus(struct profile *profile, uint64_t now_ns)
{
	const volatile struct profile_cpu *ticks = profile->ticks.base;
	uint64_t lost_before = profile->lost_samples;

	profile->lost_samples = 0;
	cpuset_for_each (cpu, &profile->timers.cpus) {
		struct cpu_timer *timer = &profile->timers.items[cpu];
		uint64_t tick_ns = ticks[cpu].tick_ns;

		profile->lost_samples += ticks[cpu].lost_samples;
		timer->alive_ns = MAX(timer->alive_ns, tick_ns);
	}
	return cpu_timers_revive(&profile->timers, now_ns, SILENCE_NS) &&
	       profile->lost_samples == lost_before;
}

/* Empties the kernel's map into `rows`. */
static size_t take_rows(struct profile *profile)
{
	uint32_t count = PROFILE_KEYS_MAX, position;

	/* ENOENT says that this was all. */
	if (bpf_map_lookup_and_delete_batch(bpf_map__fd(profile->bpf->maps.samples), NULL,
					    &position, profile->keys, profile->counts, &count,
					    NULL) < 0 &&
	    errno != ENOENT)
		return 0;
	profile->bpf->bss->key_count = 0;
	job_table_update(profile->table);
	for (size_t i = 0; i < count; i++) {
		const struct job *job = job_table_find(profile->table, profile->keys[i].job);
		struct profile_row *row = &profile->rows[i];

		*row = (struct profile_row){ job ? job->id : JOB_OTHER, profile->keys[i],
					     profile->counts[i], 0 };
		/* A file must not pass for the kernel. */
		if (row->key.file[0] == '[')
			row->key.file[0] = '?';
	}
	return count;
}

static void name_row(const struct profile_row *row, char name[NAME_MAX_BYTES + 1])
{
	const struct profile_key *key = &row->key;
	const char *const binaries[] = {
		[IN_SEVERAL] = PROFILE_REST,	    [IN_FILE] = key->file,
		[IN_KERNEL] = PROFILE_KERNEL,	    [IN_VDSO] = PROFILE_VDSO,
		[IN_ANONYMOUS] = PROFILE_ANONYMOUS, [IN_UNKNOWN] = PROFILE_UNKNOWN,
	};

	profile_name_format(&(struct profile_name){ span_of(row->job),
						    span_of(key->pid ? key->process : PROFILE_REST),
						    key->pid, span_of(binaries[key->place]) },
			    name);
}

static void profile_sample(void *state, struct sampling *sample)
{
	struct profile *profile = state;
	uint64_t elapsed_ns = sample->now_ns - sample->previous_ns;
	const struct profile_limits limits = {
		PROCESS_ROWS_MIN + PROCESS_ROWS_PER_CPU * cpuset_count(&profile->timers.cpus),
		elapsed_ns / (NS_PER_S / PROFILE_HZ * LEAST_CPU_PART) + 1,
	};
	size_t count = profile_rows_fold(profile->rows, take_rows(profile), limits);
	enum state certainty = look_after_cpus(profile, sample->now_ns) ? STATE_OK : STATE_PARTIAL;

	for (size_t i = 0; i < count; i++) {
		char name[NAME_MAX_BYTES + 1];

		name_row(&profile->rows[i], name);
		*record_add_values(sample->record, profile->schema, name, elapsed_ns) =
			(struct value){ profile->rows[i].samples, certainty };
	}
}

static void profile_check(void *state, struct checklist *list)
{
	list->add(list, ABILITY, "sees which binary each CPU runs, as --with profile needs", NULL);
}

static void profile_close(void *state)
{
	struct profile *profile = state;

	cpu_timers_stop(&profile->timers);
	mapped_array_close(&profile->ticks);
	profile_bpf__destroy(profile->bpf);
	free(profile->keys);
	free(profile->counts);
	free(profile->rows);
	free(profile);
}

const struct source_ops profile_source = {
	.name = "profile",
	.ability = ABILITY,
	.open = profile_open,
	.sample = profile_sample,
	.check = profile_check,
	.close = profile_close,
};
