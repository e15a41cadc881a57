#include "trace/uprobes/trace_event.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/directory.h"
#include "lib/base/file.h"

#define GROUP "bpfsample"

struct trace_event {
	char *name; /* pPID_NUMBER */
	uint64_t id;
	int tracefs_fd, definitions_fd;
	/* The program runs for every thread that has the event, while this one stays open. */
	int program_holder_fd;
};

/* A mount of our own, seen by nobody else, works wherever the node has put tracefs or has not. */
static int mount_tracefs(void)
{
	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

static void undefine(const struct trace_event *event, const char *name)
{
	AUTO_FREE char *line = xasprintf("-:" GROUP "/%s\n", name);

	fd_write_all(event->definitions_fd, span_of(line));
}

/* A run that was killed leaves its definitions. They are idle, but keep their files open. */
static void remove_leftovers(const struct trace_event *event)
{
	AUTO_DIRECTORY struct directory events =
		directory_list_at(NULL, event->tracefs_fd, "events/" GROUP);

	for (int i = 0; i < events.count; i++) {
		const char *name = events.entries[i]->d_name;

		if (strcmp(name, event->name) == 0 ||
		    (name[0] == 'p' && kill((pid_t)strtol(name + 1, NULL, 10), 0) < 0 &&
		     errno == ESRCH))
			undefine(event, name);
	}
}

static int define(struct trace_event *event, const struct probe_group *group)
{
	event->tracefs_fd = mount_tracefs();
	if (event->tracefs_fd < 0)
		return -1;
	event->definitions_fd =
		openat(event->tracefs_fd, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
	if (event->definitions_fd < 0)
		return -1;
	remove_leftovers(event);
	for (size_t i = 0; i < group->count; i++) {
		AUTO_FREE char *line = xasprintf("p:" GROUP "/%s /proc/self/fd/%d:%#" PRIx64
						 " cookie=\\%" PRIu64 "\n",
						 event->name, group->binary_fd, group->offsets[i],
						 group->cookies[i]);

		if (fd_write_all(event->definitions_fd, span_of(line)) < 0)
			return -1;
	}
	return file_read_u64(&event->id, "/proc/self/fd/%d/events/" GROUP "/%s/id",
			     event->tracefs_fd, event->name);
}

struct trace_event *trace_event_define(const struct probe_group *group, size_t number,
				       struct error *err)
{
	struct trace_event *event = xcalloc(1, sizeof(*event));

	event->name = xasprintf("p%d_%zu", getpid(), number);
	event->definitions_fd = event->program_holder_fd = -1;
	if (define(event, group) == 0)
		return event;
	error_format(err, "run it as root, on a kernel with CONFIG_UPROBE_EVENTS=y",
		     "cannot define probes in tracefs: %s", strerror(errno));
	trace_event_remove(event);
	return NULL;
}

/*
 * The event is never enabled: opening it sets the breakpoints and lets the program run. Nor is it
 * inherited: the scheduler swaps inherited events between tasks, and one task's exit would then
 * take the breakpoints from another.
 */
int trace_event_attach(struct trace_event *event, int program_fd, pid_t thread)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_TRACEPOINT,
					      .size = sizeof(attributes),
					      .config = event->id,
					      .disabled = 1 };
	int fd = (int)syscall(SYS_perf_event_open, &attributes, thread, -1, -1,
			      PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0 && event->program_holder_fd < 0 &&
	    (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) < 0 ||
	     (event->program_holder_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0))
		fd_close(&fd);
	return fd;
}

void trace_event_remove(struct trace_event *event)
{
	if (!event)
		return;
	fd_close(&event->program_holder_fd);
	undefine(event, event->name);
	fd_close(&event->definitions_fd);
	fd_close(&event->tracefs_fd);
	free(event->name);
	free(event);
}
