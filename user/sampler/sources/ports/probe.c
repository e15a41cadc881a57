#include "sampler/sources/ports/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"

/* Each timeout of an agent can cost a reading, so retry seldom while sysfs has the counters. */
#define AGENT_RETRY_MIN_NS (10 * NS_PER_S)
#define AGENT_RETRY_MAX_NS (3600 * NS_PER_S)
#define FILE_RETRY_MAX_NS (60 * NS_PER_S)
#define DEAD_FILE_RETRY_MAX_NS (3600 * NS_PER_S)
/* mlx5 gives a port that is down the LID 0xffff. */
#define UNICAST_LID_MAX 0xbfff

struct probe *probe_new(struct port_listing *listing)
{
	struct probe *probe = xcalloc(1, sizeof(*probe));

	probe->listing = listing;
	probe->lid_fd = -1;
	for (size_t i = 0; i < PORT_COUNTERS; i++)
		probe->standard_files[i].fd = -1;
	probe->driver = xcalloc(listing->driver_file_count, sizeof(*probe->driver));
	for (size_t i = 0; i < listing->driver_file_count; i++) {
		probe->driver[i].file.fd = -1;
		probe->driver[i].meaning = driver_file_describe(
			listing->driver, listing->driver_files.entries[i]->d_name);
		if (probe->driver[i].meaning.is_read_first)
			probe->first_driver_file = i;
	}
	return probe;
}

static void probe_free(void *context)
{
	struct probe *probe = context;

	agent_close(probe->agent);
	fd_close(&probe->lid_fd);
	for (size_t i = 0; i < PORT_COUNTERS; i++)
		fd_close(&probe->standard_files[i].fd);
	for (size_t i = 0; i < probe->listing->driver_file_count; i++)
		fd_close(&probe->driver[i].file.fd);
	port_listing_free(probe->listing);
	free(probe->driver);
	free(probe);
}

/* Opens the file at its first use and keeps it open. Text that is no number gives ENODATA. */
static int read_number(const struct probe *probe, int *fd, const char *folder, const char *file,
		       uint64_t *number)
{
	char text[32];
	ssize_t length;

	if (*fd < 0) {
		AUTO_FREE char *path =
			xasprintf("%s/%s%s", probe->listing->directory, folder, file);

		*fd = open(path, O_RDONLY | O_CLOEXEC);
	}
	if (*fd < 0 || (length = pread(*fd, text, sizeof(text) - 1, 0)) < 0)
		return -1;
	if (span_to_number(span_trim((struct span){ text, (size_t)length }), number))
		return 0;
	errno = ENODATA;
	return -1;
}

/* A read that fails is a firmware command all the same, and mlx5 logs each in the kernel's log. */
static bool read_unless_failing(const struct probe *probe, struct counter_file *file,
				const char *folder, const char *name, uint64_t *count)
{
	if (file->failure && !backoff_due(&file->backoff, monotonic_ns()))
		return false;
	if (read_number(probe, &file->fd, folder, name, count) == 0) {
		*file = (struct counter_file){ .fd = file->fd, .has_worked = true };
		return true;
	}
	file->failure = errno;
	backoff_fail(&file->backoff, monotonic_ns(), 0,
		     file->has_worked ? FILE_RETRY_MAX_NS : DEAD_FILE_RETRY_MAX_NS);
	return false;
}

/* Only the first problem of a reading is reported. */
static struct value read_counter(struct probe *probe, struct counter_file *file, const char *folder,
				 const char *name, unsigned bits)
{
	uint64_t count;

	if (read_unless_failing(probe, file, folder, name, &count)) {
		probe->has_value = true;
		return port_counter_value(count, bits);
	}
	if (probe->outcome == READ_COMPLETE)
		error_format(probe->problem,
			     file->failure == EMFILE ?
				     "raise the limit on open files, or choose ports with -P" :
				     NULL,
			     "cannot read %s/%s%s: %s", probe->listing->directory, folder, name,
			     file->failure == ENODATA ? "it holds no number" :
							strerror(file->failure));
	probe->outcome = READ_INCOMPLETE;
	return value_none(STATE_MISSING);
}

/* No file gives the traffic counters' width. Only 64-bit ones pass 2^32 or have unicast files. */
static bool traffic_is_wide(const struct probe *probe)
{
	for (size_t i = 0; i < PORT_FIRST_CAST; i++)
		if (probe->reading.values[i].count > UINT32_MAX)
			return true;
	return probe->listing->counter_files >> PORT_FIRST_CAST & 1;
}

static void read_counter_files(struct probe *probe)
{
	struct value *values = probe->reading.values;

	for (size_t i = 0; i < PORT_COUNTERS; i++) {
		if (i == PORT_FIRST_CAST)
			probe->time_ns = monotonic_ns();
		if ((probe->listing->counter_files & ~probe->unusable) >> i & 1)
			values[i] = read_counter(probe, &probe->standard_files[i], "counters/",
						 port_counters[i].file,
						 port_counters[i].narrow_bits);
	}
	if (traffic_is_wide(probe))
		for (size_t i = 0; i < PORT_FIRST_CAST; i++)
			if (values[i].state != STATE_MISSING)
				values[i] = port_counter_value(values[i].count, 64);
}

static void read_driver_files(struct probe *probe)
{
	size_t count = probe->listing->driver_file_count;

	for (size_t done = 0; done < count; done++) {
		struct driver_counter *counter =
			&probe->driver[(probe->first_driver_file + done) % count];

		counter->value = read_counter(probe, &counter->file, "hw_counters/",
					      counter->meaning.name, 64);
	}
}

