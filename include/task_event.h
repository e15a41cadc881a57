/* What bpf/task_events.bpf.c says of a task's hardware event. A task's events come in a row. */
#pragma once

#include <linux/types.h>

/* Events of one task that are looked at. Their records must fit an iterator's buffer of a page. */
#define TASK_EVENTS_MAX 96

struct task_event {
	__u32 tid;
	__s32 cpu; /* -1 if it follows the task to every CPU */
	__u32 type;
	__u16 needs_unknown; /* it needs particular counters, or stands for those past the limit */
	__u16 is_pinned;
	__u64 config, config1, config2;
};
