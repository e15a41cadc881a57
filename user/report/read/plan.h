/* The files under a command's paths, each once, in the order of their hosts and times. */
#pragma once

#include <sys/stat.h>

#include "lib/base/options.h"
#include "lib/log/catalog.h"
#include "report/read/selection.h"

struct file_id {
	dev_t device;
	ino_t inode;
};

struct planned_file {
	char *path; /* "-" for standard input */
	struct file_id id;
	uint64_t size;
	bool is_named; /* on the command line, not found in a folder */
	bool is_pipe; /* it can be read only once, so nothing below is known */
	bool is_present; /* in the last scan */
	/* From a look at its start. */
	uint64_t size_at_look;
	bool is_foreign; /* it could be read, and is of no known kind */
	bool is_plain_log;
	const struct run *run; /* of its first sample; NULL if there is none */
	char *first_port; /* the name of that sample's first port; or NULL */
	char *given_host; /* what stands in for a host that it does not name; or NULL */
	uint64_t first_ms;
	uint64_t sequence;
	uint64_t continued_ms; /* if not 0, its run goes on in another file from then on */
	/* The stream's. */
	struct reading *reading;
	uint64_t size_read;
	bool told_of_no_access;
};

struct plan {
	const struct string_list *paths;
	const struct selection *selection;
	struct catalog *catalog;
	struct index files; /* of struct planned_file, by id */
	bool is_quiet; /* about paths that cannot be read */
};

/* Finds the files, or those that came since the last call. -1 if a path could not be read. */
int plan_scan(struct plan *plan);

static inline struct planned_file *plan_file(const struct plan *plan, size_t position)
{
	return plan->files.entries[position]->item;
}

/* The host of a sample of this file with this run. */
static inline const char *planned_file_host(const struct planned_file *file, const struct run *run)
{
	return !run->host[0] && file->given_host ? file->given_host : run->host;
}

/* NULL if the file is not one of the plan's. */
struct planned_file *plan_find(const struct plan *plan, const struct stat *status);

/* A new descriptor, or -1 with errno set. */
int planned_file_open(const struct planned_file *file);

/* Drops the files that are gone and no longer being read. */
void plan_drop_absent(struct plan *plan);

/* As far as the starts of the files show. */
size_t plan_host_count(const struct plan *plan);

void plan_free(struct plan *plan);