static void learn_link(struct probe *probe)
{
	const struct port_listing *listing = probe->listing;
	char layer[32], state[32], rate[48];
	const char *blank;

	/* Kernels from before RoCE have no such file. */
	if (file_read_line(layer, sizeof(layer), "%s/link_layer", listing->directory) < 0)
		strcpy(layer, "InfiniBand");
	file_read_line(state, sizeof(state), "%s/state", listing->directory);
	file_read_line(rate, sizeof(rate), "%s/rate", listing->directory);
	probe->has_lid = strcmp(layer, "InfiniBand") == 0;
	probe->unusable = listing->driver->unusable;
	if (!probe->has_lid || file_exists("%s/../../device/physfn", listing->directory))
		probe->unusable |= listing->driver->unusable_if_emulated;
	/* Omni-Path calls its link layer InfiniBand too. */
	if (listing->driver->is_omni_path)
		strcpy(layer, "Omni-Path");
	/* Under --root, the agent of this name would be that of another adapter. */
	probe->may_have_agent = strcmp(layer, "InfiniBand") == 0 && !source_root()[0];
	blank = strchr(state, ' ');
	snprintf(probe->link, sizeof(probe->link), "%s, %s%s%s", layer,
		 blank ? blank + 1 : "state unknown", rate[0] ? ", " : "", rate);
}

static bool link_is_active(const struct probe *probe)
{
	char state[32];

	file_read_line(state, sizeof(state), "%s/state", probe->listing->directory);
	return span_starts(span_of(state), "4:");
}

/* If sysfs has counters too, ask the agent only on an active link with a valid LID. */
static bool agent_is_worth_asking(struct probe *probe, uint64_t now_ns)
{
	if (!probe->listing->counter_files)
		return true;
	if (!probe->reading.lid || probe->reading.lid > UNICAST_LID_MAX ||
	    !backoff_due(&probe->agent_backoff, now_ns))
		return false;
	if ((probe->agent && !backoff_is_failing(&probe->agent_backoff)) || link_is_active(probe))
		return true;
	probe->agent_backoff = (struct backoff){ now_ns, now_ns + AGENT_RETRY_MIN_NS };
	return false;
}

/*
 * Silence can mean that the LID in sysfs is out of date, as a simulator's is. Only a port that has
 * no other way is asked for its LID: on a fabric with management keys, that counts as a violation.
 */
static int read_agent(struct probe *probe)
{
	struct port_reading *reading = &probe->reading;
	unsigned lid;

	if (agent_read(probe->agent, reading, probe->problem) == 0)
		return 0;
	if (probe->listing->counter_files)
		return -1;
	lid = agent_ask_lid(probe->agent, reading);
	if (!lid || lid == reading->lid)
		return -1;
	reading->lid = probe->lid = lid;
	return agent_read(probe->agent, reading, probe->problem);
}

static bool ask_agent(struct probe *probe)
{
	const struct port_listing *listing = probe->listing;
	uint64_t now_ns = monotonic_ns();

	if (!probe->may_have_agent || !agent_is_worth_asking(probe, now_ns))
		return false;
	if (!probe->agent)
		probe->agent = agent_open(listing->device, listing->number, probe->problem);
	if (probe->agent && read_agent(probe) == 0) {
		probe->time_ns = monotonic_ns();
		probe->agent_backoff = (struct backoff){ 0 };
		if (probe->reading.values[PORT_FIRST_ERROR].state == STATE_MISSING) {
			probe->outcome = READ_INCOMPLETE;
			*probe->problem = (struct error){
				.cause = "its performance agent gives no error counters"
			};
		}
		for (size_t i = 0; i < PORT_COUNTERS; i++)
			if (probe->unusable >> i & 1)
				probe->reading.values[i] = value_none(STATE_MISSING);
		return true;
	}
	backoff_fail(&probe->agent_backoff, now_ns, AGENT_RETRY_MIN_NS, AGENT_RETRY_MAX_NS);
	probe->reading.cap_mask_count = 0;
	if (!listing->counter_files)
		probe->outcome = READ_INCOMPLETE;
	return false;
}

/* Runs before every reading: after a change, another node could answer at the old LID. */
static void update_lid(struct probe *probe)
{
	uint64_t lid;

	if (read_number(probe, &probe->lid_fd, "", "lid", &lid) < 0)
		lid = 0;
	if (lid != probe->sysfs_lid)
		probe->lid = probe->sysfs_lid = (unsigned)lid;
}

static enum read_outcome probe_read(void *context, struct error *problem)
{
	struct probe *probe = context;
	const struct port_listing *listing = probe->listing;

	probe->problem = problem;
	if (!probe->link[0])
		learn_link(probe);
	if (probe->has_lid)
		update_lid(probe);
	port_reading_clear(&probe->reading, probe->lid, listing->number);
	probe->reading.in_flits = listing->driver->is_omni_path;
	probe->outcome = READ_COMPLETE;
	probe->has_value = ask_agent(probe);
	if (!probe->has_value)
		read_counter_files(probe);
	read_driver_files(probe);
	if (probe->has_value)
		return probe->outcome;
	if (probe->outcome == READ_COMPLETE)
		error_format(probe->problem, "leave it out with -P",
			     "its driver offers no counters");
	return READ_FAILED;
}

const struct worker_ops probe_ops = {
	.thread_name = "bpfsample-port",
	.timeout_cure = "look for the adapter's errors in dmesg, or use an interval of 1 s or more",
	.read = probe_read,
	.release = probe_free,
};
