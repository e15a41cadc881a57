/* What all our BPF programs need in order to load, and why they may not. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

/* Silences libbpf unless `verbose`. */
void loading_set_verbose(bool verbose);

bool has_capability(int capability);

/* Fails unless this process may load tracing programs and count on all CPUs. */
int loading_check_privilege(struct error *err);

/* Fails unless the kernel has BTF. */
int loading_check_btf(struct error *err);

/* Cause and cure for the errno of a load or attach of `what` that failed. Returns -1. */
int loading_error(struct error *err, int code, const char *what);
