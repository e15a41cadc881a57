/*
 * Letting go of the hardware counters and the GPUs. A pause is a file that root makes. A sampler
 * holds a read lock on one byte of another file, at its process id, while it has either open.
 */
#pragma once

#include <stdbool.h>

/* The samplers' side. Changes arrive through notify_when_readable(). */
struct pause;

enum pause_subject { PAUSE_COUNTERS, PAUSE_GPUS };

struct pause *pause_new(enum pause_subject subject);
void pause_free(struct pause *pause);

/* True while they belong to someone else. Otherwise they are now claimed for us. */
bool pause_update(struct pause *pause);

/* Lets a waiting `bpfsample pause` know that we have closed them. */
void pause_release(struct pause *pause);

/* `bpfsample pause` and `bpfsample resume`. */
int pause_command(int argc, char **argv);
int resume_command(int argc, char **argv);
