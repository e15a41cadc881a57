#include "trace/uprobes/status.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"

#define STATUS_LIMIT_BYTES (1 << 20)

pid_t status_field(pid_t id, const char *key)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/status", id);
	AUTO_BUFFER struct buffer text = { 0 };
	struct span rest, line;
	uint64_t number;

	if (file_read(path, STATUS_LIMIT_BYTES, &text) < 0)
		return 0;
	for (rest = buffer_span(&text); span_take_line(&rest, &line);)
		if (span_is(span_take_until(&line, ':'), key) &&
		    span_to_u64(span_take_word(&line), &number))
			return (pid_t)number;
	return 0;
}
