#include "sampler/sources/ports/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <infiniband/mad.h>
#include <infiniband/umad.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/backoff.h"
#include "lib/base/file.h"

#define CLASS_VERSION 1
#define PERMISSIVE_LID 0xffff
#define QUERIES_MAX 2

/* After this the kernel hands a query back as unanswered. */
#define QUERY_TIMEOUT_MS 200
/* We wait this long for that, so that queries do not pile up behind a stuck one. */
#define SILENCE_MAX_NS (30 * NS_PER_S)
#define NARROW_RETRY_MIN_NS NS_PER_S
#define NARROW_RETRY_MAX_NS (600 * NS_PER_S)

/* Bits of ClassPortInfo's CapabilityMask, and of its CapabilityMask2. */
#define CAP_WIDE 0x200
#define CAP_WIDE_WITHOUT_CASTS 0x400
#define CAP_XMIT_WAIT 0x1000
#define CAP_QP1_DROPPED 0x8000
#define CAP2_WIDE_ERRORS 0x2

/* Each counter's place in PortCountersExtended and in PortCounters. */
static const struct {
	enum MAD_FIELDS wide, narrow;
	uint32_t narrow_needs; /* in CapabilityMask */
} layout[PORT_COUNTERS] = {
	[PORT_XMIT_DATA] = { IB_PC_EXT_XMT_BYTES_F, IB_PC_XMT_BYTES_F, 0 },
	[PORT_RCV_DATA] = { IB_PC_EXT_RCV_BYTES_F, IB_PC_RCV_BYTES_F, 0 },
	[PORT_XMIT_PACKETS] = { IB_PC_EXT_XMT_PKTS_F, IB_PC_XMT_PKTS_F, 0 },
	[PORT_RCV_PACKETS] = { IB_PC_EXT_RCV_PKTS_F, IB_PC_RCV_PKTS_F, 0 },
	[PORT_UNICAST_XMIT_PACKETS] = { IB_PC_EXT_XMT_UPKTS_F, IB_NO_FIELD, 0 },
	[PORT_UNICAST_RCV_PACKETS] = { IB_PC_EXT_RCV_UPKTS_F, IB_NO_FIELD, 0 },
	[PORT_MULTICAST_XMIT_PACKETS] = { IB_PC_EXT_XMT_MPKTS_F, IB_NO_FIELD, 0 },
	[PORT_MULTICAST_RCV_PACKETS] = { IB_PC_EXT_RCV_MPKTS_F, IB_NO_FIELD, 0 },
	[PORT_SYMBOL_ERRORS] = { IB_PC_EXT_ERR_SYM_F, IB_PC_ERR_SYM_F, 0 },
	[PORT_LINK_ERROR_RECOVERIES] = { IB_PC_EXT_LINK_RECOVERS_F, IB_PC_LINK_RECOVERS_F, 0 },
	[PORT_LINK_DOWNED] = { IB_PC_EXT_LINK_DOWNED_F, IB_PC_LINK_DOWNED_F, 0 },
	[PORT_RCV_ERRORS] = { IB_PC_EXT_ERR_RCV_F, IB_PC_ERR_RCV_F, 0 },
	[PORT_RCV_REMOTE_PHYSICAL_ERRORS] = { IB_PC_EXT_ERR_PHYSRCV_F, IB_PC_ERR_PHYSRCV_F, 0 },
	[PORT_RCV_SWITCH_RELAY_ERRORS] = { IB_PC_EXT_ERR_SWITCH_REL_F, IB_PC_ERR_SWITCH_REL_F, 0 },
	[PORT_XMIT_DISCARDS] = { IB_PC_EXT_XMT_DISCARDS_F, IB_PC_XMT_DISCARDS_F, 0 },
	[PORT_XMIT_CONSTRAINT_ERRORS] = { IB_PC_EXT_ERR_XMTCONSTR_F, IB_PC_ERR_XMTCONSTR_F, 0 },
	[PORT_RCV_CONSTRAINT_ERRORS] = { IB_PC_EXT_ERR_RCVCONSTR_F, IB_PC_ERR_RCVCONSTR_F, 0 },
	[PORT_LOCAL_LINK_INTEGRITY_ERRORS] = { IB_PC_EXT_ERR_LOCALINTEG_F, IB_PC_ERR_LOCALINTEG_F,
					       0 },
	[PORT_EXCESSIVE_BUFFER_OVERRUNS] = { IB_PC_EXT_ERR_EXCESS_OVR_F, IB_PC_ERR_EXCESS_OVR_F,
					     0 },
	[PORT_VL15_DROPPED] = { IB_PC_EXT_VL15_DROPPED_F, IB_PC_VL15_DROPPED_F, 0 },
	[PORT_XMIT_WAIT] = { IB_PC_EXT_XMT_WAIT_F, IB_PC_XMT_WAIT_F, CAP_XMIT_WAIT },
	[PORT_QP1_DROPPED] = { IB_PC_EXT_QP1_DROP_F, IB_PC_QP1_DROP_F, CAP_QP1_DROPPED },
};

