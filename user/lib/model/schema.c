#include "lib/model/schema.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/model/known_fields.h"

static const char *const common_inputs[INPUT_FIRST_FIELD] = {
	[INPUT_TIME] = "time",
	[INPUT_INVERSE_CLOCK] = "inverseClock",
	[INPUT_SOCKETS] = "num_sockets",
	[INPUT_NUMA_DOMAINS] = "num_numadomains",
};

static char *copy_or_null(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

struct schema *schema_new(const char *scope, const char *name, const struct field *fields,
			  size_t field_count)
{
	struct schema *schema = xcalloc(1, sizeof(*schema));

	schema->scope = xstrdup(scope);
	schema->traits = scope_find(scope);
	schema->name = copy_or_null(name);
	for (size_t i = 0; i < field_count; i++)
		schema_add_field(schema, &fields[i]);
	return schema;
}

void schema_free(struct schema *schema)
{
	if (!schema)
		return;
	for (size_t i = 0; i < schema->field_count; i++) {
		free((char *)schema->fields[i].name);
		free((char *)schema->fields[i].unit);
		free((char *)schema->fields[i].at_most);
		free((char *)schema->fields[i].counter);
		free((char *)schema->fields[i].encoding);
		if (schema->limits)
			formula_free(schema->limits[i]);
	}
	for (size_t i = 0; i < schema->metric_count; i++) {
		free(schema->metrics[i].name);
		free(schema->metrics[i].text);
		formula_free(schema->metrics[i].formula);
	}
	free(schema->limits);
	free(schema->fields);
	free(schema->metrics);
	free(schema->scope);
	free(schema->name);
	free(schema);
}

void schema_add_field(struct schema *schema, const struct field *field)
{
	struct field copy = *field;

	known_field_complete(schema->scope, &copy);
	copy.name = xstrdup(field->name);
	copy.unit = copy_or_null(copy.unit);
	copy.at_most = copy_or_null(copy.at_most);
	copy.counter = copy_or_null(field->counter);
	copy.encoding = copy_or_null(field->encoding);
	schema->fields = xreallocarray(schema->fields, schema->field_count + 1, sizeof(copy));
	schema->fields[schema->field_count++] = copy;
}

static int find_common_input(struct span name)
{
	for (int i = 0; i < INPUT_FIRST_FIELD; i++)
		if (span_is_any_case(name, common_inputs[i]))
			return i;
	return -1;
}

static int find_input_by_name(const void *context, struct span name)
{
	const struct schema *schema = context;

	for (size_t i = 0; i < schema->field_count; i++)
		if (span_is(name, schema->fields[i].name))
			return INPUT_FIRST_FIELD + (int)i;
	return find_common_input(name);
}

struct formula *schema_compile(const struct schema *schema, const char *text, struct error *err)
{
	return formula_compile(text, find_input_by_name, schema, err);
}

void schema_complete(struct schema *schema)
{
	struct error err;

	for (size_t i = 0; i < schema->field_count; i++) {
		schema->fields[i].is_alarm =
			schema->traits->alarms &&
			fnmatch(schema->traits->alarms, schema->fields[i].name, FNM_EXTMATCH) == 0;
		if (!schema->fields[i].at_most)
			continue;
		if (!schema->limits)
			schema->limits = xcalloc(schema->field_count, sizeof(struct formula *));
		schema->limits[i] = schema_compile(schema, schema->fields[i].at_most, &err);
	}
}

/* A counter that has options, as PMC0:EDGEDETECT, is also known without them. */
static int find_input(const void *context, struct span name)
{
	const struct schema *schema = context;
	int common = find_common_input(name);

	if (common >= 0)
		return common;
	for (size_t i = 0; i < schema->field_count; i++) {
		const char *counter = schema->fields[i].counter;

		if (counter && strncasecmp(counter, name.data, name.length) == 0 &&
		    (counter[name.length] == '\0' || counter[name.length] == ':'))
			return INPUT_FIRST_FIELD + (int)i;
	}
	return -1;
}

static void append_metric(struct schema *schema, const char *name, const char *text,
			  struct formula *formula)
{
	schema->metrics =
		xreallocarray(schema->metrics, schema->metric_count + 1, sizeof(struct metric));
	schema->metrics[schema->metric_count++] =
		(struct metric){ xstrdup(name), xstrdup(text), formula };
}

int schema_add_metric(struct schema *schema, const char *name, const char *formula,
		      struct error *err)
{
	struct formula *compiled;

	if (schema->metric_count == SCHEMA_METRICS_MAX)
		return error_set(err, "split the group", "more than %d metrics",
				 SCHEMA_METRICS_MAX);
	compiled = formula_compile(formula, find_input, schema, err);
	if (!compiled)
		return -1;
	append_metric(schema, name, formula, compiled);
	return 0;
}

void schema_add_precomputed_metric(struct schema *schema, const char *name, const char *formula)
{
	struct error err;

	/* No formula has this text, so the schema equals none whose rows are narrower. */
	append_metric(schema, name, "(as stated",
		      formula ? formula_compile(formula, find_input, schema, &err) : NULL);
	schema->precomputed_count++;
}

int schema_find_field(const struct schema *schema, const char *name)
{
	for (size_t i = 0; i < schema->field_count; i++)
		if (strcmp(schema->fields[i].name, name) == 0)
			return (int)i;
	return -1;
}

static bool same_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_field(const struct field *x, const struct field *y)
{
	return same_text(x->name, y->name) && same_text(x->counter, y->counter) &&
	       same_text(x->encoding, y->encoding) && x->kind == y->kind &&
	       x->decimals == y->decimals && x->across == y->across &&
	       same_text(x->unit, y->unit) && same_text(x->at_most, y->at_most);
}

static bool same_but_for_fields(const struct schema *a, const struct schema *b)
{
	if (!same_text(a->scope, b->scope) || !same_text(a->name, b->name) ||
	    a->metric_count != b->metric_count)
		return false;
	for (size_t i = 0; i < a->metric_count; i++)
		if (!same_text(a->metrics[i].name, b->metrics[i].name) ||
		    !same_text(a->metrics[i].text, b->metrics[i].text))
			return false;
	return true;
}

bool schema_equal(const struct schema *a, const struct schema *b)
{
	if (a == b)
		return true;
	if (a->field_count != b->field_count || !same_but_for_fields(a, b))
		return false;
	for (size_t i = 0; i < a->field_count; i++)
		if (!same_field(&a->fields[i], &b->fields[i]))
			return false;
	return true;
}

bool schema_extends(const struct schema *wide, const struct schema *narrow)
{
	size_t found = 0;

	/* Other events may have had other shares of the counters, so they are another group. */
	if (wide->field_count <= narrow->field_count || wide->traits->is_group ||
	    wide->precomputed_count || !same_but_for_fields(wide, narrow))
		return false;
	for (size_t i = 0; i < wide->field_count && found < narrow->field_count; i++)
		found += same_field(&wide->fields[i], &narrow->fields[found]);
	return found == narrow->field_count;
}
