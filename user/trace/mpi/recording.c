#include "trace/mpi/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/directory.h"
#include "lib/base/file.h"

#define RECORDING_VERSION "bpfsample calls " VERSION

struct recording *recordings_add(struct recordings *all)
{
	return ARRAY_APPEND(all->items, all->count, all->capacity);
}

void recordings_free(struct recordings *all)
{
	for (size_t i = 0; i < all->count; i++) {
		file_unmap(&all->items[i].mapping);
		free(all->items[i].functions);
		free(all->items[i].file_name);
	}
	free(all->items);
}

void recording_fail(struct recording *recording, const struct error *failure)
{
	if (!recording->summary.failure.cause[0])
		recording->summary.failure = *failure;
}

int recording_finish_file(struct recording *recording, int fd)
{
	struct recording_summary *summary = &recording->summary;
	size_t function_bytes = summary->function_count * sizeof(*recording->functions);

	span_copy(span_of(RECORDING_VERSION), summary->version, sizeof(summary->version));
	if (fd_write_all(fd, (struct span){ (char *)recording->functions, function_bytes }) < 0 ||
	    fd_write_all(fd, (struct span){ (char *)summary, sizeof(*summary) }) < 0)
		return -1;
	return fsync(fd);
}

static bool take_from_end(struct span *rest, void *out, size_t bytes)
{
	if (rest->length < bytes)
		return false;
	rest->length -= bytes;
	memcpy(out, rest->data + rest->length, bytes);
	return true;
}

#define IS_TERMINATED(text) memchr(text, 0, sizeof(text))

static bool parse(struct recording *recording)
{
	struct recording_summary *summary = &recording->summary;
	struct span rest = recording->mapping;

	if (!take_from_end(&rest, summary, sizeof(*summary)) ||
	    strncmp(summary->version, RECORDING_VERSION, sizeof(summary->version)) != 0 ||
	    summary->family >= FAMILY_COUNT || summary->function_count > MPI_PLANS_MAX ||
	    summary->world_size > RANKS_MAX || summary->rank >= summary->world_size ||
	    !IS_TERMINATED(summary->failure.cause) || !IS_TERMINATED(summary->failure.cure))
		return false;
	recording->functions = xcalloc(summary->function_count + 1, sizeof(*recording->functions));
	if (!take_from_end(&rest, recording->functions,
			   summary->function_count * sizeof(*recording->functions)))
		return false;
	for (size_t i = 0; i < summary->function_count; i++)
		if (!IS_TERMINATED(recording->functions[i].name) ||
		    !function_find(recording->functions[i].name))
			return false;
	recording->records = rest;
	return true;
}

static int load(struct recording *recording, const struct folder *folder, const char *name,
		struct error *err)
{
	AUTO_CLOSE int fd =
		openat(folder->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	recording->file_name = xstrdup(name);
	if (fd < 0 || file_map(fd, &recording->mapping) < 0)
		return error_set(err, NULL, "cannot read %s/%s: %s", folder->path, name,
				 strerror(errno));
	if (!parse(recording))
		return error_set(err,
				 "wait for the job's end, or trace it again into an empty folder",
				 "%s/%s is unfinished, damaged or from another version",
				 folder->path, name);
	return 0;
}

static int is_recording(const struct dirent *entry)
{
	return fnmatch("*" RECORDING_SUFFIX, entry->d_name, 0) == 0;
}

int recordings_load(struct recordings *all, const struct folder *folder, struct error *err)
{
	AUTO_DIRECTORY struct directory files = directory_list_at(is_recording, folder->fd, ".");

	for (int i = 0; i < files.count; i++)
		if (load(recordings_add(all), folder, files.entries[i]->d_name, err) < 0)
			return -1;
	if (files.count)
		return 0;
	return error_set(err, "name the folder that the runs with --part wrote to",
			 "%s has no *" RECORDING_SUFFIX " files", folder->path);
}
