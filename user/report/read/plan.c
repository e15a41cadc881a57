#include "report/read/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/threads.h"
#include "report/read/recognise.h"

#define STANDARD_INPUT "-"
/* By which two nodes' clocks may differ. */
#define CLOCK_SKEW_MS 60000
#define FILE_KEY(status) KEY_OF((status)->st_dev, (status)->st_ino)

struct planned_file *plan_find_output(const struct plan *plan, const char *path)
{
	struct stat status;

	if ((path ? stat(path, &status) : fstat(STDOUT_FILENO, &status)) < 0 ||
	    !S_ISREG(status.st_mode))
		return NULL;
	return index_find(&plan->files, FILE_KEY(&status));
}

int planned_file_open(const struct planned_file *file)
{
	if (strcmp(file->path, STANDARD_INPUT) == 0)
		return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	return open(file->path, O_RDONLY | O_CLOEXEC);
}

static void add_file(struct plan *plan, const char *path, const struct stat *status, bool is_named)
{
	struct planned_file *file;

	if (!selection_has_path(plan->selection, path))
		return;
	file = index_item(&plan->files, FILE_KEY(status), sizeof(*file));
	file->is_named |= is_named;
	if (file->is_present)
		return;
	free(file->path);
	file->path = xstrdup(path);
	file->changed_ns = MAX(file->changed_ns, (uint64_t)status->st_mtime * NS_PER_S);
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
			size_t count = folders.count;

			/* Hidden folders hold snapshots and copies; links may lead to one twice. */
			index_entry(&folders, FILE_KEY(entry->fts_statp));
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

static void note_sample(void *context, const struct sample *sample)
{
	struct planned_file *file = context;
	struct log_stretch *whole = &file->stretches->log;
	const struct record *rec = sample->record;

	whole->last.frame.end_ms = MAX(whole->last.frame.end_ms, rec->end_ms);
	if (file->has_samples)
		return;
	file->has_samples = true;
	span_copy(span_of(sample->run->host), whole->host, sizeof(whole->host));
	whole->first.frame.start_ms = rec->start_ms ?: rec->end_ms;
	for (size_t i = 0; i < rec->block_count && !file->first_port; i++)
		if (strcmp(rec->blocks[i].schema->scope, "port") == 0)
			file->first_port = xstrdup(rec->blocks[i].name);
}

static void take_index(struct planned_file *file, int fd)
{
	struct log_index index = log_index(fd, file->size, file->is_packed);

	file->has_members = index.has_members;
	file->is_packed &= !index.has_members;
	file->has_samples = index.count;
	file->stretch_count = MAX(index.count, 1);
	file->stretches =
		xreallocarray(file->stretches, file->stretch_count, sizeof(struct stretch));
	for (size_t i = 0; i < index.count; i++)
		file->stretches[i] = (struct stretch){ .file = file, .log = index.stretches[i] };
	free(index.stretches);
}

/* Another tool's file is read up to its first sample, or `to_end`. */
static void look_into(const struct plan *plan, struct planned_file *file, bool to_end)
{
	AUTO_CLOSE int fd = planned_file_open(file);
	struct input input = { .path = file->path,
			       .lines.fd = fd,
			       .catalog = plan->catalog,
			       .sink = { .take = note_sample, .context = file },
			       .is_quiet = true,
			       .wants_one_sample = !to_end };

	if (fd < 0)
		return;
	file->is_foreign = !recognise_measurements(&input) && !input.failed;
	file->is_log = input.kind == &log_input;
	file->is_packed = input.lines.gunzip;
	if (file->is_log && !to_end)
		take_index(file, fd);
	while (input.kind && !file->is_log && !file->is_foreign && (to_end || !file->has_samples) &&
	       input_step(&input))
		;
	input_close(&input);
}

static void look_anew(const struct plan *plan, struct planned_file *file)
{
	file->stretches = xreallocarray(file->stretches, 1, sizeof(struct stretch));
	*file->stretches = (struct stretch){
		.file = file, .log = { .end_position = LOG_POSITION_END, .is_unordered = true }
	};
	file->stretch_count = 1;
	file->done_count = file->rewind_count = 0;
	file->size_at_look = file->size;
	file->has_samples = file->has_members = false;
	if (!file->is_pipe && file->size)
		look_into(plan, file, false);
}

static bool lacks_host(const struct planned_file *file)
{
	return file->has_samples && !file->stretches->log.host[0];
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

static int compare_numbers(const uint64_t *a, const uint64_t *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (a[i] != b[i])
			return a[i] < b[i] ? -1 : 1;
	return 0;
}

static int compare_hosts(const struct stretch *a, const struct stretch *b)
{
	return (b->file->has_samples - a->file->has_samples) ?:
		       strverscmp(stretch_host(a), stretch_host(b));
}

static int compare_boots(const struct stretch *a, const struct stretch *b)
{
	return compare_hosts(a, b)					    ?:
		       compare_numbers(&a->boot_end_ms, &b->boot_end_ms, 1) ?:
		       strcmp(a->log.boot_id, b->log.boot_id);
}

static int compare_stretches(const void *left, const void *right)
{
	const struct stretch *a = *(struct stretch *const *)left,
			     *b = *(struct stretch *const *)right;
	int order = compare_boots(a, b);

	order = order ?: compare_numbers(a->run_order, b->run_order, ARRAY_SIZE(a->run_order));
	order = order ?: compare_numbers(&a->log.first.sequence, &b->log.first.sequence, 1);
	order = order ?: strverscmp(a->file->path, b->file->path);
	return order ?: compare_numbers(&a->log.position, &b->log.position, 1);
}

/*
 * Logs of 0.2.0 do not name their runs. They go by uptime, and a stretch is of the run whose
 * record ended where its own start. `ends` has the earlier stretches of the boot.
 */
static void find_run(struct stretch *stretch, struct index *ends)
{
	const struct log_stretch *log = &stretch->log;
	const struct log_frame *first = &log->first.frame;
	const struct stretch *before =
		index_find(ends, KEY_OF(log->first.sequence - 1, first->start_ms));

	if (first->run_start_ns) {
		stretch->run_order[0] = first->run_start_ns;
		return;
	}
	/* With no uptime, only the number is left to show a run that goes on after a step. */
	if (!before && !log->opening_ticks)
		before = index_find(ends, KEY_OF(log->first.sequence - 1));
	stretch->run_order[1] = before ? before->run_order[1] : log->opening_ticks;
	stretch->run_order[2] = before ? before->run_order[2] : first->start_ms;
	index_entry(ends, KEY_OF(log->last.sequence, log->last.frame.end_ms))->item = stretch;
	index_entry(ends, KEY_OF(log->last.sequence))->item = stretch;
}

static bool ends_later(const struct log_stretch *a, const struct log_stretch *b)
{
	return compare_numbers((uint64_t[]){ a->last.frame.start_ns, a->opening_ticks,
					     a->last.frame.end_ms },
			       (uint64_t[]){ b->last.frame.start_ns, b->opening_ticks,
					     b->last.frame.end_ms },
			       3) > 0;
}

/* Takes the stretches of the first boot in `order`, which are by sequence. Returns how many. */
static size_t describe_boot(struct stretch **order, size_t most)
{
	const struct log_stretch *latest = &order[0]->log;
	struct index ends = { 0 };
	size_t count = 0;

	for (; count < most && compare_boots(order[0], order[count]) == 0; count++) {
		find_run(order[count], &ends);
		if (ends_later(&order[count]->log, latest))
			latest = &order[count]->log;
	}
	for (size_t i = 0; i < count; i++)
		order[i]->boot_end_ms = latest->last.frame.end_ms;
	index_free(&ends, NULL);
	return count;
}

static void put_in_order(struct plan *plan)
{
	tell_unnamed_apart(plan);
	plan->count = 0;
	for (size_t i = 0; i < plan->files.count; i++) {
		struct planned_file *file = plan_file(plan, i);

		plan->order = array_reserve(plan->order, &plan->capacity,
					    plan->count + file->stretch_count, sizeof(void *));
		for (size_t j = 0; j < file->stretch_count; j++) {
			struct stretch *stretch = plan->order[plan->count++] = &file->stretches[j];

			stretch->boot_end_ms = 0;
			memset(stretch->run_order, 0, sizeof(stretch->run_order));
		}
	}
	if (!plan->count)
		return;
	qsort(plan->order, plan->count, sizeof(void *), compare_stretches);
	for (size_t i = 0; i < plan->count;)
		i += describe_boot(plan->order + i, plan->count - i);
	qsort(plan->order, plan->count, sizeof(void *), compare_stretches);
}

static void free_file(void *item)
{
	struct planned_file *file = item;

	free(file->path);
	free(file->first_port);
	free(file->given_host);
	free(file->stretches);
	free(file);
}

static bool drop_if_absent(void *item, void *has_changed)
{
	const struct planned_file *file = item;

	if (file->is_present || file->reading)
		return false;
	free_file(item);
	return *(bool *)has_changed = true;
}

static bool needs_look(const struct planned_file *file)
{
	return !file->stretches || (!file->reading && file->size != file->size_at_look);
}

static void look_if_needed(void *plan, size_t position)
{
	if (needs_look(plan_file(plan, position)))
		look_anew(plan, plan_file(plan, position));
}

int plan_scan(struct plan *plan)
{
	bool has_changed = false;
	int result = 0;

	for (size_t i = 0; i < plan->files.count; i++)
		plan_file(plan, i)->is_present = false;
	for (size_t i = 0; i < plan->paths->count; i++)
		result |= add_path(plan, plan->paths->items[i]);
	index_remove_if(&plan->files, drop_if_absent, &has_changed);
	for (size_t i = 0; i < plan->files.count; i++)
		has_changed |= needs_look(plan_file(plan, i));
	if (has_changed) {
		threads_for_each(plan->files.count, look_if_needed, plan);
		put_in_order(plan);
	}
	return result;
}

bool plan_ends_host(const struct plan *plan, size_t position)
{
	return position + 1 == plan->count ||
	       compare_hosts(plan->order[position], plan->order[position + 1]) != 0;
}

static bool ends_selected_host(const struct plan *plan, size_t position)
{
	const struct stretch *stretch = plan->order[position];

	return stretch->file->has_samples && plan_ends_host(plan, position) &&
	       selection_has_host(plan->selection, stretch_host(stretch));
}

size_t plan_host_count(const struct plan *plan)
{
	size_t count = 0;

	for (size_t i = 0; i < plan->count; i++)
		count += ends_selected_host(plan, i);
	return count;
}

uint64_t plan_last_time(struct plan *plan)
{
	uint64_t now_ms = clock_ns(CLOCK_REALTIME) / NS_PER_MS, past_ms = 0, last_ms = 0;

	for (size_t i = 0; i < plan->files.count; i++)
		if (plan_file(plan, i)->has_samples && !plan_file(plan, i)->is_log)
			look_into(plan, plan_file(plan, i), true);
	put_in_order(plan);
	for (size_t i = 0; i < plan->count; i++) {
		uint64_t end_ms = ends_selected_host(plan, i) ? plan->order[i]->boot_end_ms : 0;

		last_ms = MAX(last_ms, end_ms);
		if (end_ms <= now_ms + CLOCK_SKEW_MS)
			past_ms = MAX(past_ms, end_ms);
	}
	/* One host whose clock is ahead must not hide all the others. */
	return past_ms ?: last_ms;
}

void plan_free(struct plan *plan)
{
	index_free(&plan->files, free_file);
	free(plan->order);
}
