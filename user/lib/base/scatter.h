/* The mean and scatter of repeated measurements, and whether two sets of them differ. */
#pragma once

#include <stddef.h>

/* All zero is an empty set. */
struct scatter {
	size_t count;
	double mean;
	double squares; /* of the distances from the mean */
};

void scatter_add(struct scatter *scatter, double number);

/* The sample standard deviation; NAN for fewer than two. */
double scatter_deviation(const struct scatter *scatter);

/* Half the 95% confidence interval of the means' difference, by Welch; NAN likewise. */
double scatter_margin(const struct scatter *a, const struct scatter *b);
