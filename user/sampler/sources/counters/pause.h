/*
 * Handing the hardware counters to a job. A pause is a file that root makes. A sampler holds a read
 * lock on one byte of another file, at its process id, for as long as it has counters open.
 */
#pragma once

#include <stdbool.h>

/* The samplers' side. Changes arrive through notify_when_readable(). */
struct pause;

struct pause *pause_new(void);
void pause_free(struct pause *pause);

/* True while the counters belong to someone else. Otherwise they are now claimed for us. */
bool pause_update(struct pause *pause);

/* Lets a waiting `bpfsample pause` know that our counters are closed. */
void pause_release(struct pause *pause);

/* `bpfsample pause` and `bpfsample resume`. */
int pause_command(int argc, char **argv);
int resume_command(int argc, char **argv);
