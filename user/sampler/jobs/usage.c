#include "sampler/jobs/usage.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "sampler/node/disk_layers.h"

/* cgroup v1 shows no limit as nearly 2^63. */
#define NO_LIMIT_BYTES (1ULL << 62)

void job_usage_init(struct job_usage *usage)
{
	const struct value none = value_none(STATE_MISSING);

	*usage = (struct job_usage){ none, none, none, none, none, none, none, { { 0 } } };
}

static bool read_file(int directory_fd, const char *name, struct buffer *text)
{
	AUTO_CLOSE int fd = directory_fd < 0 ? -1 :
					       openat(directory_fd, name, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && file_reread_whole(fd, text) == 0;
}

/* A limit of "max" or -1 is no number. */
static bool read_number(int directory_fd, const char *name, struct buffer *text,
			struct value *value)
{
	uint64_t number;

	if (!read_file(directory_fd, name, text))
		return false;
	*value = span_to_u64(span_trim(buffer_span(text)), &number) && number < NO_LIMIT_BYTES ?
			 value_ok(number) :
			 value_none(STATE_MISSING);
	return true;
}

static const struct memory_files {
	const char *current, *limit, *peak;
} memory_of_v1 = { "memory.usage_in_bytes", "memory.limit_in_bytes", "memory.max_usage_in_bytes" },
  memory_of_v2 = { "memory.current", "memory.max", "memory.peak" };

static void read_memory(struct job_usage *usage, int directory_fd, const struct memory_files *files,
			struct buffer *text)
{
	if (!read_number(directory_fd, files->current, text, &usage->memory_bytes))
		return;
	read_number(directory_fd, files->limit, text, &usage->limit_bytes);
	/* Before Linux 5.19 there is only the highest that we happened to see. */
	if (!read_number(directory_fd, files->peak, text, &usage->peak_bytes))
		usage->peak_bytes =
			(struct value){ MAX(usage->peak_bytes.count, usage->memory_bytes.count),
					STATE_PARTIAL };
}

struct io_bytes {
	uint64_t read, written;
};

/* Returns the line's last device: Linux 5.15 does not end the line of one that has no I/O. */
static struct span parse_io_line(struct span line, struct io_bytes *bytes)
{
	struct span word, device = span_of("");

	while ((word = span_take_word(&line)).length) {
		struct span key = span_take_until(&word, '=');

		if (!word.length)
			device = key;
		else if (span_is(key, "rbytes"))
			span_to_u64(word, &bytes->read);
		else if (span_is(key, "wbytes"))
			span_to_u64(word, &bytes->written);
	}
	return device;
}

static void read_io(struct job_usage *usage, int directory_fd, struct buffer *text)
{
	struct io_bytes disks = { 0 }, stacked = { 0 };
	struct span rest, line;

	if (!read_file(directory_fd, "io.stat", text))
		return;
	for (rest = buffer_span(text); span_take_line(&rest, &line);) {
		struct io_bytes bytes = { 0 };
		struct span device = parse_io_line(line, &bytes);

		if ((bytes.read || bytes.written) && disk_is_stacked(device)) {
			stacked.read = MAX(stacked.read, bytes.read);
			stacked.written = MAX(stacked.written, bytes.written);
		} else {
			disks.read += bytes.read;
			disks.written += bytes.written;
		}
	}
	/* A stacked device's requests count again below it, unless they are passed on uncopied. */
	usage->read_bytes = value_ok(MAX(disks.read, stacked.read));
	usage->write_bytes = value_ok(MAX(disks.written, stacked.written));
}

static void read_cpus(struct job_usage *usage, int directory_fd, struct buffer *text)
{
	/* With none of its own it may use all of its parent's, but was allocated none. */
	if (read_file(directory_fd, "cpuset.cpus", text) &&
	    (!span_trim(buffer_span(text)).length ||
	     read_file(directory_fd, "cpuset.cpus.effective", text)))
		cpuset_parse(buffer_span(text), &usage->cpus);
}

static void read_throttling(struct job_usage *usage, int directory_fd, struct buffer *text)
{
	/* The second, from Linux 6.6 on, also has what the limits of cgroups above held back. */
	static const char *const names[] = { "cpu.stat", "cpu.stat.local" };
	uint64_t quota_us, period_us, throttled_us;
	struct span rest;

	if (!read_file(directory_fd, "cpu.max", text))
		return;
	rest = buffer_span(text);
	usage->quota_millicpus = span_take_u64(&rest, &quota_us) &&
						 span_take_u64(&rest, &period_us) && period_us ?
					 value_ok(count_share(quota_us, 1000, period_us)) :
					 value_none(STATE_MISSING);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (read_file(directory_fd, names[i], text) &&
		    span_find_number(buffer_span(text), &(size_t){ 0 }, "throttled_usec",
				     &throttled_us))
			usage->throttled_us =
				value_ok(MAX(usage->throttled_us.count, throttled_us));
}

static void read_throttling_of_v1(struct job_usage *usage, int directory_fd, struct buffer *text)
{
	struct value quota_us, period_us;
	uint64_t throttled_ns;

	if (!read_number(directory_fd, "cpu.cfs_quota_us", text, &quota_us) ||
	    !read_number(directory_fd, "cpu.cfs_period_us", text, &period_us) || !period_us.count)
		return;
	usage->quota_millicpus = (struct value){ count_share(quota_us.count, 1000, period_us.count),
						 quota_us.state };
	if (read_file(directory_fd, "cpu.stat", text) &&
	    span_find_number(buffer_span(text), &(size_t){ 0 }, "throttled_time", &throttled_ns))
		usage->throttled_us = value_ok(throttled_ns / 1000);
}

static int open_directory(const char *mount, const char *path)
{
	AUTO_FREE char *whole = xasprintf("%s%s", mount, path);

	return open(whole, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int open_in_tree(const struct job_layout *layout, enum job_tree tree, const char *path)
{
	return job_layout_has(layout, tree) ? open_directory(layout->trees[tree].mount, path) : -1;
}

/* Each controller has a tree of its own, in which the job has the same path or none. */
static void read_v1(struct job_usage *usage, const struct job_layout *layout, const char *path,
		    struct buffer *text)
{
	AUTO_CLOSE int memory_fd = open_in_tree(layout, TREE_MEMORY, path);
	AUTO_CLOSE int cpu_fd = open_in_tree(layout, TREE_CPU, path);
	AUTO_CLOSE int cpuset_fd = open_in_tree(layout, TREE_CPUSET, path);

	read_memory(usage, memory_fd, &memory_of_v1, text);
	read_throttling_of_v1(usage, cpu_fd, text);
	/* The second name is that of a mount with noprefix. */
	if (read_file(cpuset_fd, "cpuset.effective_cpus", text) ||
	    read_file(cpuset_fd, "effective_cpus", text))
		cpuset_parse(buffer_span(text), &usage->cpus);
}

/* Of either version. */
static void read_limits(struct job_usage *limits, const char *directory, struct buffer *text)
{
	AUTO_CLOSE int fd = open_directory(directory, "");

	job_usage_init(limits);
	if (!read_number(fd, memory_of_v2.limit, text, &limits->limit_bytes))
		read_number(fd, memory_of_v1.limit, text, &limits->limit_bytes);
	read_throttling(limits, fd, text);
	read_throttling_of_v1(limits, fd, text);
}

static bool is_lower(struct value limit, struct value lowest)
{
	return limit.state == STATE_OK && (lowest.state != STATE_OK || limit.count < lowest.count);
}

/* Goes up from the command's cgroup, and lowers the limits in `usage`. */
static void find_lowest_limits(struct job_usage *usage, const struct job_table *table,
			       enum job_tree tree, struct buffer *text)
{
	size_t root_length = strlen(table->layout.trees[tree].mount);
	struct job_command *command = table->command;
	AUTO_BUFFER struct buffer path = { 0 };
	struct job_usage limits;

	if (!job_layout_directory_of_pid(&table->layout, tree, command->child.pid, &path))
		return;
	while (path.length >= root_length) {
		const char *directory = buffer_string(&path);

		read_limits(&limits, directory, text);
		if (is_lower(limits.limit_bytes, usage->limit_bytes))
			usage->limit_bytes = limits.limit_bytes;
		if (is_lower(limits.quota_millicpus, usage->quota_millicpus)) {
			usage->quota_millicpus = limits.quota_millicpus;
			span_copy(buffer_span(&path), command->quota_directory,
				  sizeof(command->quota_directory));
			command->throttled_us = limits.throttled_us.count;
		}
		path.length = (size_t)(strrchr(directory, '/') - directory);
	}
}

/* A command shares its cgroups, so their usage is not its own, but their limits hold for it. */
static void read_command(struct job_usage *usage, const struct job_table *table,
			 struct buffer *text)
{
	static const enum job_tree trees[] = { TREE_V2, TREE_MEMORY, TREE_CPU };
	struct job_command *command = table->command;
	struct job_usage limits;

	usage->cpus = command->cpus;
	usage->throttled_us.state = STATE_OK;
	read_limits(&limits, command->quota_directory, text);
	if (limits.throttled_us.count > command->throttled_us)
		usage->throttled_us.count += limits.throttled_us.count - command->throttled_us;
	command->throttled_us = limits.throttled_us.count;
	usage->quota_millicpus = limits.quota_millicpus;
	for (size_t i = 0; i < ARRAY_SIZE(trees); i++)
		find_lowest_limits(usage, table, trees[i], text);
}

bool job_usage_has_controllers(const struct job_layout *layout, struct error *err)
{
	static const struct {
		const char *name, *gives;
		enum job_tree in_v1; /* TREE_V2 if we read it only there */
	} controllers[] = {
		{ "cpuset", "allocated CPUs", TREE_CPUSET },
		{ "cpu", "throttled time", TREE_CPU },
		{ "memory", "memory with cache, its peak and limit", TREE_MEMORY },
		{ "io", "bytes on disks", TREE_V2 },
	};
	AUTO_BUFFER struct buffer lacking = { 0 };
	char line[256];

	file_read_line(line, sizeof(line), "%s/cgroup.controllers", layout->trees[TREE_V2].mount);
	for (size_t i = 0; i < ARRAY_SIZE(controllers); i++) {
		if (!span_lists(span_of(line), ' ', controllers[i].name) &&
		    !(controllers[i].in_v1 && job_layout_has(layout, controllers[i].in_v1)))
			buffer_printf(&lacking, "%s%s (%s)", lacking.length ? ", " : "",
				      controllers[i].name, controllers[i].gives);
	}
	if (lacking.length)
		error_format(
			err,
			"boot with systemd.unified_cgroup_hierarchy=1 and without cgroup_disable",
			"cgroup v2 lacks %s", buffer_string(&lacking));
	return !lacking.length;
}

bool job_usage_read(struct job_usage *usage, const struct job_table *table, const struct job *job,
		    struct buffer *text)
{
	AUTO_CLOSE int fd = -1;
	struct stat status;

	if (table->command) {
		read_command(usage, table, text);
		return true;
	}
	fd = open(job->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	/* The name may have gone to a new cgroup. */
	if (fd < 0 || fstat(fd, &status) < 0 || status.st_ino != JOB_KEY_CGROUP(job->key))
		return false;
	if (JOB_KEY_TREE(job->key) == TREE_V2) {
		read_memory(usage, fd, &memory_of_v2, text);
		read_io(usage, fd, text);
		read_cpus(usage, fd, text);
		read_throttling(usage, fd, text);
	} else {
		read_v1(usage, &table->layout, job->path, text);
	}
	/* Or it went while we read. */
	return faccessat(fd, "cgroup.procs", F_OK, 0) == 0;
}
