#include "sampler/jobs/layout.h"

#include <fnmatch.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/directory.h"
#include "lib/base/file.h"
#include "lib/model/job.h"

#define MOUNTS_PATH "/proc/self/mounts"
#define MEMBERSHIPS_MAX_BYTES (64 * 1024)
#define DEPTH_MAX 16
#define SCHEDULERS_DEPTH 3

static const struct {
	const char *glob;
	const char *prefix; /* of the directory's name; no part of the id */
} schedulers[] = {
	/* With several slurmd on a host, the node's name stands before "slurmstepd". */
	{ "/*/*slurmstepd*.scope/job_?*", "job_" },
	/* From Slurm 26.05: "s" and 13 digits in base 32. */
	{ "/*/*slurmstepd*.scope/s?????????????", "" },
	/* In cgroup v1. There the node's name stands after "slurm". */
	{ "/slurm*/uid_*/job_?*", "job_" },
	{ "/pbs*.service/jobs/*", "" },
	{ "/pbs*.service/jobid/*", "" },
};

static const char *const controllers[JOB_TREES] = {
	[TREE_V2] = "",		  [TREE_FREEZER] = "freezer", [TREE_CPUSET] = "cpuset",
	[TREE_MEMORY] = "memory", [TREE_CPUACCT] = "cpuacct", [TREE_CPU] = "cpu",
};

static int depth_of(const char *path)
{
	int depth = 0;

	for (; *path; path++)
		depth += *path == '/';
	return depth;
}

int option_jobs(void *target, const char *text, struct error *err)
{
	const char *cure = "write a path from the cgroup root, as --jobs='/system.slice/*.service'";

	*(const char **)target = text ? text : "";
	if (!text)
		return 0;
	if (text[0] != '/' || text[strlen(text) - 1] == '/' || strstr(text, "//"))
		return error_set(err, cure, "'%s' must start with / and have no empty part", text);
	if (span_starts(span_of(text), "/sys/fs/cgroup/"))
		return error_set(err, cure, "'%s' includes the mount point", text);
	if (depth_of(text) > DEPTH_MAX)
		return error_set(err, NULL, "'%s' has more than %d parts", text, DEPTH_MAX);
	return 0;
}

/* Finds a tree's line in /proc/PID/cgroup, such as "4:cpu,cpuacct:/slurm". */
static bool read_membership(int pid, enum job_tree tree, struct buffer *text,
			    uint64_t *hierarchy_id, struct span *path)
{
	AUTO_FREE char *name = pid ? xasprintf("/proc/%d/cgroup", pid) :
				     xstrdup("/proc/self/cgroup");

	if (file_read(name, MEMBERSHIPS_MAX_BYTES, text) < 0)
		return false;
	for (struct span rest = buffer_span(text); span_take_line(&rest, path);)
		if (span_to_u64(span_take_until(path, ':'), hierarchy_id) &&
		    span_lists(span_take_until(path, ':'), ',', controllers[tree]))
			return true;
	return false;
}

static bool is_mount_of(const struct mntent *entry, enum job_tree tree)
{
	return tree == TREE_V2 ?
		       strcmp(entry->mnt_type, "cgroup2") == 0 :
		       strcmp(entry->mnt_type, "cgroup") == 0 &&
			       span_lists(span_of(entry->mnt_opts), ',', controllers[tree]);
}

/* Does nothing if another mount hides this one. */
static void use_mount(struct cgroup_tree *used, enum job_tree tree, const char *mount)
{
	AUTO_BUFFER struct buffer text = { 0 };
	uint64_t hierarchy_id = 0;
	struct stat status;
	struct span path;

	if (file_exists("%s/cgroup.procs", mount) && stat(mount, &status) == 0 &&
	    (tree == TREE_V2 || read_membership(0, tree, &text, &hierarchy_id, &path)) &&
	    span_copy(span_of(mount), used->mount, sizeof(used->mount)))
		used->root = (struct tree_root){ status.st_ino, (int)hierarchy_id };
}

bool job_layout_has(const struct job_layout *layout, enum job_tree tree)
{
	return layout->trees[tree].root.cgroup_id;
}

