/* What real kernels answer only now and then, or only with hardware that a test cannot have. */
#include <errno.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fake_machine.h"
#include "sampler/jobs/usage.h"
#include "sampler/sources/traffic/links.h"

#define LOOPBACK_IFINDEX 1

static struct {
	bool loses_events;
	bool skips_loopback;
} kernel;

/* Takes libc's place, to alter what rtnetlink really says. */
ssize_t recv(int fd, void *buf, size_t n, int flags)
{
	struct nlmsghdr *message = buf;
	ssize_t length;

	if (kernel.loses_events) {
		kernel.loses_events = false;
		errno = ENOBUFS;
		return -1;
	}
	length = syscall(SYS_recvfrom, fd, buf, n, flags, NULL, NULL);
	for (ssize_t left = length; kernel.skips_loopback && NLMSG_OK(message, left);
	     message = NLMSG_NEXT(message, left)) {
		if (message->nlmsg_type == RTM_NEWLINK &&
		    ((struct ifinfomsg *)NLMSG_DATA(message))->ifi_index == LOOPBACK_IFINDEX) {
			message->nlmsg_type = NLMSG_NOOP;
			message->nlmsg_flags |= NLM_F_DUMP_INTR;
		}
	}
	return length;
}

/* Likewise: the major number 253 is of the device mapper, and 7 of loop devices. */
ssize_t readlink(const char *path, char *buf, size_t len)
{
	const char *device = strstr(path, "/253:") ? "virtual/block/dm-0" :
			     strstr(path, "/7:")   ? "virtual/block/loop0" :
						     "pci0000:00/block/sda";

	if (!span_starts(span_of(path), "/sys/dev/block/"))
		return readlinkat(AT_FDCWD, path, buf, len);
	return snprintf(buf, len, "../../devices/%s", device);
}

static void a_disturbed_listing_loses_no_interface(void **state)
{
	struct links links;
	struct error err;

	signal(SIGIO, SIG_IGN);
	kernel.skips_loopback = true;
	assert_int_equal(links_open(&links, &err), 0);
	kernel.skips_loopback = false;
	links_update(&links);
	assert_non_null(links_find(&links, LOOPBACK_IFINDEX));

	kernel.loses_events = kernel.skips_loopback = true;
	links_update(&links);
	assert_non_null(links_find(&links, LOOPBACK_IFINDEX));
	links_close(&links);
}

static void a_jobs_io_is_counted_once(void **state)
{
	static const struct {
		const char *text;
		uint64_t read_bytes, write_bytes;
	} cases[] = {
		{ "253:0 rbytes=5 wbytes=7\n8:0 rbytes=5 wbytes=7\n8:16 rbytes=1 wbytes=2\n", 6,
		  9 },
		{ "253:1 8:0 rbytes=5 wbytes=7 rios=1\n8:16 253:0 rbytes=4 wbytes=4\n7:0 ", 5, 7 },
		{ "253:1 253:2 8:0 rbytes=5 wbytes=7\n8:16 rbytes=1 wbytes=2\n", 6, 9 },
		{ "253:0 rbytes=5 wbytes=7 rios=1\n8:0 rbytes=0 wbytes=0 rios=1\n", 5, 7 },
		{ "(unknown) rbytes=0 wbytes=0 rios=6\n259:1 rbytes=5 wbytes=7 rios=6\n", 5, 7 },
		{ "7:0 rbytes=5 wbytes=7\n8:0 rbytes=6 wbytes=7\n", 6, 7 },
		{ "", 0, 0 },
	};
	struct fake *fake = *state;
	struct job_usage usage;
	struct stat status;

	assert_int_equal(stat(fake->root, &status), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		fake_write(fake, ".", "io.stat", span_of(cases[i].text));
		job_usage_init(&usage);
		job_usage_read(&usage, &(struct job_table){ 0 },
			       &(struct job){ .key = status.st_ino, .directory = fake->root },
			       &fake->text);
		assert_int_equal(usage.read_bytes.state, STATE_OK);
		assert_int_equal(usage.read_bytes.count, cases[i].read_bytes);
		assert_int_equal(usage.write_bytes.count, cases[i].write_bytes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_disturbed_listing_loses_no_interface),
		fake_test(a_jobs_io_is_counted_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
