#include "sampler/writer/writer.h"

#include <errno.h>
#include <mntent.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/safe_open.h"
#include "lib/log/job_index.h"
#include "sampler/writer/log_file.h"
#include "sampler/writer/log_name.h"

/* In every time zone, hours start on a multiple of this. */
#define NAME_PERIOD_MS (15 * 60 * 1000)
#define SYNC_PERIOD_NS (60 * NS_PER_S)
/* With shorter intervals, waiting for the disk would lose records. */
#define SYNC_INTERVAL_MIN_NS NS_PER_S

struct writer {
	const char *pattern;
	struct buffer path;
	uint64_t name_period; /* for which `path` holds */
	struct log_file file;
	bool failing;
	size_t schemas_in_header;
	size_t layer_changes_in_header;
	uint64_t bytes_since_header;
	uint64_t end_ms; /* of the last record written */
	uint64_t unsynced_ns;
	bool with_tables;
	struct tables tables;
	struct job_index job_index;
	struct buffer text;
};

static int write_error(struct writer *writer, struct error *err)
{
	const char *cure = NULL;

	if (errno == ENOSPC || errno == EDQUOT)
		cure = "free some space";
	else if (errno == EFBIG)
		cure = "raise the limit on file size (ulimit -f), or move the log away";
	else if (errno == EROFS)
		cure = "mount the file system writable";
	return error_set(err, cure, "cannot write %s: %s",
			 writer->pattern ? writer->path.data : "to stdout", strerror(errno));
}

/* Bounds what a power cut can lose, however the kernel's own write-back is tuned. */
static void sync_file(struct writer *writer)
{
	struct error err;

	writer->unsynced_ns = 0;
	if (writer->file.fd >= 0 && writer->file.is_regular && fdatasync(writer->file.fd) < 0 &&
	    errno != EINVAL) {
		write_error(writer, &err);
		notice("%s; the last minute's records may not have reached the disk", err.cause);
		log_file_close(&writer->file);
	}
}

static int open_file_for(struct writer *writer, const char *host, uint64_t time_ms,
			 struct error *err)
{
	if (!writer->pattern)
		return writer->file.fd < 0 ? log_file_open(&writer->file, NULL, NULL, err) : 0;
	if (!writer->path.length || writer->name_period != time_ms / NAME_PERIOD_MS) {
		if (log_name_expand(writer->pattern, host, (time_t)(time_ms / 1000), &writer->path,
				    err) < 0)
			return -1;
		writer->name_period = time_ms / NAME_PERIOD_MS;
	}
	/* A new name is no longer that of the open file, so this covers rotation too. */
	if (writer->file.fd >= 0 && log_file_is_intact(&writer->file, writer->path.data))
		return 0;
	writer_reopen(writer);
	return log_file_open(&writer->file, writer->path.data, writer->pattern, err);
}

static void add_record(struct writer *writer, struct log_entry entry, uint64_t header_bytes_back)
{
	struct index_place place = { entry.sequence, header_bytes_back,
				     (uint64_t)writer->file.size };

	entry.index_line = job_index_line(&writer->job_index, entry.record, place);
	encode_record(&entry, header_bytes_back, writer->with_tables ? &writer->tables : NULL,
		      &writer->text);
}

/* `entry->record` is NULL for a header alone. */
static int append(struct writer *writer, const struct log_entry *entry, uint64_t time_ms,
		  struct error *err)
{
	uint64_t bytes_before = writer->bytes_since_header;
	struct buffer *text = &writer->text;
	size_t start;

	if (writer->schemas_in_header != entry->run->schema_count &&
	    encode_check_run(entry->run, err) < 0)
		return -1;
	if (open_file_for(writer, entry->run->host, time_ms, err) < 0)
		return -1;
	buffer_clear(text);
	if (writer->file.needs_line_end)
		buffer_add_char(text, '\n');
	start = text->length;
	/* Readers seek by bisection, so under one header times must not go back. */
	if (!writer->file.continues || writer->schemas_in_header != entry->run->schema_count ||
	    writer->layer_changes_in_header != entry->run->layer_changes ||
	    time_ms < writer->end_ms) {
		encode_header(entry->run, entry->opening, text);
		job_index_start(&writer->job_index, entry->run);
		bytes_before = 0;
	}
	if (entry->record)
		add_record(writer, *entry, bytes_before + text->length - start);
	if (log_file_append(&writer->file, buffer_span(text)) < 0)
		return write_error(writer, err);
	if (entry->record)
		job_index_commit(&writer->job_index);
	writer->schemas_in_header = entry->run->schema_count;
	writer->layer_changes_in_header = entry->run->layer_changes;
	writer->bytes_since_header = bytes_before + text->length - start;
	return 0;
}

/* The kernel lists the option only where it is on. */
static bool proc_hides_processes(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	bool hides = !mounts;

	for (const struct mntent *mount; mounts && (mount = getmntent(mounts));)
		if (strcmp(mount->mnt_dir, "/proc") == 0)
			hides |= hasmntopt(mount, "hidepid") != NULL;
	if (mounts)
		endmntent(mounts);
	return hides;
}

struct writer *writer_new(const char *pattern, bool with_tables, const struct run *run,
			  const struct snapshot *opening, uint64_t start_ms, struct error *err)
{
	struct writer *writer = xcalloc(1, sizeof(*writer));

	*writer = (struct writer){ .pattern = pattern, .with_tables = with_tables, .file.fd = -1 };
	writer->file.is_private = run->names_processes && proc_hides_processes();
	if (append(writer, &(struct log_entry){ .run = run, .opening = opening }, start_ms, err) ==
	    0)
		return writer;
	writer_free(writer);
	return NULL;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	log_file_free(&writer->file);
	tables_free(&writer->tables);
	job_index_free(&writer->job_index);
	buffer_free(&writer->path);
	buffer_free(&writer->text);
	free(writer);
}

enum write_result writer_write(struct writer *writer, const struct log_entry *entry)
{
	/* Name the file by a gap's end: by its start we would retry a full file for ever. */
	uint64_t name_ms = writer->failing ? entry->record->end_ms : entry->record->start_ms;
	struct error err;

	if (append(writer, entry, name_ms, &err) == 0 ||
	    (errno == ESTALE && append(writer, entry, name_ms, &err) == 0)) {
		if (writer->failing)
			notice("the log can be written again; one record covers the gap");
		writer->failing = false;
		writer->end_ms = entry->record->end_ms;
		if (entry->run->interval_ns >= SYNC_INTERVAL_MIN_NS)
			writer->unsynced_ns += entry->record->elapsed_ns;
		if (writer->unsynced_ns >= SYNC_PERIOD_NS)
			sync_file(writer);
		return WRITE_DONE;
	}
	if ((errno == EPIPE || errno == EIO) && !writer->file.is_regular &&
	    writer_is_on_stdout(writer))
		return WRITE_HOPELESS;
	if (!writer->failing)
		notice("%s%s%s; counting goes on", err.cause, err.cure[0] ? "; " : "", err.cure);
	writer->failing = true;
	writer_reopen(writer);
	return WRITE_FAILED;
}

bool writer_is_on_stdout(const struct writer *writer)
{
	struct stat log;

	return !writer->pattern ||
	       (stat(writer->path.data, &log) == 0 && fd_is_file(STDOUT_FILENO, &log));
}

void writer_reopen(struct writer *writer)
{
	if (!writer->pattern)
		return;
	if (writer->unsynced_ns)
		sync_file(writer);
	log_file_close(&writer->file);
}
