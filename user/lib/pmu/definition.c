#include "lib/pmu/definition.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/pmu/counter_name.h"
#include "lib/pmu/data.h"

enum section { PREAMBLE, EVENTSET, METRICS, LONG };

struct parser {
	struct definition *def;
	const struct cpu_model *model; /* NULL in a user's file */
	enum section section;
	unsigned line;
	struct error *err;
};

static int parse_lines(struct parser *parser, struct span text);

void definition_free(struct definition *def)
{
	free(def->events);
	free(def->metrics);
	*def = (struct definition){ 0 };
}

/* Names go into the log's lines and tables. */
static int check_name(struct span name, char lowest, struct error *err)
{
	if (name.length > WRITTEN_NAME_MAX)
		return error_set(err, "shorten it", "the name '%.40s...' is longer than %d bytes",
				 name.data, WRITTEN_NAME_MAX);
	for (size_t i = 0; i < name.length; i++)
		if ((unsigned char)name.data[i] < lowest || name.data[i] == 0x7f)
			return error_set(err, "remove it", "the name '%.*s' holds a %s",
					 SPAN_ARG(name),
					 name.data[i] == ' ' ? "blank" : "control character");
	return 0;
}

static int add_event(struct definition *def, struct event_line event, struct error *err)
{
	if (def->event_count == SCHEMA_FIELDS_MAX)
		return error_set(err, "split the group", "more than %d events", SCHEMA_FIELDS_MAX);
	if (check_name(event.event, '!', err) < 0 || check_name(event.counter, '!', err) < 0)
		return -1;
	def->events = xreallocarray(def->events, def->event_count + 1, sizeof(event));
	def->events[def->event_count++] = event;
	return 0;
}

static int parse_event(struct parser *parser, struct span line)
{
	struct event_line event = { .line = parser->line };
	struct span rest = line;

	event.counter = span_take_word(&rest);
	event.event = span_take_word(&rest);
	if (parser->model) {
		event.role = span_take_word(&rest);
		event.optional = span_is(span_take_word(&rest), "optional");
	}
	rest = span_trim(rest);
	if (!event.event.length || (rest.length && rest.data[0] != '#'))
		return error_set(parser->err,
				 "write a counter and an event, as in: PMC0 ICACHE_MISSES",
				 "'%.*s' is no line of an EVENTSET",
				 line.length < 80 ? (int)line.length : 80, line.data);
	return add_event(parser->def, event, parser->err);
}

static struct span last_word(struct span text)
{
	const char *blank = memrchr(text.data, ' ', text.length);

	return blank ? span_after(text, (size_t)(blank + 1 - text.data)) : text;
}

/* Else "CPI FIXC1 / FIXC0" would be a metric "CPI FIXC1 /" that shows FIXC0. */
static bool is_cut_by_blank(const struct metric_line *metric)
{
	struct span before = last_word(metric->name);
	char last = before.data[before.length - 1];

	if (strchr("+-*/^(,", last))
		return true;
	return strchr("+-", metric->formula.data[0]) && last != ']' &&
	       before.length < metric->name.length;
}

static int parse_metric(struct parser *parser, struct span line)
{
	struct definition *def = parser->def;
	struct metric_line metric = { .line = parser->line, .formula = last_word(line) };

	if (metric.formula.length == line.length)
		return error_set(parser->err, "write a name and a formula, as in: CPI FIXC1/FIXC0",
				 "a metric has only one word");
	if (def->metric_count == SCHEMA_METRICS_MAX)
		return error_set(parser->err, "split the group", "more than %d metrics",
				 SCHEMA_METRICS_MAX);
	metric.name = span_trim((struct span){ line.data, line.length - metric.formula.length });
	if (is_cut_by_blank(&metric))
		return error_set(parser->err, "write the formula without blanks",
				 "a blank cuts the formula before '%.*s'",
				 SPAN_ARG(metric.formula));
	if (check_name(metric.name, ' ', parser->err) < 0)
		return -1;
	def->metrics = xreallocarray(def->metrics, def->metric_count + 1, sizeof(metric));
	def->metrics[def->metric_count++] = metric;
	return 0;
}

static int include(const struct parser *parser, struct span name)
{
	struct parser inner = { .def = parser->def, .model = parser->model, .err = parser->err };
	struct data_file file;

	if (!data_find("parts", name, &file))
		return error_set(parser->err, NULL, "there is no part %.*s", SPAN_ARG(name));
	return parse_lines(&inner, file.text);
}

