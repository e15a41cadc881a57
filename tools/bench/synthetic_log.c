/* Writes logs of made-up nodes through the real encoder. The same options give the same bytes. */
#include <errno.h>
#include <libdeflate.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/number.h"
#include "lib/base/options.h"
#include "lib/log/encode.h"
#include "lib/log/job_index.h"
#include "lib/model/job.h"
#include "lib/pmu/machine.h"
#include "sampler/sources/ports/perfquery.h"

#define CLOCK_HZ 2600000000ULL
#define TICKS_PER_S 100
#define PACKET_BYTES 2048
#define PHASE_RECORDS 60
#define GIB (1ULL << 30)

struct settings {
	uint64_t cpus, records, hosts, slow_host, gap_at, start_s, interval_ns;
	uint64_t run_records, jobs, job_records, job_hosts, devices, ports;
	const char *folder;
	bool tables, gzip;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option_spec options[] = {
	{ 0, "cpus", "N", "of each node; default 4", option_count, SETTING(cpus) },
	{ 0, "records", "N", "of each node; default 10", option_count, SETTING(records) },
	{ 0, "hosts", "N", "node0001 and so on; default 1", option_count, SETTING(hosts) },
	{ 0, "slow-host", "N",
	  "this one has a high CPI, above all on its last CPU\nand in its middle record",
	  option_count, SETTING(slow_host) },
	{ 0, "gap-at", "N", "stop for 30 intervals after so many records", option_count,
	  SETTING(gap_at) },
	{ 0, "run-records", "N", "stop likewise after each N records", option_count,
	  SETTING(run_records) },
	{ 0, "jobs", "N", "so many jobs start and end in each record", option_count,
	  SETTING(jobs) },
	{ 0, "job-records", "N", "a job lasts for N records instead", option_count,
	  SETTING(job_records) },
	{ 0, "job-hosts", "N", "a job runs on N hosts, not on all", option_count,
	  SETTING(job_hosts) },
	{ 0, "devices", "N", "add so many interfaces, and as many disks", option_count,
	  SETTING(devices) },
	{ 0, "ports", "N", "default 1", option_count, SETTING(ports) },
	{ 0, "start", "SECONDS", "Unix time; default 1700000000", option_count, SETTING(start_s) },
	{ 'i', "interval", "TIME", "default 10", option_interval, SETTING(interval_ns) },
	{ 0, "tables", NULL, "put the tables in", option_flag, SETTING(tables) },
	{ 0, "gzip", NULL, "pack each record, as the service does", option_flag, SETTING(gzip) },
	{ 'o', "output", "DIR", "write DIR/HOST.log, not to standard output", option_string,
	  SETTING(folder) },
	{ 0 },
};

static const struct command_spec command = {
	.name = "synthetic-log",
	.usage =
		"Usage: synthetic-log [OPTIONS]\n\nWrites logs of nodes that compute and write in turn.",
	.options = options,
};

struct cpu_ticks {
	uint64_t user, system, idle;
};

struct node {
	const struct settings *settings;
	struct run run;
	const struct schema *counter, *traffic, *port, *memory, *sampler, *disk, *job, *job_cpu;
	bool is_slow;
	uint64_t first_job;
	struct job_index job_index;
	unsigned short seed[3];
	struct cpu_ticks *ticks;
	uint64_t rx_packets, tx_packets;
	struct port_reading port_reading;
	struct snapshot opening, closing;
	struct record record;
	struct tables tables;
};

static const struct field traffic_fields[] = {
	{ .name = "rx_bytes", .counter = "NET0" },
	{ .name = "rx_packets", .counter = "NET1" },
	{ .name = "tx_bytes", .counter = "NET2" },
	{ .name = "tx_packets", .counter = "NET3" },
};

static const struct field memory_fields[] = {
	{ .name = "total_bytes", .kind = FIELD_LEVEL },
	{ .name = "available_bytes", .kind = FIELD_LEVEL },
};

static const struct field sampler_fields[] = {
	{ .name = "cpu_s", .decimals = 9 },
	{ .name = "forced_reads" },
	{ .name = "lost_records" },
};

static const struct field disk_fields[] = {
	{ .name = "read_bytes" }, { .name = "write_bytes" },	       { .name = "reads" },
	{ .name = "writes" },	  { .name = "busy_s", .decimals = 3 },
};

static const struct field job_fields[] = {
	{ .name = JOB_CPU_TIME, .decimals = 9 },
	{ .name = JOB_START, .kind = FIELD_LEVEL, .decimals = 3 },
	{ .name = JOB_END, .kind = FIELD_LEVEL, .decimals = 3 },
	{ .name = JOB_OWNER, .kind = FIELD_LEVEL },
	{ .name = JOB_CPUS, .kind = FIELD_LEVEL },
	{ .name = JOB_MEMORY, .kind = FIELD_LEVEL },
	{ .name = JOB_MEMORY_PEAK, .kind = FIELD_PEAK },
	{ .name = JOB_MEMORY_LIMIT, .kind = FIELD_LEVEL },
	{ .name = JOB_READ },
	{ .name = JOB_WRITTEN },
};

static const struct field job_cpu_fields[] = {
	{ .name = JOB_CPU_TIME, .decimals = 9 },
	{ .name = JOB_CPU_ALLOCATED, .kind = FIELD_PEAK },
};

#define ADD_SCHEMA(run, scope, fields) \
	run_add_schema(run, schema_new(scope, NULL, fields, ARRAY_SIZE(fields)))

static void __attribute__((noreturn)) fail(const char *what)
{
	notice("%s: %s", what, strerror(errno));
	exit(EXIT_FAILURE);
}

static void describe(struct node *node, uint64_t host)
{
	struct schema *traffic =
		schema_new("traffic", NULL, traffic_fields, ARRAY_SIZE(traffic_fields));
	struct run *run = &node->run;
	struct error err;
	struct machine haswell = { .model = cpu_model_find(span_of("haswell")), .on_paper = true };
	struct group *group;
	struct schema *counter;

	if (group_resolve_on(&haswell, "ICACHE_LITE", &group, &err) != EVENT_OK ||
	    schema_add_metric(traffic, "RX bandwidth [MBytes/s]", "1.0E-06*NET0/time", &err) < 0 ||
	    schema_add_metric(traffic, "TX bandwidth [MBytes/s]", "1.0E-06*NET2/time", &err) < 0) {
		error_print(&err);
		exit(EXIT_FAILURE);
	}
	counter = group->schema;
	group->schema = NULL;
	group_free(group);
	*run = (struct run){ .boot_id = "00000000-0000-0000-0000-000000000000",
			     .cpu_name = "Synthetic CPU @ 2.60GHz",
			     .cpu_type = "Synthetic processor",
			     .clock_hz = CLOCK_HZ,
			     .sockets = 2,
			     .numa_domains = 2,
			     .interval_ns = node->settings->interval_ns,
			     .ticks_per_s = TICKS_PER_S };
	snprintf(run->host, sizeof(run->host), "node%04llu", (unsigned long long)host);
	run_add_fact(run, "kernel.release", "6.1.0-synthetic");
	node->counter = run_add_schema(run, counter);
	node->traffic = run_add_schema(run, traffic);
	node->port = run_add_schema(run, port_schema_new(NULL));
	node->memory = ADD_SCHEMA(run, "memory", memory_fields);
	node->sampler = ADD_SCHEMA(run, "sampler", sampler_fields);
	if (node->settings->devices)
		node->disk = ADD_SCHEMA(run, "disk", disk_fields);
	if (node->settings->jobs) {
		node->job = ADD_SCHEMA(run, JOB_SCOPE, job_fields);
		node->job_cpu = ADD_SCHEMA(run, JOB_CPU_SCOPE, job_cpu_fields);
	}
}

/* Within 2% of `number`. */
static double about(struct node *node, double number)
{
	return number * (0.98 + 0.04 * erand48(node->seed));
}

static void add_counters(struct node *node, double busy, bool is_middle)
{
	struct block *block = record_add_block(&node->record, node->counter, node->counter->name);
	uint64_t cpus = node->settings->cpus, elapsed_ns = node->record.elapsed_ns;
	uint64_t ticks = elapsed_ns * TICKS_PER_S / NS_PER_S;

	for (uint64_t cpu = 0; cpu < cpus; cpu++) {
		double share = about(node, busy), cpi = about(node, 1.4 - 0.8 * busy);
		double reference_cycles = share * (double)elapsed_ns / 1e9 * CLOCK_HZ;
		double cycles = about(node, reference_cycles * 1.15);
		uint64_t busy_ticks = (uint64_t)(share * (double)ticks);
		struct value *values = block_add_row(block, (int)cpu, elapsed_ns);

		if (node->is_slow)
			cpi *= 1.3 * (cpu + 1 == cpus ? 2 : 1) * (is_middle ? 3 : 1);
		values[0] = value_ok((uint64_t)(cycles / cpi));
		values[1] = value_ok((uint64_t)cycles);
		values[2] = value_ok((uint64_t)reference_cycles);
		values[3] = value_ok((uint64_t)about(node, cycles / cpi * 0.3));
		values[4] = value_ok((uint64_t)about(node, cycles * 0.001));
		node->ticks[cpu].user += busy_ticks - busy_ticks / 10;
		node->ticks[cpu].system += busy_ticks / 10;
		node->ticks[cpu].idle += ticks - busy_ticks;
	}
}

static void add_traffic(struct node *node, double bytes)
{
	struct block *block = record_add_block(&node->record, node->traffic, "ib0");
	double packets = bytes / PACKET_BYTES / (double)node->settings->cpus;

	for (uint64_t cpu = 0; cpu < node->settings->cpus; cpu++) {
		struct value *values = block_add_row(block, (int)cpu, node->record.elapsed_ns);
		uint64_t received = cpu % 4 ? 0 : (uint64_t)about(node, packets);
		uint64_t sent = (uint64_t)about(node, packets);

		values[0] = value_ok(received * PACKET_BYTES);
		values[1] = value_ok(received);
		values[2] = value_ok(sent * PACKET_BYTES);
		values[3] = value_ok(sent);
		node->rx_packets += received;
		node->tx_packets += sent;
	}
}

static void add_port(struct node *node, double bytes)
{
	struct port_reading before = node->port_reading;
	struct value *counts = node->port_reading.values;

	counts[PORT_XMIT_DATA].count += (uint64_t)about(node, bytes / 4);
	counts[PORT_RCV_DATA].count += (uint64_t)about(node, bytes / 16);
	counts[PORT_XMIT_PACKETS].count += (uint64_t)about(node, bytes / PACKET_BYTES);
	counts[PORT_RCV_PACKETS].count += (uint64_t)about(node, bytes / PACKET_BYTES / 4);
	for (uint64_t port = 0; port < node->settings->ports; port++) {
		AUTO_FREE char *name = xasprintf("mlx5_%llu:1", (unsigned long long)port);

		port_reading_rises(&before, &node->port_reading,
				   record_add_values(&node->record, node->port, name,
						     node->record.elapsed_ns));
	}
}

static void add_disk(struct node *node, uint64_t number)
{
	AUTO_FREE char *name = xasprintf("nvme%llun1", (unsigned long long)number);
	struct value *values =
		record_add_values(&node->record, node->disk, name, node->record.elapsed_ns);

	for (size_t i = 0; i < ARRAY_SIZE(disk_fields); i++)
		values[i] = value_ok((uint64_t)about(node, i < 2 ? 1e8 : 1e3));
}

/* It has a CPU of its own while there are enough. `age` is in records. */
static void add_job(struct node *node, uint64_t id, uint64_t age)
{
	struct record *rec = &node->record;
	AUTO_FREE char *name = xasprintf("%llu", (unsigned long long)id);
	uint64_t busy_ns = (uint64_t)about(node, 0.9 * (double)rec->elapsed_ns);
	const uint64_t counts[ARRAY_SIZE(job_fields)] = {
		busy_ns, rec->start_ms, rec->end_ms, 1000, 1, GIB, 2 * GIB, 4 * GIB, GIB, GIB
	};
	struct value *values = record_add_values(rec, node->job, name, rec->elapsed_ns);

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		values[i] = value_ok(counts[i]);
	values[1].count -= age * (rec->end_ms - rec->start_ms);
	if (age + 1 < node->settings->job_records)
		values[2] = value_none(STATE_MISSING);
	values = block_add_row(record_add_block(rec, node->job_cpu, name),
			       (int)(id % node->settings->cpus), rec->elapsed_ns);
	values[0] = value_ok(busy_ns);
	values[1] = value_ok(1);
}

static void fill_record(struct node *node, uint64_t index)
{
	struct record *rec = &node->record;
	double phase = sin(2 * M_PI * (double)index / PHASE_RECORDS);
	double writing = fmax(0, fmin(1, 3 * phase - 1));
	double port_bytes = (double)rec->elapsed_ns * (0.05 + 4 * writing);
	struct value *values;

	add_counters(node, 0.95 - 0.7 * writing, index == node->settings->records / 2);
	add_traffic(node, port_bytes / 10);
	add_port(node, port_bytes);
	values = record_add_values(rec, node->memory, "", rec->elapsed_ns);
	values[0] = value_ok(256 * GIB);
	values[1] = value_ok((uint64_t)about(node, (140 - 60 * phase) * GIB));
	values = record_add_values(rec, node->sampler, "", rec->elapsed_ns);
	values[0] = value_ok((uint64_t)about(node, 150000));
	values[1] = values[2] = value_ok(0);
	for (uint64_t i = 0; i < node->settings->devices; i++)
		add_disk(node, i);
	for (uint64_t i = 1; i <= node->settings->jobs; i++)
		add_job(node,
			node->first_job +
				index / node->settings->job_records * node->settings->jobs + i,
			index % node->settings->job_records);
}

static void add_numbers(struct buffer *out, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		buffer_add_char(out, ' ');
		buffer_add_u64(out, numbers[i]);
	}
	buffer_add_char(out, '\n');
}

