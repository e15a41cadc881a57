#include "sampler/jobs/layout.h"

#include <dirent.h>
#include <fnmatch.h>
#include <glob.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/model/job.h"

#define MOUNTS_PATH "/proc/self/mounts"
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
	{ "/pbs*.service/jobs/*", "" },
	{ "/pbs*.service/jobid/*", "" },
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

/* Copies the first mount point of this type in which `inside`, a pattern, matches something. */
static bool find_mount(const char *type, const char *inside, char mount[PATH_MAX])
{
	FILE *mounts = setmntent(MOUNTS_PATH, "re");
	const struct mntent *entry;
	bool found = false;

	while (mounts && !found && (entry = getmntent(mounts))) {
		AUTO_FREE char *pattern = xasprintf("%s/%s", entry->mnt_dir, inside);
		glob_t matches = { 0 };

		found = strcmp(entry->mnt_type, type) == 0 &&
			glob(pattern, GLOB_BRACE, NULL, &matches) == 0 &&
			span_copy(span_of(entry->mnt_dir), mount, PATH_MAX);
		globfree(&matches);
	}
	if (mounts)
		endmntent(mounts);
	return found;
}

int job_layout_init(struct job_layout *layout, const char *pattern, struct error *err)
{
	struct stat root;

	layout->glob = pattern[0] ? pattern : NULL;
	layout->depth = pattern[0] ? depth_of(pattern) : SCHEDULERS_DEPTH;
	if (!find_mount("cgroup2", "cgroup.procs", layout->mount) || stat(layout->mount, &root) < 0)
		return error_set(
			err,
			"boot with systemd.unified_cgroup_hierarchy=1, or run 'mount -t cgroup2 none DIR'",
			"--jobs needs cgroup v2, which is not mounted");
	layout->root_id = root.st_ino;
	return 0;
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

uint64_t job_layout_key_of_pid(const struct job_layout *layout, int pid)
{
	AUTO_FREE char *name = xasprintf("/proc/%d/cgroup", pid);
	AUTO_BUFFER struct buffer text = { 0 }, directory = { 0 };
	struct span rest, line;
	struct stat status;

	file_read(name, 1 << 16, &text);
	for (rest = buffer_span(&text); span_take_line(&rest, &line);) {
		if (!span_starts(line, "0::/"))
			continue;
		line = span_after(line, strlen("0::/"));
		buffer_add(&directory, layout->mount);
		for (int i = 0; i < layout->depth; i++) {
			if (!line.length)
				return 0;
			buffer_add_char(&directory, '/');
			buffer_add_span(&directory, span_take_until(&line, '/'));
		}
		return stat(buffer_string(&directory), &status) == 0 ? status.st_ino : 0;
	}
	return 0;
}

static void scan_below(const struct job_layout *layout, const char *parent,
		       void (*visit)(void *context, uint64_t cgroup_id, const char *path),
		       void *context)
{
	AUTO_FREE char *whole = xasprintf("%s%s", layout->mount, parent);
	DIR *directory = opendir(whole);
	const struct dirent *entry;

	if (!directory)
		return;
	while ((entry = readdir(directory))) {
		AUTO_FREE char *path = NULL;

		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;
		path = xasprintf("%s/%s", parent, entry->d_name);
		/* A cgroup's id is its inode number. */
		if (depth_of(path) == layout->depth)
			visit(context, entry->d_ino, path);
		else
			scan_below(layout, path, visit, context);
	}
	closedir(directory);
}

void job_layout_scan(const struct job_layout *layout,
		     void (*visit)(void *context, uint64_t cgroup_id, const char *path),
		     void *context)
{
	scan_below(layout, "", visit, context);
}

bool job_layout_explain_none(const struct job_layout *layout, struct error *err)
{
	char mount[PATH_MAX];

	if (layout->glob) {
		error_format(err, "any that appears will be counted", "no cgroup in %s matches %s",
			     layout->mount, layout->glob);
		return false;
	}
	if (find_mount("cgroup", "{slurm,slurm_*,pbs*}/", mount)) {
		error_format(
			err,
			"boot with systemd.unified_cgroup_hierarchy=1 and have the scheduler use cgroup v2",
			"the scheduler keeps its jobs in cgroup v1 (%s), where they cannot be counted",
			mount);
		return true;
	}
	error_format(err, "any that starts will be counted; name other cgroups with --jobs=GLOB",
		     "there is no job of Slurm or PBS in %s", layout->mount);
	return false;
}

struct census {
	const struct job_layout *layout;
	size_t jobs;
};

static void count_job(void *context, uint64_t cgroup_id, const char *path)
{
	struct census *census = context;

	census->jobs += job_layout_id(census->layout, path) != NULL;
}

size_t job_layout_count_jobs(const struct job_layout *layout)
{
	struct census census = { layout, 0 };

	job_layout_scan(layout, count_job, &census);
	return census.jobs;
}
