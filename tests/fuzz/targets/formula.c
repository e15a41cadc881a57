/* Metric formulas. */
#include "lib/model/formula.h"

#include <math.h>

#include "../harness.h"

/* Any name is one of these, by its last letter. */
static const struct real inputs[] = {
	{ 0, STATE_OK },    { 3, STATE_OK },	  { 1.8e19, STATE_SCALED },
	{ 1e-9, STATE_OK }, { 0, STATE_MISSING },
};

static int look_up(const void *context, struct span name)
{
	char last = name.data[name.length - 1];

	return last == '_' ? -1 : last % (int)ARRAY_SIZE(inputs);
}

static bool work_out(const char *text, struct real *result)
{
	struct error err = { 0 };
	struct formula *formula = formula_compile(text, look_up, NULL, &err);
	bool is_valid = formula;

	require(is_valid || (err.cause[0] && err.cure[0]));
	if (is_valid)
		*result = formula_evaluate(formula, inputs);
	formula_free(formula);
	return is_valid;
}

void fuzz(struct span input)
{
	AUTO_FREE char *text = span_dup(input);
	AUTO_FREE char *wrapped = xasprintf("max(%s)*1", text);
	struct real plain, again;

	if (!work_out(text, &plain))
		return;
	require(isfinite(plain.number) && (state_has_number(plain.state) || plain.number == 0));
	/* The wrapping may go beyond a limit. */
	if (work_out(wrapped, &again))
		require(again.number == plain.number && again.state == plain.state);
}
