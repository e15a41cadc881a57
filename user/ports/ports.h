/* The RDMA adapters' ports, as a source. */
#pragma once

#include "sources/source.h"

extern const struct source_ops ports_source;
