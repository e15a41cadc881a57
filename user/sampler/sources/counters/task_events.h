/* The loader's side of bpf/task_events.bpf.c: the hardware events that tasks have for themselves.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "lib/base/error.h"
#include "task_event.h"

struct task_events;

/* NULL on failure. */
struct task_events *task_events_new(struct error *err);
void task_events_free(struct task_events *tasks);

/* From now on, a task's new hardware event wakes the sampler through notify_when_readable(). */
int task_events_watch(struct task_events *tasks, struct error *err);

/* True if it has done so since the last call. */
bool task_events_were_opened(struct task_events *tasks);

/* Walks all tasks. The list is valid until the next call. */
const struct task_event *task_events_list(struct task_events *tasks, size_t *count);
