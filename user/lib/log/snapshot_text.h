/*
 * The `netdev` and `time` blocks: differences between readings of /proc/net/dev and /proc/stat.
 * The `tasks` block has the latter's counts of running and blocked tasks.
 * Give it the lines of one reading, then close the reading with one of the proc_add_ functions
 * or proc_set_opening. It is then the one that the next is compared with.
 */
#pragma once

#include "lib/log/catalog.h"
#include "lib/model/record.h"

struct proc;

struct proc *proc_new(struct catalog *catalog);
void proc_free(struct proc *proc);

/* Takes a cpuN line of /proc/stat or an interface's line of /proc/net/dev. False for any other. */
bool proc_take_line(struct proc *proc, struct span line);

/* The same, for an interface's name and its 16 numbers. */
bool proc_take_interface(struct proc *proc, struct span name, struct span numbers);

/* This interface, whose line was taken, is not the device that had its name before. */
void proc_mark_new_link(struct proc *proc, const char *name);

/* True if lines were taken since the last reading was closed. */
bool proc_has_reading(const struct proc *proc);

/* True if this reading had more interfaces or a higher CPU than any node has. They are left out. */
bool proc_is_beyond_limits(const struct proc *proc);

/* Adds the differences over rec->elapsed_ns. They are missing where nothing came before. */
void proc_add_interval(struct proc *proc, uint64_t ticks_per_s, struct record *rec);

/* Adds the reading as it stands, for a sample that is `since_boot`. */
void proc_add_since_boot(struct proc *proc, uint64_t ticks_per_s, struct record *rec);

void proc_set_opening(struct proc *proc);

/* All of CPU 0's ticks in the last closed reading: a rough uptime. 0 if unknown. */
uint64_t proc_uptime_ticks(const struct proc *proc);

/* After a gap: drops the lines taken, and makes the next differences missing. */
void proc_lose_track(struct proc *proc);

/* For another node or boot: also forgets which CPUs and interfaces there were. */
void proc_forget(struct proc *proc);
