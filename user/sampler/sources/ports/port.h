/* One port, as the sampler's own thread sees it. Nothing here blocks past a deadline. */
#pragma once

#include "sampler/sources/ports/inventory.h"
#include "sampler/sources/source.h"

struct port;

/* Takes the listing over, and starts a trial reading that opens what is needed. NULL on failure. */
struct port *port_new(struct port_listing *listing, struct run *run, struct error *err);

void port_free(struct port *port, uint64_t deadline_ns);

const struct port_listing *port_listing(const struct port *port);

/* True if its last reading was its performance agent's, which speaks of the whole link. */
bool port_has_agent(const struct port *port);

/* Waits for the trial reading. */
void port_await_trial(struct port *port, uint64_t deadline_ns);

void port_request(struct port *port, const struct sampling *sample);

/* Adds the port's block to the record and, if it has a reading, its text to the snapshot. */
void port_sample(struct port *port, struct sampling *sample);

void port_check(const struct port *port, struct checklist *list);
