/* A local port's performance agent, asked through umad. Every call can block. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/port_counters.h"

struct agent;

/* NULL on failure. */
struct agent *agent_open(const char *device, unsigned number, struct error *err);
void agent_close(struct agent *agent);

/* Fills in a cleared reading, whose LID says where to ask. On failure its values stay missing. */
int agent_read(struct agent *agent, struct port_reading *reading, struct error *err);

/* The LID that the port itself says it has, or 0. */
unsigned agent_ask_lid(struct agent *agent, const struct port_reading *port);
