/* Gets records into the log: picks the file, starts each with a header, and survives faults. */
#pragma once

#include "lib/log/encode.h"

enum write_result {
	WRITE_DONE,
	WRITE_FAILED, /* and reported; the next write tries again */
	WRITE_HOPELESS, /* nobody reads stdout any more */
};

struct writer;

/* Opens the log and writes its header. `pattern` is NULL for stdout. NULL on failure. */
struct writer *writer_new(const char *pattern, bool with_tables, const struct run *run,
			  const struct snapshot *opening, uint64_t start_ms, struct error *err);
void writer_free(struct writer *writer);

enum write_result writer_write(struct writer *writer, const struct log_entry *entry);

/* If so, nothing else may be printed there. */
bool writer_is_on_stdout(const struct writer *writer);

/* Closes the file. The next record opens it by its name again. */
void writer_reopen(struct writer *writer);
