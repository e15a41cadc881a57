#include "lib/log/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/child.h"
#include "lib/base/file.h"
#include "lib/base/safe_open.h"
#include "lib/log/format.h"
#include "lib/log/gunzip.h"

#define HEAD_BYTES (256 << 10)
#define BINARY_SIGN_BYTES 512
/* Every record has this line, and it survives a change of line ends. */
#define RECORD_SIGN "\nPERFQUERY 0 "

/* The file's first bytes after any zeros, which a power cut leaves in place of data. */
static struct span read_head(int fd, struct buffer *head)
{
	char *bytes = buffer_reserve(head, HEAD_BYTES);

	for (off_t offset = 0;;) {
		ssize_t count = pread(fd, bytes, HEAD_BYTES, offset), zeros = 0;

		while (zeros < count && !bytes[zeros])
			zeros++;
		if (!zeros)
			return (struct span){ bytes, (size_t)MAX(count, 0) };
		offset += zeros;
	}
}

static bool is_log(struct span head)
{
	return span_starts(head, LOG_MAGIC) || gunzip_find_log_member(head) ||
	       memmem(head.data, head.length, RECORD_SIGN, strlen(RECORD_SIGN));
}

bool file_holds_log(int fd)
{
	AUTO_BUFFER struct buffer head = { 0 };

	return is_log(read_head(fd, &head));
}

static bool is_binary(struct span head)
{
	for (size_t i = 0; i < MIN(head.length, BINARY_SIGN_BYTES); i++)
		if (head.data[i] > 0 && head.data[i] < '\t')
			return true;
	return false;
}

static int ask_reader(const char *path)
{
	const char *words[] = { "bpfsample-report", "may-replace", path, NULL };
	struct sigaction inherited;
	int status = -1;
	pid_t pid;

	/* Ignored, it loses the status. Set needlessly, it drops a signal that a tracer waits for.
	 */
	sigaction(SIGCHLD, NULL, &inherited);
	if (inherited.sa_handler == SIG_IGN)
		signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (pid == 0)
		_exit(sibling_exec(words[0], (char **)words));
	while (pid > 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR)
		continue;
	if (inherited.sa_handler == SIG_IGN)
		signal(SIGCHLD, SIG_IGN);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

int (*output_file_examine)(const char *path) = ask_reader;

static int check_content(const struct output_file *file, struct error *err)
{
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", file->fd);
	AUTO_CLOSE int fd = open(link, O_RDONLY | O_CLOEXEC);
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct span head;
	int verdict;

	if (fd < 0)
		return error_set(err, "remove it, or give -o another file",
				 "cannot see what %s holds: %s", file->name, strerror(errno));
	head = read_head(fd, &bytes);
	if (is_log(head) || is_binary(head))
		return error_set(err, "give -o another file", "%s is %s, and would be lost",
				 file->name, is_log(head) ? "a log" : "a log or other binary data");
	verdict = head.length ? output_file_examine(file->name) : 0;
	if (verdict == HOLDS_MEASUREMENTS)
		return error_set(err, "give -o another file",
				 "%s is a log or another input, and would be lost", file->name);
	return verdict ? error_set(err, "remove it, or give -o another file",
				   "cannot see what %s holds", file->name) :
			 0;
}

/* Gives the descriptor, or -1 with errno set. */
static int open_path(struct output_file *file, const char *path, struct safe_request request,
		     struct error *err)
{
	struct stat status;

	*file = (struct output_file){ .fd = -1, .name = path };
	if (stat(path, &status) == 0 && S_ISBLK(status.st_mode)) {
		error_format(err, "name a file", "%s is a disk, which would be overwritten", path);
		errno = EPERM;
		return -1;
	}
	file->fd = safe_open_as(path, &request, err);
	if (file->fd < 0)
		return -1;
	file->is_stream = request.is_inherited || fstat(file->fd, &status) < 0 ||
			  !S_ISREG(status.st_mode);
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && !file->is_stream; fd++) {
		if (fd == file->fd || !fd_is_file(fd, &status))
			continue;
		/* After "-o FILE >FILE" it has an offset of its own, and would overwrite us. */
		fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_APPEND);
		file->is_shared = true;
	}
	return file->fd;
}

static bool is_stdout(const char *path)
{
	return !path || strcmp(path, "-") == 0;
}

int output_file_open(struct output_file *file, const char *path, enum output_use use,
		     struct error *err)
{
	struct safe_request request = { .flags = O_APPEND | O_CREAT | O_NOCTTY,
					.mode = use == OUTPUT_RESULT ? 0666 : 0644,
					.make_folders = use == OUTPUT_LOG_IN_NEW_FOLDERS };
	struct stat status;

	if (is_stdout(path)) {
		*file = (struct output_file){ .fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0),
					      .name = "stdout",
					      .is_stream = true };
		return file->fd < 0 ? error_set(err, "name a file with -o",
						"cannot write to stdout: %s", strerror(errno)) :
				      0;
	}
	/* As its own reader, we would never learn that a pipe's real one has gone. */
	if (use == OUTPUT_RESULT || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)))
		request.flags |= O_WRONLY;
	else
		request.flags |= O_RDWR;
	if (open_path(file, path, request, err) < 0)
		return -1;
	if (use != OUTPUT_RESULT || file->is_stream || check_content(file, err) == 0)
		return 0;
	fd_close(&file->fd);
	return -1;
}

int output_file_empty(const struct output_file *file, struct error *err)
{
	if (file->is_stream || file->is_shared)
		return 0;
	/* A sampler may have begun a log there since the file was opened. */
	if (check_content(file, err) < 0)
		return -1;
	if (ftruncate(file->fd, 0) < 0)
		return error_set(err, "give -o another file", "cannot write %s: %s", file->name,
				 strerror(errno));
	return 0;
}

int output_file_check(const char *path, struct error *err)
{
	struct output_file file;
	AUTO_CLOSE int fd = -1;

	if (is_stdout(path))
		return 0;
	fd = open_path(&file, path, (struct safe_request){ .flags = O_PATH }, err);
	if (fd < 0)
		return errno == ENOENT ? 1 : -1;
	if (file.is_stream)
		return 0;
	return check_content(&file, err) < 0 ? -1 : !file.is_shared;
}
