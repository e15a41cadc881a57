/*
 * Probes for kernels without multi-uprobe links: all of a group make one event in tracefs. Taking
 * an event away waits for RCU several times, so an event for each probe would take minutes.
 */
#pragma once

#include "trace/uprobes/probes.h"

/* `number` tells this process's events apart. NULL on failure. */
struct trace_event *trace_event_define(const struct probe_group *group, size_t number,
				       struct error *err);

/* The probes stay in the thread's memory until the descriptor is closed. Fails with errno set. */
int trace_event_attach(struct trace_event *event, int program_fd, pid_t thread);

/* Takes NULL, too. */
void trace_event_remove(struct trace_event *event);
