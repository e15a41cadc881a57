#include "sampler/sources/ports/port.h"

#include <ctype.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "sampler/sources/ports/perfquery.h"

/* Leaves room for a prefix within NAME_MAX_BYTES. */
#define FIELD_NAME_MAX_BYTES 200

/* The file's name as a word that every format takes, and that no other field has. */
static char *field_name(const struct schema *schema, const char *file)
{
	AUTO_FREE char *word = xasprintf("%.*s", FIELD_NAME_MAX_BYTES, file);
	char *width = strrchr(word, ','), *name;

	if (width && width != word && strcmp(width, ",32") == 0)
		*width = '\0';
	for (char *at = word; *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
	name = xstrdup(word);
	for (unsigned tries = 1; schema_find_field(schema, name) >= 0; tries++) {
		free(name);
		name = tries == 1 ? xasprintf("hw_%s", word) : xasprintf("hw%u_%s", tries, word);
	}
	return name;
}

static struct schema *schema_for(const struct port *port)
{
	const struct port_listing *listing = port->listing;
	struct schema *schema = port_schema_new(listing->name);

	for (size_t i = 0; i < listing->driver_file_count; i++) {
		const struct driver_file *file = &port->probe->driver[i].meaning;
		AUTO_FREE char *name = field_name(schema, file->name);
		enum field_kind kind = file->is_level ? FIELD_LEVEL : FIELD_COUNT;

		schema_add_field(schema, &(struct field){ .name = name, .kind = kind });
	}
	return schema;
}

struct port *port_new(struct port_listing *listing, struct run *run, struct error *err)
{
	AUTO_FREE char *subject = xasprintf("port %s", listing->name);
	struct probe *probe = probe_new(listing);
	struct worker *worker = worker_new(&probe_ops, probe, subject, err);
	struct port *port;

	if (!worker)
		return NULL;
	port = xcalloc(1, sizeof(*port) + listing->driver_file_count * sizeof(struct value));
	*port = (struct port){ .listing = listing, .worker = worker, .probe = probe };
	port->schema = run_add_schema(run, schema_for(port));
	if (listing->driver_files.count > DRIVER_COUNTERS_MAX)
		notice("port %s: reading only the first %d files of hw_counters", listing->name,
		       DRIVER_COUNTERS_MAX);
	return port;
}

void port_free(struct port *port, uint64_t deadline_ns)
{
	worker_free(port->worker, deadline_ns);
	free(port);
}

bool port_has_agent(const struct port *port)
{
	return port->reading.cap_mask_count;
}

static void set_driver_values(const struct port *port, struct value *values)
{
	uint32_t stood_in = 0;

	for (size_t i = 0; i < port->listing->driver_file_count; i++) {
		struct value now = port->probe->driver[i].value, *own = &values[PORT_COUNTERS + i];
		const struct driver_file *file = &port->probe->driver[i].meaning;
		enum port_counter_id id = file->stands_for;

		if (file->is_level)
			*own = now.state == STATE_OK ? now : value_none(now.state);
		else
			*own = driver_file_rise(file, port->driver_values[i], now,
						values[PORT_RCV_PACKETS]);
		if (id == PORT_COUNTERS || port->probe->reading.values[id].state != STATE_MISSING)
			continue;
		values[id] = stood_in >> id & 1 ? value_sum(values[id], *own) : *own;
		stood_in |= 1U << id;
	}
}

/*
 * After missed readings the counts reach back over the gap, which keeps totals right. The row's
 * elapsed time does too, which keeps rates right, and the state warns that the counts are not
 * those of the record's interval.
 */
static void add_rises(const struct port *port, enum state state, struct sampling *sample)
{
	const struct schema *schema = port->schema;
	struct value *values = record_add_values(sample->record, schema, port->listing->name,
						 port->probe->time_ns - port->read_ns);

	port_reading_rises(&port->reading, &port->probe->reading, values);
	set_driver_values(port, values);
	if (state != STATE_OK)
		for (size_t i = 0; i < schema->field_count; i++)
			if (schema->fields[i].kind == FIELD_COUNT)
				values[i].state = state_worse(values[i].state, state);
}

static void keep_reading(struct port *port)
{
	const struct probe *probe = port->probe;

	if (!port->read_ns)
		memcpy(port->link, probe->link, sizeof(port->link));
	port->read_ns = probe->time_ns;
	port->reading = probe->reading;
	for (size_t i = 0; i < port->listing->driver_file_count; i++)
		port->driver_values[i] = probe->driver[i].value;
}

void port_sample(struct port *port, struct sampling *sample)
{
	enum state state = worker_collect(port->worker, sample);
	bool is_read = state_has_number(state);

	if (is_read && port->read_ns)
		add_rises(port, state, sample);
	else
		record_add_values(sample->record, port->schema, port->listing->name, 0);
	if (is_read) {
		keep_reading(port);
		perfquery_format(&port->reading, &sample->snapshot->ports);
	}
}

void port_check(const struct port *port, struct checklist *list)
{
	AUTO_BUFFER struct buffer finding = { 0 };

	buffer_printf(&finding, "%s; read from %s", port->link,
		      port_has_agent(port) ? "its performance agent" : "sysfs");
	if (port->listing->driver_file_count)
		buffer_printf(&finding, "; %zu driver counters", port->listing->driver_file_count);
	for (size_t i = 0; i < PORT_COUNTERS; i++)
		if (port->reading.values[i].state == STATE_SATURATED)
			buffer_printf(&finding, "; %s is saturated", port_counters[i].metric);
	worker_check(port->worker, buffer_string(&finding), list);
}