struct agent {
	int fd;
	int id;
	int subnet_id; /* for subnet management queries; negative until one is needed */
	uint32_t next_transaction;
	bool knows_cap_masks;
	uint32_t cap_masks[2];
	struct backoff narrow_errors;
	void *packet; /* a umad header and one MAD */
};

struct query {
	unsigned attribute;
	int failure; /* an errno; EINPROGRESS until its answer comes */
	uint8_t data[IB_PC_DATA_SZ];
};

struct agent *agent_open(const char *device, unsigned number, struct error *err)
{
	struct agent *agent;
	uint64_t version;
	int fd, id;

	/* Without this file libibumad would print a warning of its own. */
	if (file_read_u64(&version, IB_UMAD_ABI_DIR "/" IB_UMAD_ABI_FILE) < 0) {
		error_format(err, "run 'modprobe ib_umad'", "it has no umad device");
		return NULL;
	}
	umad_init();
	fd = umad_open_port(device, (int)number);
	if (fd < 0) {
		error_format(err, errno == EACCES ? "run as root" : NULL,
			     "cannot open its umad device: %s", strerror(errno ? errno : -fd));
		return NULL;
	}
	/* A command that we run must not inherit access to the fabric. */
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	id = umad_register(fd, IB_PERFORMANCE_CLASS, CLASS_VERSION, 0, NULL);
	if (id < 0) {
		error_format(err, NULL, "cannot register with its umad device: %m");
		umad_close_port(fd);
		return NULL;
	}
	agent = xcalloc(1, sizeof(*agent));
	*agent = (struct agent){ .fd = fd, .id = id, .subnet_id = -1, .next_transaction = 1 };
	agent->packet = xcalloc(1, sizeof(struct ib_user_mad) + IB_MAD_SIZE);
	return agent;
}

void agent_close(struct agent *agent)
{
	if (!agent)
		return;
	umad_close_port(agent->fd);
	free(agent->packet);
	free(agent);
}

static int send_query(struct agent *agent, const struct port_reading *port, unsigned attribute)
{
	void *mad = umad_get_mad(agent->packet);
	int id = agent->id;

	memset(agent->packet, 0, umad_size() + IB_MAD_SIZE);
	mad_set_field(mad, 0, IB_MAD_BASEVER_F, 1);
	mad_set_field(mad, 0, IB_MAD_CLASSVER_F, CLASS_VERSION);
	mad_set_field(mad, 0, IB_MAD_METHOD_F, IB_MAD_METHOD_GET);
	mad_set_field64(mad, 0, IB_MAD_TRID_F, agent->next_transaction++);
	mad_set_field(mad, 0, IB_MAD_ATTRID_F, attribute);
	if (attribute == IB_ATTR_PORT_INFO) {
		/* A directed route of no hops ends at our own port, whatever its LID. */
		id = agent->subnet_id;
		umad_set_addr(agent->packet, PERMISSIVE_LID, 0, 0, 0);
		mad_set_field(mad, 0, IB_MAD_MGMTCLASS_F, IB_SMI_DIRECT_CLASS);
		mad_set_field(mad, 0, IB_MAD_ATTRMOD_F, port->number);
		mad_set_field(mad, 0, IB_DRSMP_DRSLID_F, PERMISSIVE_LID);
		mad_set_field(mad, 0, IB_DRSMP_DRDLID_F, PERMISSIVE_LID);
	} else {
		umad_set_addr(agent->packet, (int)port->lid, 1, 0, (int)IB_DEFAULT_QP1_QKEY);
		mad_set_field(mad, 0, IB_MAD_MGMTCLASS_F, IB_PERFORMANCE_CLASS);
		mad_set_field(mad, IB_PC_DATA_OFFS, IB_PC_PORT_SELECT_F, port->number);
	}
	return umad_send(agent->fd, id, agent->packet, IB_MAD_SIZE, QUERY_TIMEOUT_MS, 0);
}

static bool receive(struct agent *agent, uint64_t deadline_ns)
{
	uint64_t now_ns = monotonic_ns();
	int length = IB_MAD_SIZE;

	return now_ns < deadline_ns &&
	       umad_recv(agent->fd, agent->packet, &length,
			 (int)((deadline_ns - now_ns) / NS_PER_MS) + 1) >= 0;
}

static void take_answer(struct agent *agent, struct query *query)
{
	uint8_t *mad = umad_get_mad(agent->packet);

	query->failure = umad_status(agent->packet);
	/* The status without its top bit, which on a directed route is the direction. */
	if (!query->failure && mad_get_field(mad, 0, IB_DRSMP_STATUS_F))
		query->failure = EOPNOTSUPP;
	memcpy(query->data, mad + IB_PC_DATA_OFFS, sizeof(query->data));
}

