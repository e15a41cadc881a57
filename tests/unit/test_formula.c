#include <math.h>

#include "lib/model/formula.h"
#include "unit.h"

/* a, b and c are inputs 0 to 2. */
static int find_letter(const void *context, struct span name)
{
	return name.length == 1 && name.data[0] >= 'a' && name.data[0] <= 'c' ? name.data[0] - 'a' :
										-1;
}

static const struct real plain_inputs[] = { { 6, STATE_OK }, { 4, STATE_OK }, { 0, STATE_OK } };

static struct real evaluate(const char *text, const struct real *inputs)
{
	struct error err;
	struct formula *formula = formula_compile(text, find_letter, NULL, &err);
	struct real result;

	if (!formula)
		fail_msg("%s", err.cause);
	result = formula_evaluate(formula, inputs);
	formula_free(formula);
	return result;
}

static void follows_the_rules_of_arithmetic(void **state)
{
	static const struct {
		const char *text;
		double number;
	} cases[] = {
		{ "a+b*2", 14 },      { "(a+b)*2", 20 },   { "a-b-1", 1 },	{ "a/b/2", 0.75 },
		{ "a%b", 2 },	      { "2^3^2", 512 },	   { "-b^2", -16 },	{ "2^-1", 0.5 },
		{ "a*-b", -24 },      { "1.E+02*.5", 50 }, { "min(a,b,5)", 4 }, { "max(a,b)+1", 7 },
		{ "SUM(a,b,1)", 11 }, { "avg(a,b)", 5 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct real result = evaluate(cases[i].text, plain_inputs);

		if (result.state != STATE_OK || result.number != cases[i].number)
			fail_msg("%s gave %g", cases[i].text, result.number);
	}
}

static void takes_the_worst_state_of_what_it_uses(void **state)
{
	const struct real inputs[] = { { 6, STATE_OK }, { 4, STATE_SCALED }, { 0, STATE_MISSING } };

	assert_int_equal(evaluate("a*2", inputs).state, STATE_OK);
	assert_int_equal(evaluate("a/b", inputs).state, STATE_SCALED);
	assert_int_equal(evaluate("a/c", inputs).state, STATE_MISSING);
	assert_int_equal(evaluate("max(a,c)", inputs).state, STATE_MISSING);
}

static void a_division_by_zero_anywhere_is_undefined(void **state)
{
	static const char *const texts[] = {
		"a/c", "c/c", "1/(a/c)", "min(a/c,1)", "a%c", "1e999"
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_int_equal(evaluate(texts[i], plain_inputs).state, STATE_UNDEFINED);
}

static void assert_refused(const char *text, const char *cause)
{
	struct error err;

	assert_null(formula_compile(text, find_letter, NULL, &err));
	assert_contains(err.cause, cause);
}

static void mistakes_are_named(void **state)
{
	assert_refused("", "missing at its end");
	assert_refused("(a+b", "')' is missing");
	assert_refused("a+*b", "at '*b'");
	assert_refused("1,5*a", "expected an operator at ',5*a'");
	assert_refused("a/PMC7", "unknown name 'PMC7'");
	assert_refused("median(a)", "median");
}

/* Each level leaves as many operands waiting as the grammar allows. */
static void nesting_and_length_are_limited(void **state)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct formula *formula;
	struct error err;
	size_t depth = 0;

	do {
		buffer_clear(&text);
		for (size_t i = 0; i < depth; i++)
			buffer_add(&text, "min(1,1+1*");
		buffer_add(&text, "1");
		buffer_add_repeated(&text, ')', depth++);
		formula = formula_compile(buffer_string(&text), find_letter, NULL, &err);
		assert_true(!formula || formula_evaluate(formula, plain_inputs).number == 1);
		formula_free(formula);
	} while (formula);
	assert_int_equal(depth - 1, FORMULA_MAX_DEPTH);
	assert_contains(err.cause, "nested");

	buffer_clear(&text);
	buffer_add_repeated(&text, '1', FORMULA_MAX_BYTES + 1);
	assert_refused(buffer_string(&text), "longer than");
}

static void damaged_formulas_give_an_error_or_a_finite_number(void **state)
{
	AUTO_BUFFER struct buffer text = { 0 };
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++) {
		struct error err = { 0 };
		struct formula *formula;

		random_damage(&seed, span_of("1.E-06*(a+max(b,c,2)^-2)/(a%b-c)"), &text);
		formula = formula_compile(buffer_string(&text), find_letter, NULL, &err);
		if (formula)
			assert_true(isfinite(formula_evaluate(formula, plain_inputs).number));
		else
			assert_true(err.cause[0]);
		formula_free(formula);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(follows_the_rules_of_arithmetic),
		cmocka_unit_test(takes_the_worst_state_of_what_it_uses),
		cmocka_unit_test(a_division_by_zero_anywhere_is_undefined),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(nesting_and_length_are_limited),
		cmocka_unit_test(damaged_formulas_give_an_error_or_a_finite_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
