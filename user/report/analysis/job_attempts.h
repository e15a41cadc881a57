/* Tells apart the attempts of one host that had the same job id: a requeued job, or a reused id. */
#pragma once

#include "lib/base/index.h"
#include "report/read/sample.h"

/* All zero is valid. */
struct job_attempts {
	struct index ids;
	struct block renamed; /* borrows its rows */
};

/*
 * Gives `block`, or for a job's block one with the name of its attempt, which is valid until the
 * next call. `record_number` differs for each of the host's records, which come in order.
 */
const struct block *job_attempts_name(struct job_attempts *attempts, const struct sample *sample,
				      uint64_t record_number, const struct block *block);

void job_attempts_free(struct job_attempts *attempts);
