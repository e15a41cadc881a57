/* Readiness and watchdog messages for systemd. Linking libsystemd would add a megabyte. */
#pragma once

#include <stdint.h>

struct service {
	int fd; /* -1 unless a service manager asked for messages */
	uint64_t ping_period_ns;
	uint64_t next_ping_ns; /* UINT64_MAX without a watchdog */
};

struct service service_announce_ready(void);
void service_ping_if_due(struct service *service, uint64_t now_ns);
