#include "report/read/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "report/read/recognise.h"

#define STANDARD_INPUT "-"
/* How many other files of a host may start between two files of one run. */
#define FILES_BETWEEN_MAX 64
#define ID_KEY(id) ((struct span){ (const char *)&(id), sizeof(id) })

struct planned_file *plan_find(const struct plan *plan, const struct stat *status)
{
	struct file_id id = { status->st_dev, status->st_ino };

	return index_find(&plan->files, ID_KEY(id));
}

int planned_file_open(const struct planned_file *file)
{
	if (strcmp(file->path, STANDARD_INPUT) == 0)
		return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	return open(file->path, O_RDONLY | O_CLOEXEC);
}

static void add_file(struct plan *plan, const char *path, const struct stat *status, bool is_named)
{
	struct file_id id = { status->st_dev, status->st_ino };
	struct planned_file *file;

	if (!selection_has_path(plan->selection, path))
		return;
	file = index_item(&plan->files, ID_KEY(id), sizeof(*file));
	file->is_named |= is_named;
	if (file->is_present)
		return;
	free(file->path);
	file->path = xstrdup(path);
	file->id = id;
	file->size = (uint64_t)status->st_size;
	file->is_pipe = !S_ISREG(status->st_mode) || strcmp(path, STANDARD_INPUT) == 0;
	file->is_present = true;
}

static int complain(const struct plan *plan, const char *path, int code)
{
	if (plan->is_quiet)
		return 0;
	notice("cannot open %s: %s", path, strerror(code));
	return -1;
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static int add_folder(struct plan *plan, const char *path)
{
	FTS *walk = fts_open((char *[]){ (char *)path, NULL }, FTS_LOGICAL, compare_names);
	struct index folders = { 0 };
	int result = 0;

	if (!walk)
		return complain(plan, path, errno);
	for (FTSENT *entry; (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_D) {
			struct file_id id = { entry->fts_statp->st_dev, entry->fts_statp->st_ino };
			size_t count = folders.count;

			/* Hidden folders hold snapshots and copies; links may lead to one twice. */
			index_entry(&folders, ID_KEY(id));
			if (folders.count == count ||
			    (entry->fts_level && entry->fts_name[0] == '.'))
				fts_set(walk, entry, FTS_SKIP);
		} else if (entry->fts_info == FTS_F && entry->fts_name[0] != '.') {
			add_file(plan, entry->fts_path, entry->fts_statp, false);
		} else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
			   entry->fts_info == FTS_NS) {
			result |= complain(plan, entry->fts_path, entry->fts_errno);
		}
	}
	fts_close(walk);
	index_free(&folders, NULL);
	return result;
}

static int add_path(struct plan *plan, const char *path)
{
	struct stat status;

	if ((strcmp(path, STANDARD_INPUT) ? stat(path, &status) : fstat(STDIN_FILENO, &status)) < 0)
		return complain(plan, path, errno);
	if (S_ISDIR(status.st_mode))
		return add_folder(plan, path);
	add_file(plan, path, &status, true);
	return 0;
}

static void note_first_sample(void *context, const struct sample *sample)
{
	struct planned_file *file = context;

	if (file->run)
		return;
	file->run = sample->run;
	file->first_ms = sample->record->start_ms ?: sample->record->end_ms;
	file->sequence = sample->sequence;
	for (size_t i = 0; i < sample->record->block_count && !file->first_port; i++)
		if (strcmp(sample->record->blocks[i].schema->scope, "port") == 0)
			file->first_port = xstrdup(sample->record->blocks[i].name);
}

static void look_at_start(const struct plan *plan, struct planned_file *file)
{
	AUTO_CLOSE int fd = planned_file_open(file);
	struct input input = { .path = file->path,
			       .lines.fd = fd,
			       .catalog = plan->catalog,
			       .sink = { .take = note_first_sample, .context = file },
			       .is_quiet = true };

	file->size_at_look = file->size;
	if (fd < 0)
		return;
	file->is_foreign = !recognise_measurements(&input) && !input.failed;
	file->is_plain_log = input.kind == &log_input && !input.lines.gunzip;
	while (input.kind && !file->is_foreign && !file->run && input_step(&input))
		;
	input_close(&input);
}

static bool lacks_host(const struct planned_file *file)
{
	return file->run && !file->run->host[0];
}

/* The length of the folders that both paths start with, up to `most`. */
static size_t common_folders(const char *a, const char *b, size_t most)
{
	size_t length = 0;

	for (size_t i = 0; i < most && a[i] && a[i] == b[i]; i++)
		if (a[i] == '/')
			length = i + 1;
	return length;
}

