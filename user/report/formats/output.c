#include "report/formats/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/terminal.h"
#include "lib/log/box.h"
#include "lib/log/output_file.h"

static void __attribute__((noreturn)) give_up(const struct output *out, const struct error *err)
{
	error_print(err);
	if (out->draft_path)
		unlink(out->draft_path);
	exit(EXIT_FAILURE);
}

static void __attribute__((noreturn)) fail(const struct output *out)
{
	struct error err;

	error_format(&err, NULL, "cannot write %s: %s", out->path ? out->path : "the report",
		     strerror(errno));
	give_up(out, &err);
}

/* False if the output has to be written in place. */
static bool may_replace(const struct output *out)
{
	struct error err;
	int answer = output_file_check(out->path, &err);

	if (answer < 0)
		give_up(out, &err);
	return answer;
}

struct output output_to(const char *path)
{
	struct output out = { .path = path, .fd = -1 };

	if (!path || strcmp(path, "-") == 0)
		return (struct output){ .fd = STDOUT_FILENO };
	/* As after "-o *.log", with the output's name forgotten: refuse before any work. */
	may_replace(&out);
	return out;
}

/* A new version is as open to others as the one it replaces. */
static int create_draft(const struct output *out)
{
	struct stat replaced;
	bool exists = stat(out->final_path, &replaced) == 0;
	int fd;

	unlink(out->draft_path);
	fd = open(out->draft_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
	if (fd >= 0 && exists) {
		bool has_group = fchown(fd, replaced.st_uid, replaced.st_gid) == 0 ||
				 fchown(fd, (uid_t)-1, replaced.st_gid) == 0;
		mode_t for_others = replaced.st_mode & S_IRWXO;

		fchmod(fd, has_group ? replaced.st_mode & ACCESSPERMS :
				       (replaced.st_mode & S_IRWXU) | for_others << 3 | for_others);
	}
	return fd;
}

static void create_if_need_be(struct output *out)
{
	struct output_file file;
	struct error err;

	if (out->fd >= 0)
		return;
	if (out->draft_path) {
		out->fd = create_draft(out);
		if (out->fd < 0)
			fail(out);
		return;
	}
	if (output_file_open(&file, out->path, OUTPUT_RESULT, &err) < 0 ||
	    output_file_empty(&file, &err) < 0)
		give_up(out, &err);
	out->fd = file.fd;
}

void output_touch(struct output *out)
{
	if (!out->draft_path)
		create_if_need_be(out);
}

void output_flush(struct output *out)
{
	if (!out->text.length)
		return;
	create_if_need_be(out);
	if (out->fits_tables)
		box_fit(&out->text, terminal_size(out->fd).columns);
	if (fd_write_all(out->fd, buffer_span(&out->text)) < 0)
		fail(out);
	buffer_clear(&out->text);
	out->has_used_terminal = isatty(out->fd);
}

void output_use_versions(struct output *out)
{
	if (!may_replace(out))
		return;
	out->final_path = realpath(out->path, NULL);
	if (!out->final_path)
		out->final_path = xstrdup(out->path);
	/* node_exporter reads only what ends in .prom. */
	out->draft_path = xasprintf("%s.%d.draft", out->final_path, (int)getpid());
}

void output_publish(struct output *out)
{
	output_flush(out);
	if (!out->draft_path || out->fd < 0)
		return;
	/* The path may have become a log or a pipe since the last version. */
	if (!may_replace(out)) {
		errno = EEXIST;
		fail(out);
	}
	if (close(out->fd) < 0 || rename(out->draft_path, out->final_path) < 0)
		fail(out);
	out->fd = -1;
}

void output_close(struct output *out)
{
	output_flush(out);
	if (out->path && out->fd >= 0 && close(out->fd) < 0)
		fail(out);
	buffer_free(&out->text);
	free(out->final_path);
	free(out->draft_path);
}
