/*
 * swap_counter jump|stop INDEX WAIT_S STAY_S: stands in for a tool that writes a counter's
 * registers, which no program can do in a guest. After WAIT_S it puts another event at INDEX of the
 * newest sampler's map: a clock that has run since the start, or one that counts nothing.
 */
#include <err.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int bpf(int command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static int find_map(void)
{
	union bpf_attr next = { 0 };
	int found = -1;

	for (; bpf(BPF_MAP_GET_NEXT_ID, &next) == 0; next.start_id = next.next_id) {
		union bpf_attr by_id, query;
		struct bpf_map_info info = { 0 };

		memset(&by_id, 0, sizeof(by_id));
		memset(&query, 0, sizeof(query));
		by_id.map_id = next.next_id;
		query.info.bpf_fd = bpf(BPF_MAP_GET_FD_BY_ID, &by_id);
		query.info.info_len = sizeof(info);
		query.info.info = (unsigned long)&info;
		if (bpf(BPF_OBJ_GET_INFO_BY_FD, &query) == 0 && strcmp(info.name, "counters") == 0)
			found = (int)query.info.bpf_fd;
	}
	return found;
}

static void sleep_for(const char *seconds)
{
	usleep((useconds_t)(strtod(seconds, NULL) * 1e6));
}

int main(int argc, char **argv)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE, .size = sizeof(attr) };
	union bpf_attr update;
	int index, fd;

	if (argc != 5)
		return EXIT_FAILURE;
	attr.config = strcmp(argv[1], "jump") == 0 ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY;
	fd = (int)syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0);
	index = (int)strtol(argv[2], NULL, 10);
	sleep_for(argv[3]);
	memset(&update, 0, sizeof(update));
	update.map_fd = find_map();
	update.key = (unsigned long)&index;
	update.value = (unsigned long)&fd;
	if (bpf(BPF_MAP_UPDATE_ELEM, &update) < 0)
		err(EXIT_FAILURE, "cannot swap the counter");
	sleep_for(argv[4]);
	return EXIT_SUCCESS;
}