/* Sends all before waiting for any, which saves a wake-up. Fails if the first one does. */
static int exchange(struct agent *agent, const struct port_reading *port, struct query *queries,
		    size_t count, struct error *err)
{
	uint64_t deadline_ns = monotonic_ns() + SILENCE_MAX_NS;
	uint32_t first_transaction = agent->next_transaction;
	size_t awaited = 0;

	for (size_t i = 0; i < count; i++) {
		bool sent = send_query(agent, port, queries[i].attribute) == 0;

		queries[i].failure = sent ? EINPROGRESS : EIO;
		awaited += sent;
	}
	while (awaited && receive(agent, deadline_ns)) {
		/* The kernel takes the upper half of a transaction id for itself. */
		uint32_t i =
			(uint32_t)mad_get_field64(umad_get_mad(agent->packet), 0, IB_MAD_TRID_F) -
			first_transaction;

		if (i < count && queries[i].failure == EINPROGRESS) {
			take_answer(agent, &queries[i]);
			awaited--;
		}
	}
	if (queries->failure == ETIMEDOUT || queries->failure == EINPROGRESS)
		return error_set(err, "see whether 'ibstat' shows the port as active",
				 "its performance agent at LID %u does not answer", port->lid);
	if (queries->failure)
		return error_set(err, NULL, "cannot query its performance agent at LID %u: %s",
				 port->lid, strerror(queries->failure));
	return 0;
}

static int learn_cap_masks(struct agent *agent, const struct port_reading *port, struct error *err)
{
	struct query query = { .attribute = CLASS_PORT_INFO };

	if (exchange(agent, port, &query, 1, err) < 0)
		return -1;
	agent->cap_masks[0] = mad_get_field(query.data, 0, IB_CPI_CAPMASK_F);
	agent->cap_masks[1] = mad_get_field(query.data, 0, IB_CPI_CAPMASK2_F);
	agent->knows_cap_masks = true;
	return 0;
}

static void decode_wide(struct query *query, struct port_reading *reading, size_t first, size_t end)
{
	for (size_t i = first; i < end; i++)
		reading->values[i] =
			port_counter_value(mad_get_field64(query->data, 0, layout[i].wide), 64);
}

static void decode_narrow(struct query *query, struct port_reading *reading, size_t first)
{
	for (size_t i = first; i < PORT_COUNTERS; i++)
		if (layout[i].narrow != IB_NO_FIELD &&
		    !(layout[i].narrow_needs & ~reading->cap_masks[0]))
			reading->values[i] =
				port_counter_value(mad_get_field(query->data, 0, layout[i].narrow),
						   port_counters[i].narrow_bits);
}

static int read_narrow(struct agent *agent, struct port_reading *reading, struct error *err)
{
	struct query query = { .attribute = IB_GSI_PORT_COUNTERS };

	if (exchange(agent, reading, &query, 1, err) < 0)
		return -1;
	decode_narrow(&query, reading, 0);
	return 0;
}

/* Where the error counters need a second query, its failure must not cost the traffic counters. */
static int read_wide(struct agent *agent, struct port_reading *reading, struct error *err)
{
	struct query queries[QUERIES_MAX] = { { .attribute = IB_GSI_PORT_COUNTERS_EXT },
					      { .attribute = IB_GSI_PORT_COUNTERS } };
	uint64_t now_ns = monotonic_ns();
	bool wide_errors = agent->cap_masks[1] & CAP2_WIDE_ERRORS;
	bool second = !wide_errors && backoff_due(&agent->narrow_errors, now_ns);

	if (exchange(agent, reading, queries, second ? 2 : 1, err) < 0)
		return -1;
	decode_wide(queries, reading, 0,
		    agent->cap_masks[0] & CAP_WIDE ? PORT_FIRST_ERROR : PORT_FIRST_CAST);
	reading->wide_errors = wide_errors;
	if (wide_errors) {
		decode_wide(queries, reading, PORT_FIRST_ERROR, PORT_COUNTERS);
	} else if (second && queries[1].failure) {
		backoff_fail(&agent->narrow_errors, now_ns, NARROW_RETRY_MIN_NS,
			     NARROW_RETRY_MAX_NS);
	} else if (second) {
		agent->narrow_errors = (struct backoff){ 0 };
		decode_narrow(&queries[1], reading, PORT_FIRST_ERROR);
	}
	return 0;
}

int agent_read(struct agent *agent, struct port_reading *reading, struct error *err)
{
	if (!agent->knows_cap_masks && learn_cap_masks(agent, reading, err) < 0)
		return -1;
	reading->cap_mask_count = ARRAY_SIZE(agent->cap_masks);
	memcpy(reading->cap_masks, agent->cap_masks, sizeof(agent->cap_masks));
	if (agent->cap_masks[0] & (CAP_WIDE | CAP_WIDE_WITHOUT_CASTS))
		return read_wide(agent, reading, err);
	return read_narrow(agent, reading, err);
}

unsigned agent_ask_lid(struct agent *agent, const struct port_reading *port)
{
	struct query query = { .attribute = IB_ATTR_PORT_INFO };
	struct error ignored;

	if (agent->subnet_id < 0)
		agent->subnet_id =
			umad_register(agent->fd, IB_SMI_DIRECT_CLASS, CLASS_VERSION, 0, NULL);
	if (agent->subnet_id < 0 || exchange(agent, port, &query, 1, &ignored) < 0)
		return 0;
	return mad_get_field(query.data, 0, IB_PORT_LID_F);
}
