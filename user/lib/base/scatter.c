#include "lib/base/scatter.h"

#include <math.h>

#include "lib/base/alloc.h"

/* Welford's update, which keeps its digits where large counts differ little. */
void scatter_add(struct scatter *scatter, double number)
{
	double distance = number - scatter->mean;

	scatter->mean += distance / (double)++scatter->count;
	scatter->squares += distance * (number - scatter->mean);
}

double scatter_deviation(const struct scatter *scatter)
{
	return scatter->count < 2 ? NAN : sqrt(scatter->squares / (double)(scatter->count - 1));
}

/* Student's two-sided 95% point. Its logarithm is nearly a straight line over 1 / freedom. */
static double critical_t(double freedom)
{
	static const double few[] = { 12.706, 4.303, 3.182, 2.776, 2.571,
				      2.447,  2.365, 2.306, 2.262, 2.228 };
	size_t whole = (size_t)fmax(freedom, 1);

	if (whole >= ARRAY_SIZE(few))
		return 1.96 + 2.372 / freedom + 3.08 / (freedom * freedom);
	return few[whole - 1] * pow(few[whole] / few[whole - 1],
				    (double)(whole + 1) * (1 - (double)whole / freedom));
}

double scatter_margin(const struct scatter *a, const struct scatter *b)
{
	double of_a, of_b;

	if (a->count < 2 || b->count < 2)
		return NAN;
	of_a = a->squares / (double)(a->count - 1) / (double)a->count;
	of_b = b->squares / (double)(b->count - 1) / (double)b->count;
	if (of_a + of_b <= 0)
		return 0;
	return sqrt(of_a + of_b) * critical_t((of_a + of_b) * (of_a + of_b) /
					      (of_a * of_a / (double)(a->count - 1) +
					       of_b * of_b / (double)(b->count - 1)));
}
