#include "sampler/jobs/cgroup_watch.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "job_table.skel.h"
#include "lib/base/alloc.h"
#include "lib/bpf/loading.h"
#include "lib/bpf/waker.h"

#define PROGRAMS "the BPF programs that follow jobs"

static int take_message(void *context, void *message, size_t bytes)
{
	struct cgroup_watch *watch = context;
	const struct cgroup_event *event = message;
	const char *path = bytes > sizeof(*event) ? (const char *)(event + 1) : NULL;

	/* The kernel's path starts at its own root. */
	for (int i = 0; path && i < watch->bpf->bss->root_levels[JOB_KEY_TREE(event->key)]; i++)
		path = strchrnul(path + 1, '/');
	watch->take_event(watch->context, event, path);
	return 0;
}

static int load(struct cgroup_watch *watch, const struct job_layout *layout)
{
	struct job_table_bpf *bpf = watch->bpf = job_table_bpf__open();
	bool is_command = watch->method == JOB_IS_COMMAND;
	struct bpf_program *program;

	if (!bpf)
		return -1;
	for (enum job_tree tree = 0; tree < JOB_TREES; tree++)
		bpf->rodata->roots[tree] = layout->trees[tree].root;
	bpf->rodata->job_depth = layout->depth;
	if (is_command)
		bpf_map__set_max_entries(bpf->maps.descendants, PIDS_MAX / 64);
	bpf_object__for_each_program (program, bpf->obj)
		bpf_program__set_autoload(program,
					  is_command == (program == bpf->progs.find_loader ||
							 program == bpf->progs.on_wait ||
							 program == bpf->progs.on_fork));
	return job_table_bpf__load(bpf);
}

static int find_roots(struct cgroup_watch *watch, struct job_layout *layout, struct error *err)
{
	const char *unusable = "";
	bool has_any = false;

	for (enum job_tree tree = 0; tree < JOB_TREES; tree++) {
		struct cgroup_tree *used = &layout->trees[tree];
		const uint64_t arguments[] = { tree, used->root.cgroup_id };
		LIBBPF_OPTS(bpf_test_run_opts, found, .ctx_in = arguments,
			    .ctx_size_in = sizeof(arguments));

		if (!used->root.cgroup_id)
			continue;
		if (bpf_prog_test_run_opts(bpf_program__fd(watch->bpf->progs.find_root), &found) <
		    0)
			return loading_error(err, errno, PROGRAMS);
		watch->bpf->bss->root_levels[tree] = (int)found.retval;
		if ((int)found.retval >= 0) {
			has_any = true;
			continue;
		}
		used->root.cgroup_id = 0;
		unusable = used->mount;
		/* Going on with v1 would hide that the jobs in v2 are not counted. */
		if (tree == TREE_V2)
			break;
	}
	if (has_any)
		return 0;
	return error_set(err, "mount the whole tree of cgroups",
			 "the cgroups at %s do not include the sampler's own", unusable);
}

static int mark_command(struct job_table_bpf *bpf, int pid, struct error *err)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);
	siginfo_t info;

	if (bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.find_loader), &options) < 0)
		return loading_error(err, errno, PROGRAMS);
	/* This runs on_wait, whether or not that is our child. */
	waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT | WNOHANG);
	bpf_link__destroy(bpf->links.on_wait);
	bpf->links.on_wait = NULL;
	return bpf->bss->knows_command ?
		       0 :
		       error_set(err, NULL,
				 "the kernel does not show the command's process to BPF");
}

int cgroup_watch_start(struct cgroup_watch *watch, struct job_layout *layout, int command_pid,
		       struct error *err)
{
	for (enum job_tree tree = TREE_V2 + 1; tree < JOB_TREES; tree++)
		if (job_layout_has(layout, tree))
			watch->method = JOBS_IN_ANY_TREE;
	if (command_pid)
		watch->method = JOB_IS_COMMAND;
	if (load(watch, layout) < 0)
		return loading_error(err, errno, PROGRAMS);
	if (!command_pid && find_roots(watch, layout, err) < 0)
		return -1;
	watch->events = waking_ring_new(watch->bpf->maps.job_events, take_message, watch);
	if (!watch->events || job_table_bpf__attach(watch->bpf) < 0)
		return loading_error(err, errno, PROGRAMS);
	return command_pid ? mark_command(watch->bpf, command_pid, err) : 0;
}

void cgroup_watch_stop(struct cgroup_watch *watch)
{
	ring_buffer__free(watch->events);
	job_table_bpf__destroy(watch->bpf);
}

bool cgroup_watch_read(struct cgroup_watch *watch)
{
	uint64_t lost_before = watch->lost_events;

	ring_buffer__consume(watch->events);
	watch->lost_events = watch->bpf->bss->lost_events;
	return watch->lost_events == lost_before;
}

void cgroup_watch_ignore(struct cgroup_watch *watch, uint64_t key, bool is_ignored)
{
	int fd = bpf_map__fd(watch->bpf->maps.not_jobs);

	if (is_ignored)
		bpf_map_update_elem(fd, &key, &(uint8_t){ 1 }, BPF_ANY);
	else
		bpf_map_delete_elem(fd, &key);
}

static int level_of_jobs(const struct cgroup_watch *watch, enum job_tree tree)
{
	return watch->bpf->bss->root_levels[tree] + watch->bpf->rodata->job_depth;
}

void cgroup_watch_follow(struct cgroup_watch *watch, enum job_tree tree)
{
	bpf_map_update_elem(bpf_map__fd(watch->bpf->maps.followed_tree), &(uint32_t){ 0 },
			    &(struct followed_tree){ tree, level_of_jobs(watch, tree) }, BPF_ANY);
}

bool cgroup_watch_is_descendant(const struct cgroup_watch *watch, int pid)
{
	uint32_t index = (uint32_t)pid / 64;
	uint64_t bits = 0;

	bpf_map_lookup_elem(bpf_map__fd(watch->bpf->maps.descendants), &index, &bits);
	return bits >> (uint32_t)pid % 64 & 1;
}

static int share_map(const struct bpf_map *ours, struct bpf_object *object)
{
	return bpf_map__reuse_fd(bpf_object__find_map_by_name(object, bpf_map__name(ours)),
				 bpf_map__fd(ours));
}

int cgroup_watch_share(const struct cgroup_watch *watch, struct bpf_object *object,
		       struct job_rule *rule)
{
	const struct job_table_bpf *bpf = watch->bpf;
	const struct bpf_map *maps[] = { bpf->maps.not_jobs, bpf->maps.followed_tree,
					 bpf->maps.descendants, bpf->maps.job_events };

	*rule = (struct job_rule){ watch->method, level_of_jobs(watch, TREE_V2) };
	for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
		if (share_map(maps[i], object) < 0)
			return -1;
	return 0;
}