int job_layout_init(struct job_layout *layout, const char *pattern, struct error *err)
{
	FILE *mounts = setmntent(MOUNTS_PATH, "re");
	const struct mntent *entry;
	bool has_any = false;

	layout->glob = pattern[0] ? pattern : NULL;
	layout->depth = pattern[0] ? depth_of(pattern) : SCHEDULERS_DEPTH;
	for (enum job_tree tree = 0; tree < JOB_TREES; tree++)
		layout->trees[tree].root = (struct tree_root){ 0 };
	while (mounts && (entry = getmntent(mounts))) {
		for (enum job_tree tree = 0; tree < JOB_TREES; tree++) {
			if (!job_layout_has(layout, tree) && is_mount_of(entry, tree))
				use_mount(&layout->trees[tree], tree, entry->mnt_dir);
			has_any |= job_layout_has(layout, tree);
		}
	}
	if (mounts)
		endmntent(mounts);
	/* With both versions systemd makes each path in both, so a glob is for v2 alone. */
	for (enum job_tree tree = TREE_V2 + 1; tree < JOB_TREES; tree++)
		if (layout->glob && job_layout_has(layout, TREE_V2))
			layout->trees[tree].root.cgroup_id = 0;
	if (has_any)
		return 0;
	return error_set(
		err, "run 'mount -t cgroup2 none DIR'",
		"--jobs needs cgroup v2, or v1 with freezer, cpuset, memory, cpuacct or cpu, and none is mounted");
}

const char *job_layout_id(const struct job_layout *layout, const char *path)
{
	const char *name = strrchr(path, '/') + 1, *id = NULL;

	if (layout->glob && fnmatch(layout->glob, path, FNM_PATHNAME) == 0)
		id = name;
	for (size_t i = 0; !layout->glob && !id && i < ARRAY_SIZE(schedulers); i++)
		if (fnmatch(schedulers[i].glob, path, FNM_PATHNAME) == 0)
			id = name + strlen(schedulers[i].prefix);
	/* That id is taken. No other starts with a slash. */
	return id && strcmp(id, JOB_OTHER) == 0 ? name - 1 : id;
}

bool job_layout_directory_of_pid(const struct job_layout *layout, enum job_tree tree, int pid,
				 struct buffer *directory)
{
	AUTO_BUFFER struct buffer text = { 0 };
	uint64_t hierarchy_id;
	struct span path;

	if (!job_layout_has(layout, tree) ||
	    !read_membership(pid, tree, &text, &hierarchy_id, &path))
		return false;
	buffer_add(directory, layout->trees[tree].mount);
	if (!span_is(path, "/"))
		buffer_add_span(directory, path);
	return true;
}

uint64_t job_layout_key_of_pid(const struct job_layout *layout, enum job_tree tree, int pid)
{
	AUTO_BUFFER struct buffer directory = { 0 };
	size_t length = strlen(layout->trees[tree].mount);
	struct stat status;
	const char *whole;

	if (!job_layout_directory_of_pid(layout, tree, pid, &directory))
		return NO_JOB;
	whole = buffer_string(&directory);
	for (int i = 0; i < layout->depth; i++) {
		if (!whole[length])
			return NO_JOB;
		length += 1 + strcspn(whole + length + 1, "/");
	}
	directory.length = length;
	return stat(buffer_string(&directory), &status) == 0 ? JOB_KEY(tree, status.st_ino) :
							       NO_JOB;
}

static int is_cgroup(const struct dirent *entry)
{
	return entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
	       strcmp(entry->d_name, "..") != 0;
}

/* Gives the number of jobs. `visit` may be NULL. */
static size_t scan_below(const struct job_layout *layout, enum job_tree tree, const char *parent,
			 cgroup_visit_fn *visit, void *context)
{
	AUTO_DIRECTORY struct directory children =
		directory_list(is_cgroup, "%s%s", layout->trees[tree].mount, parent);
	size_t jobs = 0;

	for (int i = 0; i < children.count; i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", parent, children.entries[i]->d_name);

		if (depth_of(path) < layout->depth) {
			jobs += scan_below(layout, tree, path, visit, context);
			continue;
		}
		jobs += job_layout_id(layout, path) != NULL;
		/* A cgroup's id is its inode number. */
		if (visit)
			visit(context, JOB_KEY(tree, children.entries[i]->d_ino), path);
	}
	return jobs;
}

size_t job_layout_scan(const struct job_layout *layout, enum job_tree tree, cgroup_visit_fn *visit,
		       void *context)
{
	return job_layout_has(layout, tree) ? scan_below(layout, tree, "", visit, context) : 0;
}

enum job_tree job_layout_find_jobs(const struct job_layout *layout, size_t *count)
{
	enum job_tree first = 0;

	while (first < JOB_TREES - 1 && !job_layout_has(layout, first))
		first++;
	*count = 0;
	for (enum job_tree tree = first; tree < JOB_TREES; tree++)
		if ((*count = job_layout_scan(layout, tree, NULL, NULL)))
			return tree;
	return first;
}

void job_layout_explain_none(const struct job_layout *layout, struct error *err)
{
	const char *where = job_layout_has(layout, TREE_V2) ? layout->trees[TREE_V2].mount :
							      "cgroup v1";

	if (layout->glob)
		error_format(err, "any that appears will be counted", "no cgroup in %s matches %s",
			     where, layout->glob);
	else
		error_format(err,
			     "any that starts will be counted; name other cgroups with --jobs=GLOB",
			     "there is no job of Slurm or PBS in this node's cgroups");
}
