/*
 * The parts of the system description. A summary is cheap enough for the sampler's start: it
 * interrupts no other CPU and asks no device. Details are added to it for `bpfsample info`.
 */
#pragma once

#include "sampler/node/item.h"

void describe_system_summary(struct item *node);
void describe_cpu_summary(struct item *node);
void describe_memory_summary(struct item *node);

void describe_system_details(struct item *node);
void describe_cpu_details(struct item *node);
void describe_memory_details(struct item *node);
void describe_adapters(struct item *node);
void describe_file_system(struct item *node);

/* The caller frees it with item_free. */
struct item *describe_in_full(void);
