/* The source of per-CPU IP traffic: chooses the interfaces to watch, and follows their changes. */
#include <net/if_arp.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "sampler/sources/source.h"
#include "sampler/sources/traffic/link_kinds.h"
#include "sampler/sources/traffic/readings.h"
#include "sampler/sources/traffic/requeues.h"
#include "sampler/sources/traffic/traffic_probe.h"

enum { RX_BYTES, RX_PACKETS, TX_BYTES, TX_PACKETS };

static const struct field fields[] = {
	[RX_BYTES] = { .name = "rx_bytes", .counter = "NET0" },
	[RX_PACKETS] = { .name = "rx_packets", .counter = "NET1" },
	[TX_BYTES] = { .name = "tx_bytes", .counter = "NET2" },
	[TX_PACKETS] = { .name = "tx_packets", .counter = "NET3" },
};

static const char *const rates[][2] = {
	{ "RX bandwidth [MBytes/s]", "1.0E-06*NET0/time" },
	{ "RX packet rate [1/s]", "NET1/time" },
	{ "TX bandwidth [MBytes/s]", "1.0E-06*NET2/time" },
	{ "TX packet rate [1/s]", "NET3/time" },
};

/* The user of one slot of the probe. */
struct watched {
	struct link link;
	bool in_use;
	bool began; /* during this interval */
	bool ended; /* during this interval; the slot is free after the next sample */
	bool receives;
	bool is_stacked; /* now or before */
	uint64_t since_ns;
	uint64_t until_ns;
	struct requeues requeues;
	struct traffic_slot *previous; /* by CPU */
};

struct traffic {
	const struct string_list *patterns;
	struct run *run;
	const struct schema *schema;
	struct links links;
	struct traffic_probe probe; /* not open with -I none */
	int cpu_limit;
	bool *shown; /* by CPU: it was online at the start, or has handled a packet */
	size_t left_out; /* interfaces that are wanted but found no room */
	uint64_t recursion_misses;
	struct block last_part; /* of an interface that has ended */
	struct traffic_readings *readings; /* NULL without fine steps */
	unsigned slot_limit; /* no slot from here on has been used */
	struct watched slots[TRAFFIC_INTERFACES_MAX];
};

static bool is_ipoib(const struct link *link)
{
	uint64_t number;

	return link->type == ARPHRD_INFINIBAND || (span_starts(span_of(link->name), "ib") &&
						   span_to_u64(span_of(link->name + 2), &number));
}

static bool is_wanted(const struct traffic *traffic, const struct link *link, bool has_ipoib)
{
	if (traffic->patterns->count)
		return string_list_matches(traffic->patterns, link->name);
	return has_ipoib ? is_ipoib(link) : !link->kind[0] && link->type == ARPHRD_ETHER;
}

static bool is_watched(const struct traffic *traffic, int ifindex)
{
	for (const struct watched *slot = traffic->slots;
	     slot < traffic->slots + traffic->slot_limit; slot++)
		if (slot->in_use && !slot->ended && slot->link.ifindex == ifindex)
			return true;
	return false;
}

/* The log's header must not grow as interfaces come and go, so it forgets those without a slot. */
static void forget_layer(struct traffic *traffic, const struct watched *old)
{
	for (unsigned i = 0; i < traffic->slot_limit; i++)
		if (traffic->slots[i].in_use &&
		    strcmp(traffic->slots[i].link.name, old->link.name) == 0)
			return;
	run_set_lower(traffic->run, traffic->schema->scope, old->link.name, NULL);
}

static bool begin_watching(struct traffic *traffic, const struct link *link)
{
	struct watched *slot = traffic->slots;
	unsigned index;

	while (slot < traffic->slots + TRAFFIC_INTERFACES_MAX && slot->in_use)
		slot++;
	index = (unsigned)(slot - traffic->slots);
	if (index == TRAFFIC_INTERFACES_MAX)
		return false;
	if (index == traffic->slot_limit) {
		slot->previous = xcalloc((size_t)traffic->cpu_limit, sizeof(*slot->previous));
		traffic->slot_limit++;
		if (traffic->readings)
			traffic->readings->slot_limit++;
	}
	for (int cpu = 0; cpu < traffic->cpu_limit; cpu++)
		slot->previous[cpu] = traffic_probe_read(&traffic->probe, cpu, index);
	if (strcmp(slot->link.name, link->name) != 0)
		forget_layer(traffic, slot);
	*slot = (struct watched){
		.link = *link,
		.in_use = traffic_probe_watch(&traffic->probe, link, index),
		.began = true,
		.receives = !link_has(link, LINK_NO_RECEIVE),
		.since_ns = monotonic_ns(),
		.requeues = requeues_start(link->ifindex),
		.previous = slot->previous,
	};
	return slot->in_use;
}

