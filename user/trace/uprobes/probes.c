#include "trace/uprobes/probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/bpf/loading.h"
#include "trace/uprobes/trace_event.h"

/* From Linux 6.6, which libbpf 1.1 and its headers do not know. */
#define ATTACH_UPROBE_MULTI ((enum bpf_attach_type)48)

struct link_request {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, reference_counter_offsets, cookies;
	uint32_t count, flags, pid, padding;
};

static int create_link(const struct probe_group *group, const char *path, pid_t pid)
{
	struct link_request request = {
		.program_fd = (uint32_t)group->program_fd,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)group->offsets,
		.cookies = (uintptr_t)group->cookies,
		.count = (uint32_t)group->count,
		.pid = (uint32_t)pid,
	};

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

/*
 * A kernel with links refuses a folder with EBADF. The first such kernels ran the program for one
 * thread only; the change that mended this also made a negative process id EINVAL.
 */
static bool test_links(void)
{
	const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						{ .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);
	AUTO_CLOSE int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", return_zero,
					  ARRAY_SIZE(return_zero), &options);
	uint64_t offset = 0;
	struct probe_group group = { .program_fd = fd, .offsets = &offset, .count = 1 };

	return fd >= 0 && create_link(&group, "/", getpid()) < 0 && errno == EBADF &&
	       create_link(&group, "/", -1) < 0 && errno == EINVAL;
}

bool probes_use_links(void)
{
	static int answer = -1;

	if (answer < 0)
		answer = test_links();
	return answer;
}

void probes_prepare(struct bpf_program *program)
{
	if (probes_use_links())
		bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
}

int probes_loading_error(struct error *err, int code, const char *what)
{
	if (code != EINVAL || probes_use_links())
		return loading_error(err, code, what);
	return error_set(
		err,
		"calls and mpitrace need Enterprise Linux 9, or Linux 5.10 or newer; Enterprise Linux 8 has no attach cookies for uprobes",
		"this kernel refuses %s", what);
}

void probe_points_add(struct probe_points *points, struct probe_point point)
{
	*ARRAY_APPEND(points->items, points->count, points->capacity) = point;
}

/* At one offset the greatest cookie comes first: a return's says all that an entry's does. */
static int compare_points(const void *left, const void *right)
{
	const struct probe_point *a = left, *b = right;

	if (a->offset != b->offset)
		return a->offset < b->offset ? -1 : 1;
	return (a->cookie.bits < b->cookie.bits) - (a->cookie.bits > b->cookie.bits);
}

static void take_points(struct probe_group *group, struct probe_points *points)
{
	qsort(points->items, points->count, sizeof(*points->items), compare_points);
	group->offsets = xcalloc(points->count, sizeof(uint64_t));
	group->cookies = xcalloc(points->count, sizeof(uint64_t));
	for (size_t i = 0; i < points->count; i++) {
		struct probe_point point = points->items[i];

		if (i && point.offset == points->items[i - 1].offset) {
			group->cookies[group->count - 1] |= point.cookie.bits & COOKIE_PURPOSE_MASK;
			continue;
		}
		group->offsets[group->count] = point.offset;
		group->cookies[group->count++] = point.cookie.bits;
	}
}

int probes_add(struct probes *probes, const struct binary *binary,
	       const struct bpf_program *program, struct probe_points *points, struct error *err)
{
	/* Over all sets, as it is part of an event's name. */
	static size_t event_count;
	struct probe_group *group;

	if (!points->count)
		return 0;
	probes->groups = xreallocarray(probes->groups, probes->group_count + 1, sizeof(*group));
	group = &probes->groups[probes->group_count++];
	*group = (struct probe_group){ .binary_fd = binary->fd,
				       .program_fd = bpf_program__fd(program) };
	take_points(group, points);
	if (probes_use_links())
		return 0;
	group->event = trace_event_define(group, ++event_count, err);
	return group->event ? 0 : -1;
}

int probe_group_attach(struct probe_group *group, pid_t id)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", group->binary_fd);

	return group->event ? trace_event_attach(group->event, group->program_fd, id) :
			      create_link(group, path, id);
}

void probes_free(struct probes *probes)
{
	for (size_t i = 0; i < probes->group_count; i++) {
		trace_event_remove(probes->groups[i].event);
		free(probes->groups[i].offsets);
		free(probes->groups[i].cookies);
	}
	free(probes->groups);
	*probes = (struct probes){ 0 };
}