static void take_snapshot(struct node *node)
{
	uint64_t netdev[16] = { node->rx_packets * PACKET_BYTES,
				node->rx_packets, [8] = node->tx_packets * PACKET_BYTES,
				node->tx_packets };
	struct snapshot next = node->opening;

	buffer_clear(&next.ports);
	buffer_clear(&next.netdev);
	buffer_clear(&next.stat);
	for (uint64_t port = 0; port < node->settings->ports; port++)
		perfquery_format(&node->port_reading, &next.ports);
	buffer_add(&next.netdev, "   ib0:");
	add_numbers(&next.netdev, netdev, ARRAY_SIZE(netdev));
	for (uint64_t i = 0; i < node->settings->devices; i++) {
		buffer_printf(&next.netdev, "veth%llu:", (unsigned long long)i);
		add_numbers(&next.netdev, netdev, ARRAY_SIZE(netdev));
	}
	for (uint64_t cpu = 0; cpu < node->settings->cpus; cpu++) {
		const struct cpu_ticks *ticks = &node->ticks[cpu];
		uint64_t columns[10] = { ticks->user, 0, ticks->system, ticks->idle };

		buffer_add(&next.stat, "cpu");
		buffer_add_u64(&next.stat, cpu);
		add_numbers(&next.stat, columns, ARRAY_SIZE(columns));
	}
	node->opening = node->closing;
	node->closing = next;
}

