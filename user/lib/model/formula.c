#include "lib/model/formula.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"

/* Each level of nesting leaves at most four operands waiting: f(a, b + c * d ^ (...)). */
#define STACK_MAX (4 * (FORMULA_MAX_DEPTH + 1))

enum operation { PUSH, ADD, SUBTRACT, MULTIPLY, DIVIDE, MODULO, POWER, MINIMUM, MAXIMUM };

/* Where a step's right operand comes from. */
enum operand { STACK, NUMBER, INPUT };

struct step {
	enum operation operation;
	enum operand operand;
	int input;
	double number;
};

/* In postfix order. */
struct formula {
	struct step *steps;
	size_t count;
};

struct parser {
	const char *at;
	unsigned depth;
	struct formula *formula;
	size_t capacity;
	formula_lookup *lookup;
	const void *context;
	struct error *err;
};

/* Each takes any number of arguments. */
static const struct function {
	const char *name;
	enum operation fold;
	bool divide_by_count;
} functions[] = {
	{ "min", MINIMUM, false }, { "max", MAXIMUM, false }, { "sum", ADD, false },
	{ "avg", ADD, true },	   { "mean", ADD, true },
};

static int parse_sum(struct parser *parser);

static void emit(struct parser *parser, struct step step)
{
	struct formula *formula = parser->formula;

	*ARRAY_APPEND(formula->steps, formula->count, parser->capacity) = step;
}

static void emit_operation(struct parser *parser, enum operation operation)
{
	struct formula *formula = parser->formula;

	/* An operand that has just been pushed is taken directly, which saves a step. */
	if (formula->count && formula->steps[formula->count - 1].operation == PUSH)
		formula->steps[formula->count - 1].operation = operation;
	else
		emit(parser, (struct step){ .operation = operation, .operand = STACK });
}

static void emit_number(struct parser *parser, double number)
{
	emit(parser, (struct step){ .operation = PUSH, .operand = NUMBER, .number = number });
}

static bool take(struct parser *parser, char c)
{
	if (*parser->at != c)
		return false;
	parser->at++;
	return true;
}

static int expected(struct parser *parser, const char *what)
{
	if (!*parser->at)
		return error_set(parser->err, "complete the formula", "%s is missing at its end",
				 what);
	return error_set(parser->err, "correct the formula", "expected %s at '%.20s'", what,
			 parser->at);
}

static int parse_call(struct parser *parser, struct span name)
{
	const struct function *function = NULL;
	unsigned arguments = 0;

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		if (span_is_any_case(name, functions[i].name))
			function = &functions[i];
	if (!function)
		return error_set(parser->err, "use min, max, sum or avg", "unknown function '%.*s'",
				 SPAN_ARG(name));
	do {
		if (parse_sum(parser) < 0)
			return -1;
		if (arguments++)
			emit_operation(parser, function->fold);
	} while (take(parser, ','));
	if (function->divide_by_count) {
		emit_number(parser, arguments);
		emit_operation(parser, DIVIDE);
	}
	return take(parser, ')') ? 0 : expected(parser, "')'");
}

static int parse_name(struct parser *parser)
{
	struct span name = { parser->at, 0 };
	int input;

	/* A counter's options are part of its name, as in PMC0:THRESHOLD=0x1. */
	while (isalnum((unsigned char)*parser->at) || (*parser->at && strchr("_:=", *parser->at)))
		parser->at++;
	name.length = (size_t)(parser->at - name.data);
	if (take(parser, '('))
		return parse_call(parser, name);
	input = parser->lookup(parser->context, name);
	if (input < 0)
		return error_set(parser->err, "use a counter of the EVENTSET, time or inverseClock",
				 "unknown name '%.*s'", SPAN_ARG(name));
	emit(parser, (struct step){ .operation = PUSH, .operand = INPUT, .input = input });
	return 0;
}

static int parse_operand(struct parser *parser)
{
	char *end;
	double number;

	if (take(parser, '(')) {
		if (parse_sum(parser) < 0)
			return -1;
		return take(parser, ')') ? 0 : expected(parser, "')'");
	}
	if (isalpha((unsigned char)*parser->at) || *parser->at == '_')
		return parse_name(parser);
	number = strtod(parser->at, &end);
	if (end == parser->at || isspace((unsigned char)*parser->at))
		return expected(parser, "a number, a name or '('");
	parser->at = end;
	emit_number(parser, number);
	return 0;
}

