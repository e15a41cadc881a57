/*
 * square_wave instructions|packets PERIOD_MS PERIODS: works in the first half of each period, and
 * sleeps in the second. Packets go to the discard port on loopback, at most one in 50 us, and the
 * Unix time of each is printed, in microseconds.
 */
#include <arpa/inet.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PACKET_GAP_US 50
#define PAYLOAD_BYTES 972 /* makes 1,000 with the headers */

static uint64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static void sleep_until(uint64_t time_us)
{
	struct timespec until = { (time_t)(time_us / 1000000), (long)(time_us % 1000000 * 1000) };

	clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL);
}

static void send_until(uint64_t end_us, int fd, const struct sockaddr_in *to)
{
	static char payload[PAYLOAD_BYTES];

	for (uint64_t time_us, next_us = 0; (time_us = now_us()) < end_us;) {
		if (time_us < next_us)
			continue;
		if (sendto(fd, payload, sizeof(payload), 0, (const void *)to, sizeof(*to)) < 0)
			exit(EXIT_FAILURE);
		printf("%llu\n", (unsigned long long)time_us);
		next_us = time_us + PACKET_GAP_US;
	}
}

int main(int argc, char **argv)
{
	struct sockaddr_in discard = { .sin_family = AF_INET,
				       .sin_port = htons(9),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	uint64_t period_us, start_us = now_us();
	int fd = -1;

	if (argc != 4)
		return EXIT_FAILURE;
	period_us = strtoull(argv[2], NULL, 10) * 1000;
	if (strcmp(argv[1], "packets") == 0) {
		fd = socket(AF_INET, SOCK_DGRAM, 0);
		if (bind(fd, (const void *)&discard, sizeof(discard)) < 0)
			return EXIT_FAILURE;
	}
	for (long left = strtol(argv[3], NULL, 10); left > 0; left--) {
		if (fd >= 0)
			send_until(start_us + period_us / 2, fd, &discard);
		while (now_us() < start_us + period_us / 2)
			for (volatile int i = 0; i < 1000; i++)
				;
		start_us += period_us;
		sleep_until(start_us);
	}
	return EXIT_SUCCESS;
}