/* A renamed interface ends too, so that each name's rows hold only its own packets. */
static void end_unwanted(struct traffic *traffic, bool has_ipoib)
{
	for (struct watched *slot = traffic->slots; slot < traffic->slots + traffic->slot_limit;
	     slot++) {
		const struct link *link = links_find(&traffic->links, slot->link.ifindex);

		if (!slot->in_use || slot->ended ||
		    (link && link->named_ns == slot->link.named_ns &&
		     is_wanted(traffic, link, has_ipoib)))
			continue;
		traffic_probe_unwatch(&traffic->probe, slot->link.ifindex);
		slot->ended = true;
		slot->until_ns = monotonic_ns();
	}
}

static void note_layers(struct traffic *traffic)
{
	struct watched *end = traffic->slots + traffic->slot_limit;
	AUTO_BUFFER struct buffer lower = { 0 };
	int watched[TRAFFIC_INTERFACES_MAX];
	size_t count = 0;

	for (const struct watched *slot = traffic->slots; slot < end; slot++)
		if (slot->in_use && !slot->ended)
			watched[count++] = slot->link.ifindex;
	for (struct watched *slot = traffic->slots; slot < end; slot++) {
		const struct link *link = links_find(&traffic->links, slot->link.ifindex);
		bool is_stacked;

		if (!slot->in_use || slot->ended)
			continue;
		buffer_clear(&lower);
		is_stacked = link_add_lower(&traffic->links, link, watched, count, &lower);
		/* A bond that has lost its last port still shares its past bytes with them. */
		if (is_stacked || !slot->is_stacked)
			run_set_lower(traffic->run, traffic->schema->scope, link->name,
				      buffer_string(&lower));
		slot->is_stacked |= is_stacked;
	}
}

static int choose_interfaces(struct traffic *traffic, struct error *err)
{
	const struct link *links = traffic->links.items, *end = links + traffic->links.count;
	size_t watched = 0, left_out = 0;
	bool has_ipoib = false;

	traffic->links.changed = false;
	for (const struct link *link = links; link < end; link++)
		has_ipoib |= is_ipoib(link);
	end_unwanted(traffic, has_ipoib);
	for (const struct link *link = links; link < end; link++) {
		if (!is_wanted(traffic, link, has_ipoib))
			continue;
		if (is_watched(traffic, link->ifindex) || begin_watching(traffic, link))
			watched++;
		else
			left_out++;
	}
	/* One that has ended keeps its slot until the next sample, so room may still lack. */
	for (unsigned i = 0; !left_out && i < traffic->slot_limit; i++)
		if (traffic->slots[i].in_use && traffic->slots[i].ended)
			left_out = traffic->left_out;
	if (left_out && !traffic->left_out)
		notice("some interfaces have no traffic rows, as at most %d can be watched; choose fewer with -I",
		       TRAFFIC_INTERFACES_MAX);
	else if (!left_out && traffic->left_out)
		notice("all chosen interfaces are watched again");
	traffic->left_out = left_out;
	note_layers(traffic);
	if (traffic_probe_set_attached(&traffic->probe, watched > 0, err) == 0)
		return 0;
	for (unsigned i = 0; i < traffic->slot_limit; i++) {
		traffic_probe_unwatch(&traffic->probe, traffic->slots[i].link.ifindex);
		traffic->slots[i].in_use &= traffic->slots[i].ended;
	}
	return -1;
}

static void traffic_notified(void *state)
{
	struct traffic *traffic = state;
	struct error err;

	links_update(&traffic->links);
	if (traffic->probe.bpf && traffic->links.changed && choose_interfaces(traffic, &err) < 0)
		error_print(&err);
}

static void set_direction(struct value *values, const struct traffic_count *before,
			  const struct traffic_count *after, enum state state)
{
	values[0] = (struct value){ after->bytes - before->bytes, state };
	values[1] = (struct value){ after->packets - before->packets, state };
}

/* Casts doubt on the fields from `first` on. */
static void mark_rows(struct block *block, int first, enum state doubt)
{
	for (size_t row = 0; row < block->row_count; row++) {
		struct value *values = block_values(block, row);

		for (int i = first; i <= TX_PACKETS; i++)
			values[i].state = state_worse(values[i].state, doubt);
	}
}

