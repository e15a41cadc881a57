/* rdma_knock ADDRESS: asks for an RDMA connection that nobody accepts, which moves a few packets.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <rdma/rdma_user_cm.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define TIMEOUT_MS 5000
#define RELIABLE_CONNECTION 2

static void command(int fd, unsigned code, const void *body, size_t size, size_t answer_size)
{
	struct {
		struct rdma_ucm_cmd_hdr header;
		char body[1024];
	} message = { .header = { .cmd = code, .in = size, .out = answer_size } };

	memcpy(message.body, body, size);
	if (write(fd, &message, sizeof(message.header) + size) < 0)
		err(1, "command %u", code);
}

static void command_and_wait(int fd, unsigned code, const void *body, size_t size)
{
	struct rdma_ucm_event_resp event;
	struct rdma_ucm_get_event request = { .response = (uintptr_t)&event };

	command(fd, code, body, size, 0);
	command(fd, RDMA_USER_CM_CMD_GET_EVENT, &request, sizeof(request), sizeof(event));
}

int main(int argc, char **argv)
{
	int fd = open("/dev/infiniband/rdma_cm", O_RDWR);
	struct sockaddr_in peer = { .sin_family = AF_INET, .sin_port = htons(7471) };
	struct rdma_ucm_create_id_resp created = { 0 };
	struct rdma_ucm_create_id create = { .uid = 1, /* with 0 there are no events */
					     .response = (uintptr_t)&created,
					     .ps = RDMA_PS_TCP,
					     .qp_type = RELIABLE_CONNECTION };
	struct rdma_ucm_resolve_ip address = { .timeout_ms = TIMEOUT_MS };
	struct rdma_ucm_resolve_route route = { .timeout_ms = TIMEOUT_MS };
	struct rdma_ucm_connect connection = { .conn_param = { .qp_num = 99, .valid = 1 } };

	if (fd < 0 || argc != 2 || !inet_aton(argv[1], &peer.sin_addr))
		errx(1, "needs an IPv4 address and the module rdma_ucm");
	command(fd, RDMA_USER_CM_CMD_CREATE_ID, &create, sizeof(create), sizeof(created));
	address.id = route.id = connection.id = created.id;
	memcpy(&address.dst_addr, &peer, sizeof(peer));
	command_and_wait(fd, RDMA_USER_CM_CMD_RESOLVE_IP, &address, sizeof(address));
	command_and_wait(fd, RDMA_USER_CM_CMD_RESOLVE_ROUTE, &route, sizeof(route));
	command_and_wait(fd, RDMA_USER_CM_CMD_CONNECT, &connection, sizeof(connection));
	return 0;
}
