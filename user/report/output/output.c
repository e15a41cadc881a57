#include "report/output/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "report/input/input.h"

static bool is_log(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct catalog catalog = { 0 };
	struct input input = {
		.path = path, .lines.fd = fd, .catalog = &catalog, .is_quiet = true
	};
	bool found = input_recognise(&input) && input.kind == &log_input;

	input_close(&input);
	catalog_free(&catalog);
	return found;
}

int output_open(struct output *out, const char *path, const struct string_list *inputs,
		struct error *err)
{
	struct stat target, input;

	if (path && strcmp(path, "-") == 0)
		path = NULL;
	*out = (struct output){ .path = path, .fd = path ? -1 : STDOUT_FILENO };
	if (!path || stat(path, &target) < 0 || !S_ISREG(target.st_mode))
		return 0;
	for (size_t i = 0; i < inputs->count; i++)
		if (stat(inputs->items[i], &input) == 0 && input.st_dev == target.st_dev &&
		    input.st_ino == target.st_ino)
			return error_set(err, "give -o another file", "%s is an input", path);
	/* As after "-o *.log", with the output's name forgotten. */
	if (is_log(path))
		return error_set(err, "give -o another file", "%s is a log, and would be lost",
				 path);
	return 0;
}

static void __attribute__((noreturn)) fail(const struct output *out)
{
	notice("cannot write %s: %s", out->path ? out->path : "the report", strerror(errno));
	if (out->draft_path)
		unlink(out->draft_path);
	exit(EXIT_FAILURE);
}

static int create(const struct output *out)
{
	if (!out->draft_path)
		return open(out->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	unlink(out->draft_path);
	return open(out->draft_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

void output_flush(struct output *out)
{
	if (!out->text.length)
		return;
	if (out->fd < 0)
		out->fd = create(out);
	if (out->fd < 0 || fd_write_all(out->fd, buffer_span(&out->text)) < 0)
		fail(out);
	buffer_clear(&out->text);
	out->has_used_terminal = isatty(out->fd);
}

void output_use_versions(struct output *out)
{
	struct stat target;

	if (!out->path || (stat(out->path, &target) == 0 && !S_ISREG(target.st_mode)))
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