/* Returns whether any packet passed. */
static bool fill_block(struct traffic *traffic, struct watched *slot, uint64_t now_ns,
		       struct block *block)
{
	enum state state = slot->began || slot->ended ? STATE_PARTIAL : STATE_OK;
	uint64_t elapsed_ns = (slot->ended ? slot->until_ns : now_ns) - slot->since_ns;
	uint64_t sent = 0;
	bool any_packets = false;

	for (int cpu = 0; cpu < traffic->cpu_limit; cpu++) {
		struct traffic_slot *before = &slot->previous[cpu];
		struct traffic_slot after =
			traffic_probe_read(&traffic->probe, cpu, (unsigned)(slot - traffic->slots));
		struct value *values;

		if (memcmp(before, &after, sizeof(after)) != 0)
			any_packets = traffic->shown[cpu] = true;
		if (!traffic->shown[cpu])
			continue;
		values = block_add_row(block, cpu, elapsed_ns);
		if (slot->receives)
			set_direction(&values[RX_BYTES], &before->counts[TRAFFIC_RECEIVE],
				      &after.counts[TRAFFIC_RECEIVE], state);
		else
			values[RX_BYTES] = values[RX_PACKETS] = value_none(STATE_UNDEFINED);
		set_direction(&values[TX_BYTES], &before->counts[TRAFFIC_TRANSMIT],
			      &after.counts[TRAFFIC_TRANSMIT], state);
		sent += values[TX_PACKETS].count;
		*before = after;
	}
	if (requeues_spoil(&slot->requeues, slot->link.ifindex, sent))
		mark_rows(block, TX_BYTES, STATE_SCALED);
	slot->since_ns = now_ns;
	slot->began = false;
	return any_packets;
}

/* A program that the kernel skipped has missed a packet, of which interface we cannot know. */
static void mark_skipped_packets(struct traffic *traffic, struct sampling *sample,
				 size_t first_block)
{
	uint64_t misses = traffic_probe_recursion_misses(&traffic->probe);

	if (misses <= traffic->recursion_misses)
		return;
	sample->recursion_misses += misses - traffic->recursion_misses;
	traffic->recursion_misses = misses;
	for (size_t i = first_block; i < sample->record->block_count; i++)
		mark_rows(&sample->record->blocks[i], RX_BYTES, STATE_PARTIAL);
}

static void list_new_links(const struct links *links, struct sampling *sample)
{
	struct buffer *names = &sample->snapshot->new_links;

	buffer_clear(names);
	for (size_t i = 0; links->last_named_ns > sample->unlogged_ns && i < links->count; i++) {
		if (links->items[i].named_ns > sample->unlogged_ns) {
			buffer_add(names, links->items[i].name);
			buffer_add_char(names, '\n');
		}
	}
}

/* Notes a block for the fine steps, and gives its end: ticks up to now must lie within it. */
static uint64_t note_reading(struct traffic *traffic, const struct watched *slot, size_t block)
{
	traffic->readings->items[traffic->readings->count++] =
		(struct traffic_reading){ block, (unsigned)(slot - traffic->slots), slot->since_ns,
					  slot->previous };
	return monotonic_ns();
}

/* A block that two interfaces share has no steps. */
static void drop_shared_reading(struct traffic_readings *readings, const struct record *rec,
				const char *name)
{
	size_t kept = 0;

	for (size_t i = 0; i < readings->count; i++)
		if (readings->items[i].block < rec->block_count &&
		    strcmp(rec->blocks[readings->items[i].block].name, name) != 0)
			readings->items[kept++] = readings->items[i];
	readings->count = kept;
}

static void add_last_part(struct traffic *traffic, struct watched *slot, struct sampling *sample)
{
	struct record *rec = sample->record;
	size_t block_count = rec->block_count;

	if (traffic->readings)
		note_reading(traffic, slot, block_count);
	block_reset(&traffic->last_part, traffic->schema, slot->link.name);
	fill_block(traffic, slot, sample->now_ns, &traffic->last_part);
	/* It may share its name with a successor, and then shares its block. */
	record_add_later_block(rec, &traffic->last_part);
	if (traffic->readings && rec->block_count == block_count)
		drop_shared_reading(traffic->readings, rec, slot->link.name);
	slot->in_use = false;
	traffic->links.changed |= traffic->left_out > 0;
}

