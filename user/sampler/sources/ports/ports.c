/* Keeps the set of ports in step with the node, and samples each. */
#include "sampler/sources/source.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/backoff.h"
#include "lib/base/file.h"
#include "sampler/sources/ports/port.h"

#define START_WAIT_NS (300 * NS_PER_MS)
#define DROP_WAIT_NS (20 * NS_PER_MS)
#define CLOSE_WAIT_NS (50 * NS_PER_MS)
#define LOOK_PERIOD_MIN_NS (2 * NS_PER_S)
#define LOOK_PERIOD_MAX_NS (30 * NS_PER_S)

struct ports {
	const struct string_list *patterns;
	struct run *run;
	struct worker *first_look; /* until it is done */
	struct index items; /* by name, and in that order */
	struct backoff looks; /* a look that finds no change counts as a failure */
	uint64_t fingerprint;
	bool was_same; /* the last look found no change */
	bool told_cut_short;
	bool layers_are_old;
};

static struct port *port_at(const struct ports *ports, size_t i)
{
	return ports->items.entries[i]->item;
}

static void tell_unmatched(const struct ports *ports)
{
	for (size_t i = 0; i < ports->patterns->count; i++) {
		const char *pattern = ports->patterns->items[i];
		bool matched = false;

		for (size_t k = 0; k < ports->items.count; k++)
			matched |= port_listing_matches(port_at(ports, k)->listing,
							&(struct string_list){ &pattern, 1 });
		if (!matched)
			notice("no port matches '%s' yet; 'bpfsample check' lists this node's ports",
			       pattern);
	}
}

/* The PCI function that this link of the port's adapter leads to, or NULL. */
static char *pci_function(const struct port_listing *listing, const char *link)
{
	AUTO_FREE char *path = xasprintf("%s/../../%s", listing->directory, link);

	return realpath(path, NULL);
}

static bool counts_whole_link(const struct port *port)
{
	const struct port_listing *listing = port->listing;
	char link_layer[16] = "";

	if (listing->driver->includes_virtual_functions)
		file_read_line(link_layer, sizeof(link_layer), "%s/link_layer", listing->directory);
	return port_has_agent(port) || strcmp(link_layer, "InfiniBand") == 0;
}

/* A virtual function with one port calls it 1, so it lies on any port of its physical function. */
static void note_layer(struct ports *ports, const struct port_listing *listing)
{
	AUTO_FREE char *physical = pci_function(listing, "device/physfn");
	AUTO_BUFFER struct buffer lower = { 0 };

	for (size_t i = 0; physical && i < ports->items.count; i++) {
		const struct port_listing *other = port_at(ports, i)->listing;
		AUTO_FREE char *function = pci_function(other, "device");

		if (function && strcmp(function, physical) == 0 &&
		    counts_whole_link(port_at(ports, i)))
			buffer_printf(&lower, "%s%s", lower.length ? " " : "", other->name);
	}
	run_set_lower(ports->run, "port", listing->name, buffer_string(&lower));
}

struct update {
	struct index listings;
	uint64_t dropped_by_ns;
};

/* Waits a moment, so that its device is closed before a successor's thread opens the same one. */
static bool drop_unless_listed(void *item, void *context)
{
	const struct update *update = context;
	struct port *port = item;
	const struct port_listing *now =
		index_find(&update->listings, span_of(port->listing->name));

	if (now && port_listing_equal(now, port->listing))
		return false;
	notice("port %s is gone", port->listing->name);
	port_free(port, update->dropped_by_ns);
	return true;
}

static void update_ports(struct ports *ports, uint64_t deadline_ns)
{
	struct update update = { 0 };
	bool is_cut_short = !inventory_take(&update.listings, ports->patterns);
	struct error err;

	if (is_cut_short && !ports->told_cut_short)
		notice("reading only the first %d ports; choose others with -P", PORTS_MAX);
	ports->told_cut_short = is_cut_short;
	update.dropped_by_ns = monotonic_ns() + DROP_WAIT_NS;
	index_remove_if(&ports->items, drop_unless_listed, &update);
	for (size_t i = 0; i < update.listings.count; i++) {
		struct index_entry *found = update.listings.entries[i];
		struct port *port;

		if (index_find(&ports->items, found->key))
			continue;
		if (!ports->first_look)
			notice("port %s has appeared", found->key.data);
		port = port_new(found->item, ports->run, &err);
		found->item = NULL;
		if (port)
			index_entry(&ports->items, found->key)->item = port;
		else
			error_print(&err);
	}
	index_free(&update.listings, port_listing_free);
	index_sort(&ports->items);
	ports->layers_are_old = true;
	for (size_t i = 0; deadline_ns && i < ports->items.count; i++)
		worker_wait(port_at(ports, i)->worker, deadline_ns);
}

