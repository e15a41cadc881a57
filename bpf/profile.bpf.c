/* A slow tick on each CPU counts in which binary the running process is. */
#include "job_lookup.h"
#include "profile_key.h"
#include "registers.h"
#include "table.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define MAPPING_KEPT_NS 500000000

__u64 key_count; /* the loader zeroes it when it empties the map */

TABLE(samples, BPF_MAP_TYPE_HASH, struct profile_key, __u64, PROFILE_KEYS_MAX);

/* The loader sets its size. */
MAPPED_ARRAY(cpus, struct profile_cpu);

static long name_mapping(struct task_struct *task, struct vm_area_struct *area,
			 struct profile_mapping *mapping)
{
	struct file *file = area->vm_file;

	mapping->start = area->vm_start;
	mapping->end = area->vm_end;
	if (!file)
		mapping->place = area->vm_ops ? IN_VDSO : IN_ANONYMOUS;
	else if (bpf_probe_read_kernel_str(mapping->file, sizeof(mapping->file),
					   file->f_path.dentry->d_name.name) > 0)
		mapping->place = IN_FILE;
	return 0;
}

/*
 * Within an interrupt, bpf_find_vma needs a second one to give up its lock. So its answer is used
 * again for a while, unless the process has loaded or unloaded code since.
 */
static __always_inline void find_mapping(struct profile_cpu *cpu, struct task_struct *task,
					 __u64 address)
{
	struct profile_mapping *known = &cpu->mapping;
	struct profile_mapping found = { .memory = (__u64)task->mm,
					 .code_pages = task->mm->exec_vm,
					 .found_ns = cpu->tick_ns,
					 .pid = task->tgid,
					 .place = IN_UNKNOWN };

	if (known->pid == found.pid && known->memory == found.memory &&
	    known->code_pages == found.code_pages && address >= known->start &&
	    address < known->end && found.found_ns < known->found_ns + MAPPING_KEPT_NS)
		return;
	bpf_find_vma(task, address, name_mapping, &found, 0);
	*known = found;
}

static __always_inline bool add_to_existing(const struct profile_key *key)
{
	__u64 *count = bpf_map_lookup_elem(&samples, key);

	if (count)
		__sync_fetch_and_add(count, 1);
	return count;
}

static __always_inline bool add_sample(const struct profile_key *key, __u64 key_limit)
{
	__u64 one = 1;

	if (add_to_existing(key))
		return true;
	if (key_count >= key_limit)
		return false;
	/* Another CPU may have been quicker. */
	if (bpf_map_update_elem(&samples, key, &one, BPF_NOEXIST))
		return add_to_existing(key);
	__sync_fetch_and_add(&key_count, 1);
	return true;
}

SEC("perf_event")
int on_profile_tick(const struct registers *registers)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 address = registers->ip;
	__u32 number = bpf_get_smp_processor_id();
	struct profile_cpu *cpu = bpf_map_lookup_elem(&cpus, &number);
	struct profile_key key = { .pid = task->tgid, .place = IN_KERNEL };

	if (!cpu)
		return 0;
	cpu->tick_ns = bpf_ktime_get_ns();
	if (!key.pid)
		return 0;
	key.job = job_of(candidate_of(task, true));
	bpf_probe_read_kernel_str(key.process, sizeof(key.process), task->group_leader->comm);
	/* The kernel has the upper half of the addresses. */
	if ((__s64)address >= 0) {
		find_mapping(cpu, task, address);
		key.place = cpu->mapping.place;
		__builtin_memcpy(key.file, cpu->mapping.file, sizeof(key.file));
	}
	if (add_sample(&key, PROFILE_KEYS_WITH_PROCESS))
		return 0;
	key.pid = 0;
	__builtin_memset(key.process, 0, sizeof(key.process));
	if (add_sample(&key, PROFILE_KEYS_WITH_BINARY))
		return 0;
	key = (struct profile_key){ .job = key.job, .place = IN_SEVERAL };
	if (!add_sample(&key, PROFILE_KEYS_MAX))
		cpu->lost_samples++;
	return 0;
}
