/*
 * Places in files, and the BPF programs to run there. uprobes/follow.h puts them on processes;
 * no other process gets a breakpoint. The order of calls:
 *
 *	skeleton open; rodata->probes_are_links = probes_use_links(); probes_prepare() for each
 *	program, which is SEC("uprobe") and includes bpf/uprobes.h; skeleton load; probes_add()
 *	follow_start(); ...; follow_stop(); probes_free()
 *
 * Programs must return 0, and may be preempted.
 *
 * There are no return probes. The kernel's replace the return address on the stack, and no look
 * at a program can tell that nothing in it reads that, unwinds or switches stacks.
 */
#pragma once

#include <bpf/libbpf.h>
#include <sys/types.h>

#include "probe_cookie.h"
#include "trace/uprobes/binary.h"

struct probe_point {
	uint64_t offset; /* in the file */
	union probe_cookie cookie; /* what probe_cookie() gives the program */
};

/* All zero is an empty list. Its owner frees the items. */
struct probe_points {
	struct probe_point *items;
	size_t count, capacity;
};

void probe_points_add(struct probe_points *points, struct probe_point point);

struct probe_group {
	int binary_fd, program_fd;
	uint64_t *offsets, *cookies;
	size_t count;
	struct trace_event *event; /* without links */
};

/* All zero is an empty set. */
struct probes {
	struct probe_group *groups;
	size_t group_count;
};

/* True if the kernel has multi-uprobe links that cover all threads of a process. */
bool probes_use_links(void);

/* Call it before the program is loaded. */
void probes_prepare(struct bpf_program *program);

/* As loading_error(), for such a program. */
int probes_loading_error(struct error *err, int code, const char *what);

/*
 * Sorts and copies the points. Those at one offset become one probe with all their purposes. The
 * binary and the program must stay open until probes_free.
 */
int probes_add(struct probes *probes, const struct binary *binary,
	       const struct bpf_program *program, struct probe_points *points, struct error *err);

/*
 * For follow.c: puts one group on a process (with links) or on a thread (without), until the
 * descriptor that it returns is closed. Fails with errno set.
 */
int probe_group_attach(struct probe_group *group, pid_t id);

void probes_free(struct probes *probes);
