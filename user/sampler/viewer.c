#include "sampler/viewer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"

/* Takes a record of a thousand CPUs in one write. */
#define PIPE_BYTES (1 << 20)

int viewer_start(struct viewer *viewer, struct error *err)
{
	AUTO_FREE char *program = sibling_program("bpfsample-report");
	char *command[] = { program, "report", "--format", "line", "--follow", "-", NULL };
	AUTO_CLOSE int saved_stdin = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	sighandler_t on_interrupt, on_termination;
	int ends[2], result;

	if (saved_stdin < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return error_set(err, "raise the limit on open files", "cannot make a pipe: %s",
				 strerror(errno));
	viewer->fd = ends[1];
	fcntl(viewer->fd, F_SETFL, O_NONBLOCK);
	fcntl(viewer->fd, F_SETPIPE_SZ, PIPE_BYTES);
	dup2(ends[0], STDIN_FILENO);
	close(ends[0]);
	/* Ctrl-C reaches the reader too, which must stay for the last record. */
	on_interrupt = signal(SIGINT, SIG_IGN);
	on_termination = signal(SIGTERM, SIG_IGN);
	result = child_fork(&viewer->reader, command, err);
	signal(SIGINT, on_interrupt);
	signal(SIGTERM, on_termination);
	dup2(saved_stdin, STDIN_FILENO);
	if (result < 0)
		viewer->reader.pid = 0;
	else
		child_release(&viewer->reader);
	return result;
}

static bool send_unsent(struct viewer *viewer)
{
	struct buffer *text = &viewer->unsent;
	ssize_t count = text->length ? write(viewer->fd, text->data, text->length) : 0;

	if (count > 0) {
		text->length -= (size_t)count;
		memmove(text->data, text->data + count, text->length);
	}
	return count >= 0 || errno != EPIPE;
}

bool viewer_show(struct viewer *viewer, const struct log_entry *entry)
{
	if (!viewer->reader.pid)
		return true;
	if (!send_unsent(viewer))
		return false;
	if (viewer->unsent.length)
		return true;
	/* With a header of its own, a record is right whichever before it were left out. */
	encode_header(entry->run, entry->opening, &viewer->unsent);
	encode_record(entry, viewer->unsent.length, NULL, &viewer->unsent);
	return send_unsent(viewer);
}

void viewer_stop(struct viewer *viewer)
{
	if (!viewer->reader.pid)
		return;
	fcntl(viewer->fd, F_SETFL, 0);
	send_unsent(viewer);
	fd_close(&viewer->fd);
	child_wait(&viewer->reader);
	buffer_free(&viewer->unsent);
	viewer->reader.pid = 0;
}