static int parse_line(struct parser *parser, struct span line)
{
	struct span rest = line, word = span_take_word(&rest);
	struct definition *def = parser->def;

	rest = span_trim(rest);
	if (!line.length || line.data[0] == '#')
		return 0;
	if (parser->model && line.data[0] == '@')
		return cpu_model_in(parser->model, span_after(word, 1)) ? parse_line(parser, rest) :
									  0;
	if (parser->model && span_is(word, "INCLUDE"))
		return include(parser, rest);

	/* A metric may be called "Short jumps" or "Long latency loads". */
	if (parser->model && span_is(word, "CPUS"))
		def->is_for_model = cpu_model_in(parser->model, rest);
	else if (parser->section == METRICS ? span_is(word, "SHORT") :
					      span_is_any_case(word, "SHORT"))
		def->summary = rest;
	else if (span_is_any_case(line, "REQUIRE_NOHT"))
		def->needs_smt_off = true;
	else if (span_is_any_case(line, "EVENTSET"))
		parser->section = EVENTSET;
	else if (span_is_any_case(line, "METRICS"))
		parser->section = METRICS;
	else if (span_is_any_case(line, "LONG") && parser->section != PREAMBLE)
		parser->section = LONG;
	else if (parser->section == EVENTSET)
		return parse_event(parser, line);
	else if (parser->section == METRICS)
		return parse_metric(parser, line);
	return 0;
}

/*
 * LIKWID's metrics end at an empty line, so a description may follow without LONG. We allow empty
 * lines between metrics, and know one by a counter in its formula or a [unit] before it.
 */
static bool starts_description(const struct parser *parser, struct span line)
{
	struct span formula = last_word(line);
	struct span name = span_trim((struct span){ line.data, line.length - formula.length });
	struct span rest = line;

	if (parser->model || parser->section != METRICS || !line.length || line.data[0] == '#' ||
	    span_is(span_take_word(&rest), "SHORT") || span_is_any_case(line, "LONG") ||
	    span_is_any_case(line, "EVENTSET") || span_is_any_case(line, "REQUIRE_NOHT"))
		return false;
	if (name.length && name.data[name.length - 1] == ']')
		return false;
	for (rest = line; name.length && rest.length;) {
		struct span word = formula_take_token(&rest);

		/* A counter before an operator is a formula with blanks, which gets its message. */
		if (counter_is_known(word) &&
		    (word.data >= formula.data ||
		     (span_trim(rest).length && strchr("+-*/", span_trim(rest).data[0]))))
			return false;
	}
	return true;
}

static int parse_lines(struct parser *parser, struct span text)
{
	bool after_empty_line = false;
	struct span line;

	for (struct span rest = text; parser->section != LONG && span_take_line(&rest, &line);
	     text = rest) {
		if (after_empty_line && parser->def->metric_count &&
		    starts_description(parser, span_trim(line)))
			break;
		after_empty_line = !span_trim(line).length;
		parser->line++;
		if (parse_line(parser, span_trim(line)) < 0) {
			error_prefix(parser->err, "line %u", parser->line);
			return -1;
		}
	}
	parser->def->description = span_trim(text);
	return 0;
}

int definition_parse_builtin(struct span text, const struct cpu_model *model,
			     struct definition *def, struct error *err)
{
	return parse_lines(&(struct parser){ .def = def, .model = model, .err = err }, text);
}

int definition_parse_file(struct span text, struct definition *def, struct error *err)
{
	if (parse_lines(&(struct parser){ .def = def, .err = err }, text) < 0)
		return -1;
	if (!def->event_count)
		return error_set(
			err, "a group file has a line EVENTSET, then a counter and an event a line",
			"it names no events");
	return 0;
}

/* Commas between the slashes of PMU/TERMS/ belong to the event. */
static struct span take_item(struct span *rest)
{
	struct span item = { rest->data, 0 };

	for (bool in_terms = false; item.length < rest->length; item.length++) {
		if (rest->data[item.length] == ',' && !in_terms)
			break;
		in_terms ^= rest->data[item.length] == '/';
	}
	*rest = span_after(*rest, item.length + (item.length < rest->length));
	return span_trim(item);
}

int definition_parse_list(struct span text, struct definition *def, struct error *err)
{
	while (text.length) {
		struct event_line event = { .event = take_item(&text), .counter = span_of("") };

		for (struct span rest = event.event; span_take_until(&rest, ':'), rest.length;) {
			if (counter_is_known(rest)) {
				event.counter = rest;
				event.event.length -= rest.length + 1;
				break;
			}
		}
		if (event.event.length && add_event(def, event, err) < 0)
			return -1;
	}
	if (!def->event_count)
		return error_set(err, "name a group, a group file or events", "the group is empty");
	return 0;
}