static void traffic_sample(void *state, struct sampling *sample)
{
	struct traffic *traffic = state;
	struct watched *end = traffic->slots + traffic->slot_limit;
	size_t first_block = sample->record->block_count;
	bool any_packets = false;

	list_new_links(&traffic->links, sample);
	if (traffic->readings)
		traffic->readings->count = 0;
	for (struct watched *slot = traffic->slots; slot < end; slot++) {
		uint64_t now_ns = sample->now_ns;

		if (!slot->in_use || slot->ended)
			continue;
		if (traffic->readings)
			now_ns = note_reading(traffic, slot, sample->record->block_count);
		any_packets |= fill_block(traffic, slot, now_ns,
					  record_add_block(sample->record, traffic->schema,
							   slot->link.name));
	}
	for (struct watched *slot = traffic->slots; slot < end; slot++)
		if (slot->in_use && slot->ended)
			add_last_part(traffic, slot, sample);
	if (any_packets)
		mark_skipped_packets(traffic, sample, first_block);
}

/* Only now may a slot be used again: the fine steps have needed its readings. */
static void traffic_finish(void *state)
{
	struct traffic *traffic = state;

	if (traffic->probe.bpf && traffic->links.changed)
		traffic_notified(traffic);
}

static void traffic_announce(void *state)
{
	const struct traffic *traffic = state;

	for (size_t i = 0; traffic->probe.bpf && i < traffic->patterns->count; i++) {
		struct string_list one = { &traffic->patterns->items[i], 1 };
		bool found = false;

		for (size_t j = 0; j < traffic->links.count; j++)
			found |= string_list_matches(&one, traffic->links.items[j].name);
		if (!found)
			notice("no interface matches '%s' yet; one that appears will be counted",
			       one.items[0]);
	}
}

static void traffic_check(void *state, struct checklist *list)
{
	const struct traffic *traffic = state;
	AUTO_BUFFER struct buffer names = { 0 };
	struct error none;

	if (!traffic->probe.bpf)
		return;
	for (unsigned i = 0; i < traffic->slot_limit; i++)
		if (traffic->slots[i].in_use)
			buffer_printf(&names, "%s%s",
				      names.length ? ", " : "traffic is counted on ",
				      traffic->slots[i].link.name);
	error_format(&none, "name one with -I", "there is no IPoIB or physical interface");
	list->add(list, "interfaces", buffer_string(&names), names.length ? NULL : &none);
}

static int start_probe(struct traffic *traffic, struct run *run, struct error *err)
{
	struct schema *schema = schema_new("traffic", NULL, fields, ARRAY_SIZE(fields));
	struct cpuset cpus;

	for (size_t i = 0; i < ARRAY_SIZE(rates); i++)
		schema_add_metric(schema, rates[i][0], rates[i][1], err);
	traffic->run = run;
	traffic->schema = run_add_schema(run, schema);
	cpuset_read(CPUS_POSSIBLE_PATH, &cpus);
	traffic->cpu_limit = cpuset_limit(&cpus);
	traffic->shown = xcalloc((size_t)traffic->cpu_limit, sizeof(bool));
	cpuset_read(CPUS_ONLINE_PATH, &cpus);
	for (int cpu = 0; cpu < traffic->cpu_limit; cpu++)
		traffic->shown[cpu] = cpuset_has(&cpus, cpu);
	if (traffic_probe_open(&traffic->probe, traffic->cpu_limit, err) < 0)
		return -1;
	return choose_interfaces(traffic, err);
}

static int traffic_open(const struct source_config *cfg, struct run *run, void **state,
			struct error *err)
{
	struct traffic *traffic = *state = xcalloc(1, sizeof(*traffic));

	traffic->patterns = &cfg->interfaces;
	/* Even with -I none, for list_new_links(). */
	if (links_open(&traffic->links, err) < 0)
		return -1;
	if (list_is_none(&cfg->interfaces))
		return 0;
	if (cfg->fine_ns || cfg->peaks_ns)
		traffic->readings = xcalloc(1, sizeof(*traffic->readings));
	if (start_probe(traffic, run, err) < 0)
		return -1;
	if (traffic->readings)
		traffic->readings->map_fd = traffic->probe.slots_fd;
	cfg->shared->traffic = traffic->readings;
	return 0;
}

static void traffic_close(void *state)
{
	struct traffic *traffic = state;

	traffic_probe_close(&traffic->probe);
	links_close(&traffic->links);
	for (unsigned i = 0; i < traffic->slot_limit; i++)
		free(traffic->slots[i].previous);
	block_free(&traffic->last_part);
	free(traffic->readings);
	free(traffic->shown);
	free(traffic);
}

const struct source_ops traffic_source = {
	.name = "traffic",
	.open = traffic_open,
	.announce = traffic_announce,
	.sample = traffic_sample,
	.finish = traffic_finish,
	.notified = traffic_notified,
	.check = traffic_check,
	.close = traffic_close,
};
