#include "sampler/sources/pause.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "sampler/sources/source.h"

/* All three are in one folder that always exists, so that one watch sees them. */
#define RUN_FOLDER "/run"
#define PAUSED_PATH RUN_FOLDER "/bpfsample.paused"
#define CLAIMS_PATH RUN_FOLDER "/bpfsample.counters"
#define LIKWID_LOCK_PATH RUN_FOLDER "/likwid.lock"

#define RELEASE_TIMEOUT_S 10

struct pause {
	int watch_fd;
	enum pause_subject subject;
	bool has_claim;
	bool paused;
};

/* A process has one such lock, and closing any descriptor of the file ends it. */
static int claim_fd = -1, claim_count;

struct pause *pause_new(enum pause_subject subject)
{
	struct pause *pause = xcalloc(1, sizeof(*pause));

	pause->subject = subject;
	pause->watch_fd = inotify_init1(IN_CLOEXEC);
	if (notify_when_readable(pause->watch_fd) < 0 ||
	    inotify_add_watch(pause->watch_fd, RUN_FOLDER,
			      IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB) < 0)
		notice("cannot watch " RUN_FOLDER
		       ": %s; 'bpfsample pause' will not reach this sampler%s",
		       strerror(errno),
		       errno == ENOENT ? "" : " until the fs.inotify limits are raised");
	return pause;
}

void pause_free(struct pause *pause)
{
	if (!pause)
		return;
	fd_close(&pause->watch_fd);
	pause_release(pause);
	free(pause);
}

static int open_claims(void)
{
	int fd = open(CLAIMS_PATH, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	/* Whatever the umask, samplers that run without root must be able to lock it. */
	if (fd >= 0)
		fchmod(fd, 0644);
	return fd >= 0 ? fd : open(CLAIMS_PATH, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
}

static void claim(struct pause *pause)
{
	struct flock lock = { .l_type = F_RDLCK, .l_start = getpid(), .l_len = 1 };

	claim_count += !pause->has_claim;
	pause->has_claim = true;
	if (claim_fd >= 0)
		return;
	claim_fd = open_claims();
	fcntl(claim_fd, F_SETLK, &lock);
}

void pause_release(struct pause *pause)
{
	claim_count -= pause->has_claim;
	pause->has_claim = false;
	if (!claim_count)
		fd_close(&claim_fd);
}

bool pause_update(struct pause *pause)
{
	const char *subject = pause->subject == PAUSE_GPUS ? "GPUs" : "counters";
	char events[4096];
	struct stat likwid;
	bool by_command, by_likwid;

	while (read(pause->watch_fd, events, sizeof(events)) > 0)
		;
	/* Claim, then look: a pause that starts in between finds our claim and waits. */
	claim(pause);
	by_command = access(PAUSED_PATH, F_OK) == 0;
	by_likwid = pause->subject == PAUSE_COUNTERS && stat(LIKWID_LOCK_PATH, &likwid) == 0 &&
		    likwid.st_uid != 0 && likwid.st_uid != geteuid();
	if (pause->paused && (by_command || by_likwid))
		pause_release(pause);
	else if (pause->paused)
		notice("resumed: the %s are read again", subject);
	else if (by_command)
		notice("paused: the %s are missing until 'bpfsample resume'", subject);
	else if (by_likwid)
		notice("paused: the counters are missing while user %u owns /var" LIKWID_LOCK_PATH,
		       likwid.st_uid);
	pause->paused = by_command || by_likwid;
	return pause->paused;
}

/* Anyone can take a read lock, but must not be able to hold up a job's prolog with it. */
static bool could_be_sampler(pid_t pid)
{
	AUTO_BUFFER struct buffer status = { 0 };
	const char *line;

	if (file_readf(&status, 1 << 20, "/proc/%d/status", pid) < 0)
		return true;
	line = strstr(buffer_string(&status), "\nCapEff:");
	return !line || strtoull(line + strlen("\nCapEff:"), NULL, 16) &
				(1ULL << CAP_PERFMON | 1ULL << CAP_SYS_ADMIN);
}

/* Looks for a sampler's claim on the bytes from `first` up to `end`. */
static bool find_claim(int fd, off_t first, off_t end, pid_t *holder)
{
	while (first < end) {
		struct flock lock = { .l_type = F_WRLCK, .l_start = first, .l_len = end - first };

		if (fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
			return false;
		*holder = lock.l_pid;
		if (lock.l_pid >= 0 && could_be_sampler(lock.l_pid))
			return true;
		if (find_claim(fd, first, lock.l_start, holder))
			return true;
		first = lock.l_len ? lock.l_start + lock.l_len : end;
	}
	return false;
}

static int begin_command(const struct command_spec *command, int argc, char **argv)
{
	options_parse_alone(command, argc, argv, NULL);
	if (geteuid() == 0)
		return 0;
	notice("only root can %s the counters; run it with sudo", argv[0]);
	return -1;
}

static const struct option_spec no_options[] = { { 0 } };

int pause_command(int argc, char **argv)
{
	static const struct command_spec command = {
		"bpfsample pause",
		"Usage: bpfsample pause\n"
		"Have all samplers on this node release the perf counters and GPUs, and wait until they have.\n"
		"They go on logging all else. The pause lasts until 'bpfsample resume' or a reboot.",
		no_options,
		NULL,
	};
	uint64_t deadline_ns = monotonic_ns() + RELEASE_TIMEOUT_S * NS_PER_S;
	AUTO_CLOSE int claims_fd = -1, paused_fd = -1;
	pid_t holder;

	if (begin_command(&command, argc, argv) < 0)
		return EXIT_FAILURE;
	claims_fd = open_claims();
	if (claims_fd >= 0)
		paused_fd = open(PAUSED_PATH, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
	if (paused_fd < 0) {
		notice("cannot make " PAUSED_PATH ": %s; " RUN_FOLDER " must be writable",
		       strerror(errno));
		return EXIT_FAILURE;
	}
	while (find_claim(claims_fd, 0, INT32_MAX, &holder)) {
		if (monotonic_ns() > deadline_ns) {
			notice("the sampler with process id %d still holds the counters or GPUs after %d s; see whether it is stopped, its log is stalled or a GPU hangs",
			       holder, RELEASE_TIMEOUT_S);
			return EXIT_FAILURE;
		}
		usleep(1000);
	}
	return EXIT_SUCCESS;
}

int resume_command(int argc, char **argv)
{
	static const struct command_spec command = {
		"bpfsample resume",
		"Usage: bpfsample resume\nLet the samplers on this node take the perf counters and GPUs again.",
		no_options,
		NULL,
	};

	if (begin_command(&command, argc, argv) < 0)
		return EXIT_FAILURE;
	if (unlink(PAUSED_PATH) < 0 && errno != ENOENT) {
		notice("cannot remove " PAUSED_PATH ": %s; " RUN_FOLDER " must be writable",
		       strerror(errno));
		return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
