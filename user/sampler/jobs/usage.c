#include "sampler/jobs/usage.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "sampler/node/disk_layers.h"

void job_usage_init(struct job_usage *usage)
{
	const struct value none = value_none(STATE_MISSING);

	*usage = (struct job_usage){ none, none, none, none, none, none, none, { { 0 } } };
}

static bool read_file(int directory_fd, const char *name, struct buffer *text)
{
	AUTO_CLOSE int fd = openat(directory_fd, name, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && file_reread_whole(fd, text) == 0;
}

/* A limit of "max" is no number. */
static bool read_number(int directory_fd, const char *name, struct buffer *text,
			struct value *value)
{
	uint64_t number;

	if (!read_file(directory_fd, name, text))
		return false;
	*value = span_to_u64(span_trim(buffer_span(text)), &number) ? value_ok(number) :
								      value_none(STATE_MISSING);
	return true;
}

static void read_memory(struct job_usage *usage, int directory_fd, struct buffer *text)
{
	if (!read_number(directory_fd, "memory.current", text, &usage->memory_bytes))
		return;
	read_number(directory_fd, "memory.max", text, &usage->limit_bytes);
	/* Before Linux 5.19 there is only the highest that we happened to see. */
	if (!read_number(directory_fd, "memory.peak", text, &usage->peak_bytes))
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

bool job_usage_has_controllers(const char *mount, struct error *err)
{
	static const struct {
		const char *name, *gives;
	} controllers[] = {
		{ "cpuset", "allocated CPUs" },
		{ "cpu", "throttled time" },
		{ "memory", "memory with cache, its peak and limit" },
		{ "io", "bytes on disks" },
	};
	AUTO_BUFFER struct buffer lacking = { 0 };
	char line[256];

	file_read_line(line, sizeof(line), "%s/cgroup.controllers", mount);
	for (size_t i = 0; i < ARRAY_SIZE(controllers); i++) {
		struct span rest = span_of(line), word;

		do
			word = span_take_word(&rest);
		while (word.length && !span_is(word, controllers[i].name));
		if (!word.length)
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

bool job_usage_read(struct job_usage *usage, const char *directory, uint64_t cgroup_id,
		    struct buffer *text)
{
	AUTO_CLOSE int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	/* The name may have gone to a new cgroup. */
	if (fd < 0 || fstat(fd, &status) < 0 || status.st_ino != cgroup_id)
		return false;
	read_memory(usage, fd, text);
	read_io(usage, fd, text);
	read_cpus(usage, fd, text);
	read_throttling(usage, fd, text);
	/* Or it went while we read. */
	return faccessat(fd, "cgroup.procs", F_OK, 0) == 0;
}
