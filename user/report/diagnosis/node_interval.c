#include "report/diagnosis/node_interval.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/cpuset.h"
#include "lib/model/gpu.h"
#include "lib/model/job.h"

uint64_t process_pid_of(const char *block_name)
{
	const char *slash = strrchr(block_name, '/');
	uint64_t pid;

	return slash && span_to_u64(span_of(slash + 1), &pid) ? pid : 0;
}

static void views_add(struct views *views, struct view view)
{
	*ARRAY_APPEND(views->items, views->count, views->capacity) = view;
}

/* Extends node->cpus, which may move, to this CPU. NULL if that is no CPU's number. */
static struct cpu_interval *reach_cpu(struct node_interval *node, double cpu)
{
	if (!(cpu >= 0 && cpu < CPUS_MAX))
		return NULL;
	while (node->cpu_limit <= (size_t)cpu)
		*ARRAY_APPEND(node->cpus, node->cpu_limit, node->cpu_capacity) =
			(struct cpu_interval){ .idle_s = NAN, .steal_s = NAN, .clock_mhz = NAN };
	return &node->cpus[(size_t)cpu];
}

static void tenants_offer(struct tenants *tenants, struct tenant offered)
{
	struct tenant *least = tenants->items;

	for (struct tenant *each = least; each < tenants->items + TENANTS_MAX; each++) {
		if (each->cpu_s > 0 && each->job == offered.job &&
		    span_equals(each->name, offered.name)) {
			each->cpu_s += offered.cpu_s;
			each->pid = 0;
			return;
		}
		if (each->cpu_s < least->cpu_s)
			least = each;
	}
	if (offered.cpu_s > least->cpu_s)
		*least = offered;
}

/* Of two attempts that meet in a record, this is the later. */
static struct job_interval *find_job(const struct node_interval *node, double number)
{
	uintptr_t place =
		number >= 0 && number < 0x1p63 ?
			(uintptr_t)index_find(&node->job_numbers, KEY_OF((uint64_t)number)) :
			0;

	return place ? &node->jobs[place - 1] : NULL;
}

static struct job_interval *find_job_by_name(const struct node_interval *node, const char *name)
{
	return find_job(node, (double)job_number_of(job_id_of(name)));
}

static void add_job(struct node_interval *node, struct view row)
{
	struct job_interval *job = ARRAY_APPEND(node->jobs, node->job_count, node->job_capacity);

	job->row = row;
	job->cpus = (struct view){ 0 };
	job->processes.count = job->profile.count = job->victims.count = job->gpus.count = 0;
	index_entry(&node->job_numbers, KEY_OF(job_number_of(job_id_of(row.block->name))))->item =
		(void *)node->job_count; // NOLINT(performance-no-int-to-ptr)
}

static void add_job_cpus(struct node_interval *node, struct view cpus)
{
	struct job_interval *job = find_job_by_name(node, cpus.block->name);

	while (job && strcmp(job->row.block->name, cpus.block->name) != 0)
		job = job > node->jobs ? job - 1 : NULL;
	if (job)
		job->cpus = cpus;
	reach_cpu(node, cpus.block->rows[cpus.block->row_count - 1].cpu);
}

static void add_times(struct node_interval *node, struct view times)
{
	for (size_t row = 0; row < times.block->row_count; row++) {
		struct cpu_interval *cpu = reach_cpu(node, times.block->rows[row].cpu);

		if (!cpu)
			continue;
		cpu->idle_s =
			view_at(times, row, Q_IDLE) + or_zero(view_at(times, row, Q_IDLE_FOR_IO));
		cpu->steal_s = view_at(times, row, Q_STEAL);
	}
}

static void add_profile_row(struct node_interval *node, struct view view)
{
	struct profile_row row = { .samples = or_zero(view_get(view, Q_SAMPLES)) };
	struct job_interval *job = find_job_by_name(node, view.block->name);
	struct index_entry *kind;

	node->has_profile = true;
	if (!job || !profile_name_parse(view.block->name, &row.name))
		return;
	kind = index_entry(&node->binary_kinds, row.name.binary);
	if (!kind->item) {
		kind->item = xcalloc(1, sizeof(row.kind));
		*(enum binary_kind *)kind->item = binary_kind_of(row.name.binary);
	}
	row.kind = *(enum binary_kind *)kind->item;
	*ARRAY_APPEND(job->profile.items, job->profile.count, job->profile.capacity) = row;
}

static void add_block(struct node_interval *node, const struct block *block)
{
	struct view view = view_of(&node->schemas, block);
	struct job_interval *job = find_job(node, view_get(view, Q_JOB_NUMBER));

	if (block_has_scope(block, JOB_CPU_SCOPE)) {
		add_job_cpus(node, view);
	} else if (block_has_scope(block, PROCESS_SCOPE)) {
		views_add(&node->processes, view);
		if (job)
			views_add(&job->processes, view);
	} else if (block_has_scope(block, PROFILE_SCOPE)) {
		add_profile_row(node, view);
	} else if (block_has_scope(block, VICTIM_SCOPE) && job) {
		views_add(&job->victims, view);
	} else if (block_has_scope(block, "time")) {
		add_times(node, view);
	} else if (block_has_scope(block, "memory")) {
		node->memory = view;
	} else if (block_has_scope(block, JOB_GPU_SCOPE)) {
		node->has_job_gpus = true;
		job = find_job_by_name(node, block->name);
		if (job)
			views_add(&job->gpus, view);
	} else if (block_has_scope(block, GPU_SCOPE)) {
		views_add(&node->gpus, view);
	} else if (view_has(view, Q_READ_TIME)) {
		views_add(&node->storage, view);
	} else if (view_has(view, Q_XMIT_BYTES)) {
		views_add(&node->ports, view);
	}
}