static void pack(struct buffer *text)
{
	static struct libdeflate_compressor *compressor;
	struct buffer packed = { 0 };
	size_t room;

	compressor = compressor ?: libdeflate_alloc_compressor(1);
	room = libdeflate_gzip_compress_bound(compressor, text->length);
	packed.length = libdeflate_gzip_compress(compressor, text->data, text->length,
						 buffer_reserve(&packed, room), room);
	buffer_free(text);
	*text = packed;
}

static void write_records(struct node *node, FILE *file)
{
	const struct settings *settings = node->settings;
	struct log_entry entry = { .run = &node->run,
				   .record = &node->record,
				   .opening = &node->opening,
				   .closing = &node->closing };
	uint64_t time_ms = settings->start_s * 1000, step_ms = settings->interval_ns / NS_PER_MS;
	AUTO_BUFFER struct buffer text = { 0 };
	uint64_t header_bytes_back = 0, file_bytes = 0;

	take_snapshot(node);
	for (uint64_t index = 0; index < settings->records; index++) {
		buffer_clear(&text);
		if (index % settings->run_records == 0 || index == settings->gap_at) {
			encode_header(&node->run, &node->closing, &text);
			job_index_start(&node->job_index, &node->run);
			header_bytes_back = entry.sequence = 0;
			time_ms += index ? 30 * step_ms : 0;
		}
		/* As on a node that was booted in 1970, so that logs of any --start go together. */
		entry.start_ns = time_ms * NS_PER_MS;
		if (!entry.sequence)
			entry.run_start_ns = entry.start_ns;
		record_clear(&node->record);
		node->record.start_ms = time_ms;
		node->record.end_ms = time_ms += step_ms;
		node->record.elapsed_ns = settings->interval_ns;
		fill_record(node, index);
		take_snapshot(node);
		entry.sequence++;
		entry.index_line = job_index_line(
			&node->job_index, &node->record,
			(struct index_place){ entry.sequence, header_bytes_back + text.length,
					      file_bytes });
		encode_record(&entry, header_bytes_back + text.length,
			      settings->tables ? &node->tables : NULL, &text);
		header_bytes_back += text.length;
		if (settings->gzip)
			pack(&text);
		if (fwrite(text.data, text.length, 1, file) != 1)
			fail("cannot write");
		file_bytes += text.length;
		job_index_commit(&node->job_index);
	}
}

