#include "sampler/sources/proc/proc_file.h"

#include <errno.h>
#include <fcntl.h>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "sampler/sources/source.h"

#define RETRY_MAX_NS (60 * NS_PER_S)

struct proc_file proc_file_at(const char *path, bool is_list)
{
	return (struct proc_file){
		.path = path, .is_list = is_list, .limit_bytes = SIZE_MAX, .fd = -1
	};
}

int proc_file_open(struct proc_file *file, const char *cure, struct error *err)
{
	file->fd = source_open_file(file->path, O_RDONLY);
	if (file->fd < 0)
		return error_set(err, cure, "cannot read %s: %s", file->path, strerror(errno));
	return 0;
}

void proc_file_close(struct proc_file *file)
{
	fd_close(&file->fd);
}

bool proc_file_read(struct proc_file *file, struct buffer *out)
{
	bool was_failing = backoff_is_failing(&file->backoff);

	buffer_clear(out);
	if (was_failing && !backoff_due(&file->backoff, monotonic_ns()))
		return false;
	if (file->fd < 0)
		file->fd = source_open_file(file->path, O_RDONLY);
	if (file->fd < 0 || (file->is_list ? file_reread_list(file->fd, file->limit_bytes, out) :
					     file_reread_whole(file->fd, out)) < 0) {
		if (!was_failing)
			notice("cannot read %s: %s; its values are missing until it can be read",
			       file->path, strerror(errno));
		backoff_fail(&file->backoff, monotonic_ns(), 0, RETRY_MAX_NS);
		fd_close(&file->fd);
		return false;
	}
	if (was_failing)
		notice("%s can be read again", file->path);
	file->backoff = (struct backoff){ 0 };
	return true;
}