static void place_process(struct node_interval *node, struct view process)
{
	struct tenant tenant = { process_name_of(process.block->name),
				 find_job(node, view_get(process, Q_JOB_NUMBER)),
				 process_pid_of(process.block->name),
				 or_zero(view_get(process, Q_CPU)) };
	struct cpu_interval *cpu = reach_cpu(node, view_get(process, Q_LAST_CPU));
	double whole_s = tenant.cpu_s;

	if (!tenant.name.length)
		return;
	tenant.cpu_s = cpu ? fmin(whole_s, node->elapsed_s - or_zero(cpu->idle_s)) : 0;
	if (cpu)
		tenants_offer(&cpu->tenants, tenant);
	/* One that is not pinned may have run anywhere before. */
	if (view_get(process, Q_ALLOWED_CPUS) != 1) {
		tenant.cpu_s = whole_s;
		tenants_offer(&node->roaming, tenant);
	}
}

static void place_job(struct node_interval *node, const struct job_interval *job)
{
	for (size_t row = 0; job->cpus.block && row < job->cpus.block->row_count; row++) {
		struct cpu_interval *cpu = reach_cpu(node, job->cpus.block->rows[row].cpu);

		if (cpu)
			tenants_offer(&cpu->tenants,
				      (struct tenant){ .job = job,
						       .cpu_s = view_at(job->cpus, row, Q_CPU) });
	}
}

static void add_clocks(struct node_interval *node, const struct run *run)
{
	struct real values[FIGURES_MAX];
	size_t clock = 0;

	while (strcmp(figure_table[clock].name, "Clock") != 0)
		clock++;
	figures_open(&node->figures, run, node->record);
	figures_evaluate(&node->figures, FIGURE_BIT(clock), WHOLE_NODE, 1, values);
	if (values[clock].state == STATE_ELSEWHERE)
		return;
	for (size_t cpu = 0; cpu < node->cpu_limit; cpu++) {
		figures_evaluate(&node->figures, FIGURE_BIT(clock), (int)cpu, 1, values);
		if (state_has_number(values[clock].state))
			node->cpus[cpu].clock_mhz = values[clock].number;
	}
}

static bool samples_command(const struct run *run)
{
	for (size_t i = 0; i < run->fact_count; i++)
		if (strcmp(run->facts[i].key, JOB_KIND_FACT) == 0)
			return strcmp(run->facts[i].text, JOB_KIND_COMMAND) == 0;
	return false;
}

void node_interval_open(struct node_interval *node, const struct run *run, const struct record *rec)
{
	node->record = rec;
	node->elapsed_s = (double)rec->elapsed_ns / 1e9;
	node->job_count = node->cpu_limit = 0;
	node->processes.count = node->storage.count = node->ports.count = node->gpus.count = 0;
	node->roaming = (struct tenants){ 0 };
	node->memory = (struct view){ 0 };
	node->has_profile = node->has_job_gpus = false;
	index_free(&node->job_numbers, NULL);
	for (size_t i = 0; i < rec->block_count; i++)
		if (block_is_job(&rec->blocks[i]))
			add_job(node, view_of(&node->schemas, &rec->blocks[i]));
	if (!node->job_count)
		return;
	node->is_command = samples_command(run);
	for (size_t i = 0; i < rec->block_count; i++)
		add_block(node, &rec->blocks[i]);
	for (size_t i = 0; i < node->processes.count; i++)
		place_process(node, node->processes.items[i]);
	for (size_t i = 0; !node->processes.count && i < node->job_count; i++)
		place_job(node, &node->jobs[i]);
	add_clocks(node, run);
}

void node_interval_free(struct node_interval *node)
{
	for (size_t i = 0; i < node->job_capacity; i++) {
		free(node->jobs[i].processes.items);
		free(node->jobs[i].profile.items);
		free(node->jobs[i].victims.items);
		free(node->jobs[i].gpus.items);
	}
	free(node->jobs);
	free(node->cpus);
	free(node->processes.items);
	free(node->storage.items);
	free(node->ports.items);
	free(node->gpus.items);
	index_free(&node->schemas, free);
	index_free(&node->job_numbers, NULL);
	index_free(&node->binary_kinds, free);
	figures_free(&node->figures);
}

void job_interval_times(const struct node_interval *node, const struct job_interval *job,
			uint64_t *from_ms, uint64_t *to_ms)
{
	const struct record *rec = node->record;
	double start_ms = fmax(1000 * view_get(job->row, Q_START), (double)rec->start_ms);
	double end_ms = fmin(1000 * view_get(job->row, Q_END), (double)rec->end_ms);

	*to_ms = (uint64_t)fmax(end_ms + 0.5, (double)rec->start_ms);
	*from_ms = (uint64_t)fmin(start_ms + 0.5, (double)*to_ms);
}
