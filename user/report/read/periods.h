/* The time that an input covers: stretches of the wall clock, with gaps between them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct period {
	uint64_t start_ms, end_ms;
};

/* All zero is valid. They are in order, and no two touch. */
struct periods {
	struct period *items;
	size_t count;
	size_t capacity;
};

void periods_add(struct periods *periods, struct period added);

/* From the first start to the last end. There must be a period. */
struct period periods_extent(const struct periods *periods);

uint64_t periods_length_ms(const struct periods *periods);

/* The first part of `period` that they do not cover. If there is none, it ends by its start. */
struct period periods_first_gap(const struct periods *periods, struct period period);

/* How much of `period` they cover. */
uint64_t periods_cover_ms(const struct periods *periods, struct period period);

void periods_shift(struct periods *periods, uint64_t later_ms);

/* Adds the time that both cover to `common`. */
void periods_intersect(const struct periods *a, const struct periods *b, struct periods *common);

void periods_free(struct periods *periods);