/*
 * Listing sysfs never blocks, except under a preloaded simulator such as umad2sim, which connects
 * to its fabric at the first access. So the first listing is made on a thread.
 */
static enum read_outcome look_once(void *unused, struct error *problem)
{
	inventory_fingerprint();
	return READ_COMPLETE;
}

static const struct worker_ops first_look_ops = {
	.thread_name = "bpfsample-port",
	.read = look_once,
	.release = free,
};

static void finish_first_look(struct ports *ports, uint64_t deadline_ns)
{
	if (!worker_wait(ports->first_look, deadline_ns))
		return;
	ports->fingerprint = inventory_fingerprint();
	backoff_fail(&ports->looks, monotonic_ns(), LOOK_PERIOD_MIN_NS, LOOK_PERIOD_MAX_NS);
	update_ports(ports, deadline_ns);
	tell_unmatched(ports);
	worker_free(ports->first_look, 0);
	ports->first_look = NULL;
}

/*
 * Adapters come at boot and in bursts, so looks grow rarer while nothing changes. A new device
 * shows in sysfs before its ports do, so each change is looked at twice.
 */
static void look_for_changes(struct ports *ports, uint64_t now_ns)
{
	uint64_t fingerprint = inventory_fingerprint();
	bool same = fingerprint == ports->fingerprint;

	if (!same)
		ports->looks = (struct backoff){ 0 };
	if (!same || (fingerprint && !ports->was_same))
		update_ports(ports, 0);
	ports->was_same = same;
	ports->fingerprint = fingerprint;
	backoff_fail(&ports->looks, now_ns, LOOK_PERIOD_MIN_NS, LOOK_PERIOD_MAX_NS);
}

static const struct error no_listing = {
	.cause = "cannot list the ports: " ADAPTERS_DIRECTORY " does not answer",
	.cure = "they are read once it does",
};

static int ports_open(const struct source_config *cfg, struct run *run, void **state,
		      struct error *err)
{
	struct ports *ports;

	if (list_is_none(&cfg->ports))
		return 0;
	*state = ports = xcalloc(1, sizeof(*ports));
	ports->patterns = &cfg->ports;
	ports->run = run;
	ports->first_look = worker_new(&first_look_ops, NULL, "the list of ports", err);
	if (!ports->first_look)
		return -1;
	finish_first_look(ports, monotonic_ns() + START_WAIT_NS);
	if (ports->first_look)
		error_print(&no_listing);
	return 0;
}

static void ports_request(void *state, const struct sampling *sample)
{
	struct ports *ports = state;

	for (size_t i = 0; i < ports->items.count; i++)
		worker_request(port_at(ports, i)->worker, sample);
}

static void ports_sample(void *state, struct sampling *sample)
{
	struct ports *ports = state;

	/* Changes come first: a record may not hold two sets of fields under one name. */
	if (ports->first_look)
		finish_first_look(ports, 0);
	else if (backoff_due(&ports->looks, sample->now_ns))
		look_for_changes(ports, sample->now_ns);
	buffer_clear(&sample->snapshot->ports);
	for (size_t i = 0; i < ports->items.count; i++) {
		bool had_agent = port_has_agent(port_at(ports, i));

		port_sample(port_at(ports, i), sample);
		ports->layers_are_old |= port_has_agent(port_at(ports, i)) != had_agent;
	}
	for (size_t i = 0; ports->layers_are_old && i < ports->items.count; i++)
		note_layer(ports, port_at(ports, i)->listing);
	ports->layers_are_old = false;
}

static void ports_check(void *state, struct checklist *list)
{
	const struct ports *ports = state;

	if (ports->first_look)
		list->add(list, "ports", "not read", &no_listing);
	else if (!ports->items.count)
		list->add(list, "ports", "none in " ADAPTERS_DIRECTORY, NULL);
	for (size_t i = 0; i < ports->items.count; i++)
		port_check(port_at(ports, i), list);
}

static void ports_close(void *state)
{
	struct ports *ports = state;
	uint64_t deadline_ns = monotonic_ns() + CLOSE_WAIT_NS;

	worker_free(ports->first_look, 0);
	for (size_t i = 0; i < ports->items.count; i++)
		port_free(port_at(ports, i), deadline_ns);
	index_free(&ports->items, NULL);
	free(ports);
}

const struct source_ops ports_source = {
	.name = "ports",
	.open = ports_open,
	.request = ports_request,
	.sample = ports_sample,
	.check = ports_check,
	.close = ports_close,
};
