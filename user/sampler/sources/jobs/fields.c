#include "sampler/sources/jobs/fields.h"

#include <ctype.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"

static const struct field own_fields[JOB_FIELD_FIRST_EVENT] = {
	[JOB_FIELD_CPU_TIME] = { .name = JOB_CPU_TIME, .decimals = 9 },
	/* As a peak it stays in a total, though a restarted sampler does not know it. */
	[JOB_FIELD_START] = { .name = JOB_START, .kind = FIELD_PEAK, .decimals = 3 },
	[JOB_FIELD_END] = { .name = JOB_END, .kind = FIELD_LEVEL, .decimals = 3 },
	[JOB_FIELD_OWNER] = { .name = JOB_OWNER, .kind = FIELD_LEVEL },
	[JOB_FIELD_CPUS] = { .name = JOB_CPUS, .kind = FIELD_LEVEL },
	[JOB_FIELD_MEMORY] = { .name = JOB_MEMORY, .kind = FIELD_LEVEL },
	[JOB_FIELD_MEMORY_PEAK] = { .name = JOB_MEMORY_PEAK, .kind = FIELD_PEAK },
	[JOB_FIELD_MEMORY_LIMIT] = { .name = JOB_MEMORY_LIMIT, .kind = FIELD_LEVEL },
	[JOB_FIELD_READ] = { .name = JOB_READ },
	[JOB_FIELD_WRITTEN] = { .name = JOB_WRITTEN },
};

static const struct field late_fields[JOB_LATE_FIRST_USAGE] = {
	[JOB_LATE_THROTTLED] = { .name = JOB_THROTTLED, .decimals = 6 },
	[JOB_LATE_QUOTA] = { .name = JOB_CPU_QUOTA, .kind = FIELD_LAST, .decimals = 3 },
};

/* Groups give different events the same counter, so from the second on it is G2_PMC0. */
static void add_counter_prefix(struct buffer *out, size_t group)
{
	if (group)
		buffer_printf(out, "G%zu_", group + 1);
}

/* A name that an earlier group has used gets its group's name in front. The caller frees it. */
static char *unique_name(const struct schema *job, const struct schema *group, const char *name)
{
	bool is_taken = schema_find_field(job, name) >= 0;

	for (size_t i = 0; i < job->metric_count; i++)
		is_taken |= strcmp(job->metrics[i].name, name) == 0;
	return is_taken ? xasprintf("%.60s %.190s", group->name, name) : xstrdup(name);
}

static size_t add_field(struct schema *job, const struct schema *group, size_t group_index,
			struct field field)
{
	AUTO_FREE char *name = unique_name(job, group, field.name);
	AUTO_BUFFER struct buffer counter = { 0 };

	if (field.counter) {
		add_counter_prefix(&counter, group_index);
		buffer_add(&counter, field.counter);
		field.counter = buffer_string(&counter);
	}
	field.name = name;
	schema_add_field(job, &field);
	return job->field_count - 1;
}

static bool is_counter(const struct schema *group, const char *word)
{
	for (size_t i = 0; word[0] && i < group->field_count; i++) {
		const char *counter = group->fields[i].counter;

		if (counter &&
		    span_is_any_case((struct span){ counter, strcspn(counter, ":") }, word))
			return true;
	}
	return false;
}

static void add_metric(struct schema *job, const struct schema *group, size_t group_index,
		       const struct metric *metric)
{
	AUTO_FREE char *name = unique_name(job, group, metric->name);
	AUTO_BUFFER struct buffer formula = { 0 };
	struct error err;

	for (const char *at = metric->text; *at;) {
		struct span word = { at, 0 };
		AUTO_FREE char *text = NULL;

		while (isalnum((unsigned char)at[word.length]) || at[word.length] == '_')
			word.length++;
		text = span_dup(word);
		if (is_counter(group, text))
			add_counter_prefix(&formula, group_index);
		word.length += !word.length;
		buffer_add_span(&formula, word);
		at += word.length;
	}
	/* This fails for a metric that needs a socket's events, and so a job does not have it. */
	schema_add_metric(job, name, buffer_string(&formula), &err);
}

static bool is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static void add_group(struct schema *job, const struct event_group *counted, size_t group_index,
		      struct job_event *events)
{
	const struct schema *group = counted->schema;
	size_t fields[SCHEMA_FIELDS_MAX] = { 0 };

	for (size_t i = 0; i < counted->group->event_count; i++) {
		const struct event *event = &counted->group->events[i];

		if (event->shared)
			continue;
		if (!fields[event->field])
			fields[event->field] =
				add_field(job, group, group_index, group->fields[event->field]);
		events[i] = (struct job_event){ fields[event->field], group_index, event->field,
						is_clock(&event->attr) };
	}
}

struct schema *job_schema_new(const struct event_set *set, struct job_event *events,
			      struct error *err)
{
	size_t fields = JOB_FIELD_FIRST_EVENT + JOB_LATE_FIELDS, metrics = 0;
	struct schema *job;

	for (size_t i = 0; i < set->group_count; i++) {
		fields += set->groups[i].schema->field_count;
		metrics += set->groups[i].schema->metric_count;
	}
	if (fields > SCHEMA_FIELDS_MAX || metrics > SCHEMA_METRICS_MAX) {
		error_format(err, "count fewer groups at once",
			     "with --jobs, all groups together can have %d events and %d metrics",
			     SCHEMA_FIELDS_MAX - JOB_FIELD_FIRST_EVENT - JOB_LATE_FIELDS,
			     SCHEMA_METRICS_MAX);
		return NULL;
	}
	job = schema_new(JOB_SCOPE, NULL, own_fields, JOB_FIELD_FIRST_EVENT);
	for (size_t i = 0; i < set->group_count; i++) {
		const struct event_group *counted = &set->groups[i];

		add_group(job, counted, i, events + counted->first_event);
		for (size_t m = 0; m < counted->schema->metric_count; m++)
			add_metric(job, counted->schema, i, &counted->schema->metrics[m]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(late_fields); i++)
		schema_add_field(job, &late_fields[i]);
	task_usage_add_fields(job, JOB_FILE_READ, JOB_FILE_WRITTEN);
	return job;
}