static void write_log(const struct settings *settings, uint64_t host)
{
	struct node node = { .settings = settings,
			     .is_slow = host == settings->slow_host,
			     .first_job = (host - 1) / settings->job_hosts * settings->records *
					  settings->jobs,
			     .seed = { 1, 2, (unsigned short)host },
			     .ticks = xcalloc(settings->cpus, sizeof(*node.ticks)),
			     .port_reading = { .lid = (unsigned)host, .number = 1 } };
	AUTO_FREE char *path = NULL;
	FILE *file = stdout;

	describe(&node, host);
	if (settings->folder) {
		path = xasprintf("%s/%s.log%s", settings->folder, node.run.host,
				 settings->gzip ? ".gz" : "");
		file = fopen(path, "w");
		if (!file)
			fail(path);
	}
	write_records(&node, file);
	if (path ? fclose(file) : fflush(file))
		fail("cannot write");
	tables_free(&node.tables);
	job_index_free(&node.job_index);
	record_free(&node.record);
	snapshot_free(&node.opening);
	snapshot_free(&node.closing);
	run_clear(&node.run);
	free(node.ticks);
}

int main(int argc, char **argv)
{
	struct settings settings = { .cpus = 4,
				     .records = 10,
				     .hosts = 1,
				     .ports = 1,
				     .job_records = 1,
				     .job_hosts = UINT64_MAX,
				     .run_records = UINT64_MAX,
				     .start_s = 1700000000,
				     .interval_ns = 10 * NS_PER_S };

	if (options_parse(&command, argc, argv, &settings).operands.count)
		usage_error(&command, "it takes options alone");
	if (settings.folder && mkdir(settings.folder, 0777) < 0 && errno != EEXIST)
		fail(settings.folder);
	for (uint64_t host = 1; host <= settings.hosts; host++)
		write_log(&settings, host);
	return 0;
}