/* Signs and powers, which bind to the right. */
static int parse_factor(struct parser *parser)
{
	int result;

	if (++parser->depth > FORMULA_MAX_DEPTH)
		return error_set(parser->err, "simplify the formula",
				 "it is nested more than %d deep", FORMULA_MAX_DEPTH);
	if (take(parser, '-')) {
		emit_number(parser, 0);
		result = parse_factor(parser);
		emit_operation(parser, SUBTRACT);
	} else if (take(parser, '+')) {
		result = parse_factor(parser);
	} else {
		result = parse_operand(parser);
		if (result == 0 && take(parser, '^')) {
			result = parse_factor(parser);
			emit_operation(parser, POWER);
		}
	}
	parser->depth--;
	return result;
}

/* Operands joined, left to right, by `symbols`, which stand for `first` and those after it. */
static int parse_chain(struct parser *parser, const char *symbols, enum operation first,
		       int (*parse_part)(struct parser *))
{
	const char *symbol;

	if (parse_part(parser) < 0)
		return -1;
	while (*parser->at && (symbol = strchr(symbols, *parser->at))) {
		parser->at++;
		if (parse_part(parser) < 0)
			return -1;
		emit_operation(parser, (enum operation)(first + (symbol - symbols)));
	}
	return 0;
}

static int parse_product(struct parser *parser)
{
	return parse_chain(parser, "*/%", MULTIPLY, parse_factor);
}

static int parse_sum(struct parser *parser)
{
	return parse_chain(parser, "+-", ADD, parse_product);
}

struct formula *formula_compile(const char *text, formula_lookup *lookup, const void *context,
				struct error *err)
{
	struct parser parser = { .at = text, .lookup = lookup, .context = context, .err = err };

	if (strlen(text) > FORMULA_MAX_BYTES) {
		error_format(err, "split it into several metrics",
			     "a formula is longer than %d bytes", FORMULA_MAX_BYTES);
		return NULL;
	}
	parser.formula = xcalloc(1, sizeof(*parser.formula));
	if (parse_sum(&parser) == 0 && (!*parser.at || expected(&parser, "an operator") == 0))
		return parser.formula;
	error_prefix(err, "formula '%.80s'", text);
	formula_free(parser.formula);
	return NULL;
}

void formula_free(struct formula *formula)
{
	if (formula)
		free(formula->steps);
	free(formula);
}

int formula_input(const struct formula *formula, size_t place)
{
	for (size_t i = 0; i < formula->count; i++)
		if (formula->steps[i].operand == INPUT && !place--)
			return formula->steps[i].input;
	return -1;
}

static double apply(enum operation operation, double left, double right)
{
	switch (operation) {
	case ADD:
		return left + right;
	case SUBTRACT:
		return left - right;
	case MULTIPLY:
		return left * right;
	case DIVIDE:
		return left / right;
	case MODULO:
		return fmod(left, right);
	case POWER:
		return pow(left, right);
	case MINIMUM:
		return left < right ? left : right;
	default:
		return left > right ? left : right;
	}
}

struct real formula_evaluate(const struct formula *formula, const struct real *inputs)
{
	enum state state = STATE_OK;
	/* Any value that is not finite makes `zero` NAN, or 1/(1/0) would pass for a true 0. */
	double stack[STACK_MAX], top = 0, zero = 0;
	size_t waiting = 0;

	for (size_t i = 0; i < formula->count; i++) {
		const struct step *step = &formula->steps[i];
		double right = step->number;

		if (step->operand == INPUT) {
			right = inputs[step->input].number;
			state = state_worse(state, inputs[step->input].state);
		} else if (step->operand == STACK && waiting) {
			right = top;
			top = stack[--waiting];
		}
		if (step->operation == PUSH) {
			stack[waiting++] = top;
			top = right;
		} else {
			zero = zero * top * right;
			top = apply(step->operation, top, right);
		}
	}
	if (state_has_number(state) && isnan(zero * top))
		state = STATE_UNDEFINED;
	return (struct real){ state_has_number(state) ? top : 0, state };
}
