/*
 * steady_load DEVICE RATE: sends RATE datagrams a second on loopback, and writes as many blocks
 * past the page cache, until it is ended. It catches up after a delay, so the rate holds.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define BLOCK_BYTES 16384
#define NS_PER_S 1000000000

int main(int argc, char **argv)
{
	static _Alignas(4096) char block[BLOCK_BYTES];
	struct sockaddr_in self = { .sin_family = AF_INET,
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int disk = argc == 3 ? open(argv[1], O_WRONLY | O_DIRECT) : -1;
	int udp = socket(AF_INET, SOCK_DGRAM, 0);
	socklen_t length = sizeof(self);
	struct timespec next;

	if (disk < 0 || bind(udp, (struct sockaddr *)&self, length) < 0 ||
	    getsockname(udp, (struct sockaddr *)&self, &length) < 0 ||
	    connect(udp, (struct sockaddr *)&self, length) < 0) {
		perror("steady_load");
		return 1;
	}
	clock_gettime(CLOCK_MONOTONIC, &next);
	while (send(udp, block, 1000, 0) > 0 && recv(udp, block, 1000, 0) > 0 &&
	       pwrite(disk, block, BLOCK_BYTES, 0) > 0) {
		next.tv_nsec += NS_PER_S / strtol(argv[2], NULL, 10);
		next.tv_sec += next.tv_nsec / NS_PER_S;
		next.tv_nsec %= NS_PER_S;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
	}
	perror("steady_load");
	return 1;
}
