#include "lib/model/value.h"

#include "lib/base/alloc.h"

static const char *const names[] = {
	[STATE_OK] = "ok",
	[STATE_SCALED] = "scaled",
	[STATE_PARTIAL] = "partial",
	[STATE_MISSING] = "missing",
	[STATE_RESET] = "reset",
	[STATE_SATURATED] = "saturated",
	[STATE_UNDEFINED] = "undefined",
	[STATE_ELSEWHERE] = "elsewhere",
};

const char *state_name(enum state state)
{
	return names[state];
}

bool state_parse(struct span name, enum state *state)
{
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (span_is(name, names[i])) {
			*state = (enum state)i;
			return true;
		}
	}
	return false;
}

struct value value_sum(struct value a, struct value b)
{
	struct value sum = { 0, state_worse(a.state, b.state) };

	if (sum.state == STATE_ELSEWHERE)
		return a.state == STATE_ELSEWHERE ? b : a;
	if (state_has_number(a.state) != state_has_number(b.state))
		return (struct value){ state_has_number(a.state) ? a.count : b.count,
				       STATE_PARTIAL };
	if (__builtin_add_overflow(a.count, b.count, &sum.count))
		return value_none(STATE_SATURATED);
	return sum;
}
