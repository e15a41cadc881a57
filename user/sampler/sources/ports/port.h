/* One port, as the sampler's own thread sees it. Nothing here blocks past a deadline. */
#pragma once

#include "sampler/sources/ports/probe.h"

struct port {
	const struct port_listing *listing;
	const struct schema *schema;
	struct worker *worker;
	struct probe *probe; /* the worker's while that is busy */
	char link[sizeof((struct probe){ 0 }.link)];

	/* The last reading. */
	uint64_t read_ns; /* 0 if there is none */
	struct port_reading reading;
	struct value driver_values[];
};

/* Takes the listing over, and starts a trial reading that opens what is needed. NULL on failure. */
struct port *port_new(struct port_listing *listing, struct run *run, struct error *err);

void port_free(struct port *port, uint64_t deadline_ns);

/* True if its last reading was its performance agent's, which speaks of the whole link. */
bool port_has_agent(const struct port *port);

/* After worker_request(): adds its block to the record, and any reading to the snapshot. */
void port_sample(struct port *port, struct sampling *sample);

void port_check(const struct port *port, struct checklist *list);