/* Nothing says that files which name no host are of one, unless they have the same port. */
static void tell_unnamed_apart(struct plan *plan)
{
	const char *first = NULL;
	size_t common = SIZE_MAX;

	for (size_t i = 0; i < plan->files.count; i++) {
		const struct planned_file *file = plan_file(plan, i);

		if (lacks_host(file) && first)
			common = common_folders(first, file->path, common);
		else if (lacks_host(file))
			first = file->path;
	}
	for (size_t i = 0; common != SIZE_MAX && i < plan->files.count; i++) {
		struct planned_file *file = plan_file(plan, i);

		if (lacks_host(file) && !file->given_host)
			file->given_host = xstrdup(file->first_port ?: file->path + common);
	}
}

static int compare_files(const void *left, const void *right)
{
	const struct planned_file *a = (*(struct index_entry *const *)left)->item;
	const struct planned_file *b = (*(struct index_entry *const *)right)->item;
	int order = a->run && b->run ?
			    strverscmp(planned_file_host(a, a->run), planned_file_host(b, b->run)) :
			    !a->run - !b->run;

	if (order)
		return order;
	if (a->first_ms != b->first_ms)
		return a->first_ms < b->first_ms ? -1 : 1;
	return strverscmp(a->path, b->path);
}

/* True if the numbers of their first records are as far apart as their times. */
static bool continues(const struct planned_file *file, const struct planned_file *next)
{
	uint64_t interval_ms, expected_ms;

	if (!file->run || file->run != next->run || !file->sequence ||
	    next->sequence <= file->sequence)
		return false;
	interval_ms = file->run->interval_ns / NS_PER_MS;
	expected_ms = file->first_ms + (next->sequence - file->sequence) * interval_ms;
	return next->first_ms + 2 * interval_ms > expected_ms &&
	       next->first_ms < expected_ms + 2 * interval_ms;
}

/* So that a second sampler's file, which is left out where they overlap, makes no hole in a run. */
static void bring_continuation_next(struct plan *plan, size_t position)
{
	struct planned_file *file = plan_file(plan, position);
	struct index_entry **after = plan->files.entries + position + 1;

	file->continued_ms = 0;
	for (size_t i = 0; i <= FILES_BETWEEN_MAX && position + 1 + i < plan->files.count; i++) {
		struct index_entry *entry = after[i];
		const struct planned_file *next = entry->item;

		if (!continues(file, next))
			continue;
		memmove(after + 1, after, i * sizeof(void *));
		*after = entry;
		file->continued_ms = next->first_ms;
		return;
	}
}

static void put_in_order(struct plan *plan)
{
	tell_unnamed_apart(plan);
	qsort(plan->files.entries, plan->files.count, sizeof(void *), compare_files);
	for (size_t i = 0; i < plan->files.count; i++)
		bring_continuation_next(plan, i);
}

int plan_scan(struct plan *plan)
{
	bool has_events = false;
	int result = 0;

	for (size_t i = 0; i < plan->files.count; i++)
		plan_file(plan, i)->is_present = false;
	for (size_t i = 0; i < plan->paths->count; i++)
		result |= add_path(plan, plan->paths->items[i]);
	for (size_t i = 0; i < plan->files.count; i++) {
		struct planned_file *file = plan_file(plan, i);

		/* It was truncated, or its inode now belongs to a new file. */
		if (file->size < file->size_at_look)
			file->run = NULL;
		if (!file->is_present || file->is_pipe || file->run ||
		    file->size == file->size_at_look)
			continue;
		look_at_start(plan, file);
		has_events = true;
	}
	if (has_events)
		put_in_order(plan);
	return result;
}

static void free_file(void *item)
{
	struct planned_file *file = item;

	free(file->path);
	free(file->first_port);
	free(file->given_host);
	free(file);
}

static bool drop_if_absent(void *item, void *context)
{
	const struct planned_file *file = item;

	if (file->is_present || file->reading)
		return false;
	free_file(item);
	return true;
}

void plan_drop_absent(struct plan *plan)
{
	index_remove_if(&plan->files, drop_if_absent, NULL);
}

size_t plan_host_count(const struct plan *plan)
{
	const char *host = NULL;
	size_t count = 0;

	for (size_t i = 0; i < plan->files.count; i++) {
		const struct planned_file *file = plan_file(plan, i);
		const char *next = file->run ? planned_file_host(file, file->run) : NULL;

		if (!next || !selection_has_host(plan->selection, next))
			continue;
		count += !host || strcmp(host, next) != 0;
		host = next;
	}
	return count;
}

void plan_free(struct plan *plan)
{
	index_free(&plan->files, free_file);
}
