/* udp_loop PACKETS: sends to itself on loopback, and prints the nanoseconds that a packet takes. */
#include <err.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/clock.h"

#define BATCHES 1000

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	long batch_packets = argc == 2 ? strtol(argv[1], NULL, 10) / BATCHES : 0;
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	socklen_t size = sizeof(address);
	double packet_ns[BATCHES];
	char payload[64] = "";

	if (batch_packets < 1)
		errx(EXIT_FAILURE, "give a multiple of %d packets", BATCHES);
	if (bind(fd, (struct sockaddr *)&address, size) < 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &size) < 0 ||
	    connect(fd, (struct sockaddr *)&address, size) < 0)
		err(EXIT_FAILURE, "socket");
	for (int batch = 0; batch < BATCHES; batch++) {
		uint64_t start_ns = monotonic_ns();

		for (long i = 0; i < batch_packets; i++)
			if (send(fd, payload, sizeof(payload), 0) < 0 ||
			    recv(fd, payload, sizeof(payload), 0) < 0)
				err(EXIT_FAILURE, "packet");
		packet_ns[batch] = (double)(monotonic_ns() - start_ns) / (double)batch_packets;
	}
	/* The lowest tenth: batches that neither an interrupt nor a neighbour slowed. */
	qsort(packet_ns, BATCHES, sizeof(*packet_ns), compare);
	printf("%.1f\n", packet_ns[BATCHES / 10]);
	return EXIT_SUCCESS;
}
