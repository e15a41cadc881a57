/*
 * The files under a command's paths, each once, and their stretches in the order of reading: by
 * host, boot, the start of their run, and their place in it. How they lie in files plays no part.
 */
#pragma once

#include "lib/base/options.h"
#include "lib/log/seek.h"
#include "report/read/selection.h"

/* Of a log. Any other file, and a pipe, is one stretch that is unordered. */
struct stretch {
	struct planned_file *file;
	struct log_stretch log; /* its host is empty if unknown */
	uint64_t boot_end_ms; /* when the latest record of its boot ended, by the wall clock */
	uint64_t run_order[3];
	bool is_done;
};

struct planned_file {
	char *path; /* "-" for standard input */
	uint64_t size;
	uint64_t changed_ns; /* Unix time */
	bool is_named; /* on the command line, not found in a folder */
	bool is_pipe; /* it can be read only once, so nothing below is known */
	bool is_present; /* in the last scan */
	/* From a look at it, which is repeated if it changes while it is not being read. */
	uint64_t size_at_look;
	bool is_foreign; /* it could be read, and is of no known kind */
	bool is_log;
	bool is_packed, has_members; /* a gzip file that cannot seek, and one that can */
	bool has_samples;
	char *first_port; /* the name of the first sample's first port; or NULL */
	char *given_host; /* what stands in for a host that it does not name; or NULL */
	struct stretch *stretches; /* in the file's order; at least one */
	size_t stretch_count;
	/* The stream's. */
	struct reading *reading;
	size_t done_count; /* of its stretches */
	unsigned rewind_count;
	bool told_of_no_access;
};

struct plan {
	const struct string_list *paths;
	const struct selection *selection;
	struct catalog *catalog;
	struct index files; /* of struct planned_file, by device and inode */
	struct stretch **order; /* those of one host stand together */
	size_t count, capacity;
	bool is_quiet; /* about paths that cannot be read */
};

/*
 * Finds the files, or what has changed since the last call. Those that are gone and no longer
 * being read are dropped. -1 if a path could not be read.
 */
int plan_scan(struct plan *plan);

static inline struct planned_file *plan_file(const struct plan *plan, size_t position)
{
	return plan->files.entries[position]->item;
}

/* What a sample's or stretch's host is called, if it is from this file. */
static inline const char *planned_file_host(const struct planned_file *file, const char *host)
{
	return !host[0] && file->given_host ? file->given_host : host;
}

static inline const char *stretch_host(const struct stretch *stretch)
{
	return planned_file_host(stretch->file, stretch->log.host);
}

/* True if no stretch of the same host follows this one in the order. */
bool plan_ends_host(const struct plan *plan, size_t position);

/* The file at this path, or at standard output for NULL, if it is one of the plan's. */
struct planned_file *plan_find_output(const struct plan *plan, const char *path);

/* A new descriptor, or -1 with errno set. */
int planned_file_open(const struct planned_file *file);

/* Of the selected hosts, but for those in pipes. */
size_t plan_host_count(const struct plan *plan);

/* When the latest record of the selected hosts ended; 0 if there is none. */
uint64_t plan_last_time(struct plan *plan);

void plan_free(struct plan *plan);
