/*
 * Preloaded, makes ibsim's adapter behave like other ones, and notes each query on stderr.
 * CAP_MASK and CAP_MASK2 replace its capabilities; SEND_DELAY_MS makes each query block.
 */
#include <dlfcn.h>
#include <endian.h>
#include <infiniband/umad.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PERFORMANCE_CLASS = 4, CLASS_PORT_INFO = 0x01, COUNTERS_EXTENDED = 0x1d };

/* Byte offsets in a MAD. */
enum { CLASS = 1, ATTRIBUTE = 17, CAP_MASK = 66, CAP_MASK2 = 68, WIDE_ERRORS = 136, END = 248 };

static unsigned setting(const char *name)
{
	const char *text = getenv(name);

	return text ? (unsigned)strtoul(text, NULL, 0) : 0;
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
	__typeof__(umad_send) *real = dlsym(RTLD_NEXT, "umad_send");

	fputs("query sent\n", stderr);
	usleep(setting("SEND_DELAY_MS") * 1000);
	return real(portid, agentid, umad, length, timeout_ms, retries);
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
	__typeof__(umad_recv) *real = dlsym(RTLD_NEXT, "umad_recv");
	int result = real(portid, umad, length, timeout_ms);
	uint16_t mask = htobe16(setting("CAP_MASK"));
	uint32_t mask2 = htobe32(setting("CAP_MASK2") << 5);
	uint8_t *mad = umad_get_mad(umad);

	if (result < 0 || mad[CLASS] != PERFORMANCE_CLASS || !mask)
		return result;
	if (mad[ATTRIBUTE] == CLASS_PORT_INFO) {
		memcpy(mad + CAP_MASK, &mask, sizeof(mask));
		memcpy(mad + CAP_MASK2, &mask2, sizeof(mask2));
	}
	/* Every wide error counter gets a value of its own. */
	for (int at = WIDE_ERRORS; mad[ATTRIBUTE] == COUNTERS_EXTENDED && at < END; at++)
		mad[at] = (uint8_t)at;
	return result;
}
