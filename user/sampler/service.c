#include "sampler/service.h"

#include <stddef.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/clock.h"
#include "lib/base/span.h"

static void tell(const struct service *service, const char *message)
{
	send(service->fd, message, strlen(message), MSG_DONTWAIT | MSG_NOSIGNAL);
}

struct service service_announce_ready(void)
{
	const char *path = secure_getenv("NOTIFY_SOCKET"), *watchdog = getenv("WATCHDOG_USEC");
	struct service service = { .fd = -1, .next_ping_ns = UINT64_MAX };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	uint64_t watchdog_us;

	if (!path || !span_copy(span_of(path), address.sun_path, sizeof(address.sun_path)))
		return service;
	if (path[0] == '@')
		address.sun_path[0] = '\0';
	service.fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (connect(service.fd, (const struct sockaddr *)&address,
		    (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path))) < 0)
		return service;
	tell(&service, "READY=1");
	if (watchdog && span_to_u64(span_of(watchdog), &watchdog_us) && watchdog_us) {
		service.ping_period_ns = watchdog_us * NS_PER_US / 2;
		service.next_ping_ns = 0;
	}
	return service;
}

void service_ping_if_due(struct service *service, uint64_t now_ns)
{
	/* A little early, so that it rides on a sample's wake-up where there is one. */
	if (now_ns + service->ping_period_ns / 2 < service->next_ping_ns)
		return;
	tell(service, "WATCHDOG=1");
	service->next_ping_ns = now_ns + service->ping_period_ns;
}
