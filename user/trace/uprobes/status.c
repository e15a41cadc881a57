#include "trace/uprobes/status.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"

#define STATUS_LIMIT_BYTES (1 << 20)

pid_t status_field(pid_t id, const char *key)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/status", id);
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_FREE char *label = xasprintf("%s:", key);
	uint64_t number = 0;

	if (file_read(path, STATUS_LIMIT_BYTES, &text) == 0)
		span_find_number(buffer_span(&text), &(size_t){ 0 }, label, &number);
	return (pid_t)number;
}
