/* `bpfsample groups`: lists the groups, or explains one. */
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/directory.h"
#include "lib/base/options.h"
#include "lib/pmu/data.h"
#include "lib/pmu/definition.h"
#include "lib/pmu/event_names.h"
#include "lib/pmu/group_file.h"
#include "lib/pmu/machine.h"
#include "sampler/commands.h"

struct settings {
	const struct cpu_model *model;
	bool user_only;
	bool list_events;
};

static int option_model(void *target, const char *text, struct error *err)
{
	const struct cpu_model **chosen = target;
	AUTO_BUFFER struct buffer names = { 0 };

	*chosen = cpu_model_find(span_of(text));
	if (*chosen)
		return 0;
	for (const struct cpu_model *model = cpu_models; model->type_name; model++)
		buffer_printf(&names, "%s%s", names.length ? ", " : "", model->name);
	error_format(err, NULL, "unknown CPU model '%s'", text);
	error_set_cure(err, "the models are %s", buffer_string(&names));
	return -1;
}

static const struct option_spec options[] = {
	{ 0, "cpu", "MODEL", "for another CPU, such as haswell, icelake-sp or zen3", option_model,
	  offsetof(struct settings, model) },
	{ 0, "user", NULL, "as when counting user mode only", option_flag,
	  offsetof(struct settings, user_only) },
	{ 0, "events", NULL, "list the CPU's event names instead", option_flag,
	  offsetof(struct settings, list_events) },
	{ 0 },
};

static const struct command_spec command = {
	.name = "bpfsample groups",
	.usage = "Usage: bpfsample groups [OPTIONS] [GROUP]\n"
		 "Lists this CPU's groups, or explains a group, a group file or a list of events.",
	.options = options,
};

/* Text from a user's file must not steer the terminal. */
static void print_text(const char *text)
{
	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		putchar((*c < ' ' && *c != '\n') || *c == 0x7f ? '?' : *c);
}

static void print_events(const struct group *group)
{
	const struct schema *schema = group->schema;
	int counter_width = 0, name_width = 0;

	for (size_t i = 0; i < schema->field_count; i++) {
		counter_width = MAX(counter_width, (int)strlen(schema->fields[i].counter));
		name_width = MAX(name_width, (int)strlen(schema->fields[i].name));
	}
	puts("\nEvents:");
	for (size_t i = 0; i < group->event_count; i++) {
		const struct event *event = &group->events[i];
		const struct field *field = &schema->fields[event->field];

		if (i == 0 || event->field != event[-1].field)
			printf("  %-*s  %-*s  %s%s\n", counter_width, field->counter, name_width,
			       field->name, field->encoding,
			       event->uncountable ? "  (missing: cannot tell user from kernel)" :
						    "");
	}
}

static void print_metrics(const struct schema *schema)
{
	int width = 0;

	for (size_t i = 0; i < schema->metric_count; i++)
		width = MAX(width, (int)strlen(schema->metrics[i].name));
	if (schema->metric_count)
		puts("\nMetrics:");
	for (size_t i = 0; i < schema->metric_count; i++)
		printf("  %-*s  %s\n", width, schema->metrics[i].name, schema->metrics[i].text);
}

static int explain(const struct machine *machine, const char *argument)
{
	struct error err;
	struct group *group;
	enum event_result result = group_resolve_on(machine, argument, &group, &err);

	if (result != EVENT_OK) {
		if (result == EVENT_NO_PMU && machine->model->type_name)
			error_set_cure(&err, "add --cpu %s to see it all the same",
				       machine->model->name);
		error_print(&err);
		return EXIT_FAILURE;
	}
	printf("Group %s%s", group->schema->name, group->summary ? ": " : "");
	print_text(group->summary ? group->summary : "");
	putchar('\n');
	print_events(group);
	print_metrics(group->schema);
	if (group->description) {
		putchar('\n');
		print_text(group->description);
		putchar('\n');
	}
	group_free(group);
	return EXIT_SUCCESS;
}

static void list_group(const struct machine *machine, const char *name, const char *argument,
		       struct buffer *refused)
{
	struct error err;
	struct group *group;

	if (group_resolve_on(machine, argument, &group, &err) == EVENT_OK) {
		printf("  %-12s ", name);
		print_text(group->summary ? group->summary : "");
		putchar('\n');
	} else {
		/* The line starts with the group's name already. A file's path is kept. */
		AUTO_FREE char *context = xasprintf("group %s: ", name);

		buffer_printf(refused, "  %-12s %s\n", name,
			      err.cause + (span_starts(span_of(err.cause), context) ?
						   strlen(context) :
						   0));
	}
	group_free(group);
}

static void list_user_groups(const struct machine *machine, struct buffer *refused)
{
	AUTO_FREE char *folder = group_file_folder(machine->model);
	AUTO_DIRECTORY struct directory files = directory_list(NULL, "%s", folder);

	for (int i = 0; i < files.count; i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", folder, files.entries[i]->d_name);
		AUTO_FREE char *name = group_file_name(path);

		if (strcmp(strrchr(path, '.'), ".txt") == 0)
			list_group(machine, name, path, refused);
	}
}

static void list_groups(const struct machine *machine)
{
	AUTO_BUFFER struct buffer refused = { 0 };
	struct error err;
	struct group *default_group;

	printf("Groups for the CPU model %s:\n", machine->model->name);
	for (struct data_file file = { 0 }; data_next("groups", &file);) {
		AUTO_DEFINITION struct definition def = { 0 };
		AUTO_FREE char *name = span_dup(file.name);

		if (definition_parse_builtin(file.text, machine->model, &def, &err) == 0 &&
		    def.is_for_model)
			list_group(machine, name, name, &refused);
	}
	list_user_groups(machine, &refused);
	if (refused.length) {
		puts("\nNot countable here:");
		print_text(buffer_string(&refused));
	}
	if (group_resolve_on(machine, NULL, &default_group, &err) == EVENT_OK)
		printf("\nThe default is %s.\n", default_group->schema->name);
	group_free(default_group);
}

static void list_events(const struct cpu_model *model)
{
	struct table_row row;

	for (struct span rest = event_table(model); event_table_take(&rest, &row);)
		if (cpu_model_in(model, row.models))
			printf("%-48.*s %.*s\n", SPAN_ARG(row.name), SPAN_ARG(row.code));
}

/* Without privilege, sysfs still tells most of what can be counted. */
static void go_without_trials_if_denied(struct machine *machine)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_CPU_CLOCK };
	int code = machine->try_event(&attr, sched_getcpu());

	if (code != EACCES && code != EPERM)
		return;
	machine->try_event = NULL;
	notice("no privilege to try the events; run as root to see which really open");
}

int groups_command(int argc, char **argv)
{
	struct settings settings = { 0 };
	struct arguments arguments = options_parse(&command, argc, argv, &settings);
	const char *argument = arguments.operands.count ? arguments.operands.items[0] : NULL;
	AUTO_MACHINE struct machine machine = { .model = settings.model,
						.on_paper = true,
						.user_only = settings.user_only };
	int status = EXIT_SUCCESS;

	free((void *)arguments.operands.items);
	if (arguments.operands.count > !settings.list_events || arguments.after_dashes)
		usage_error(&command, "it takes one group at most, and none with --events");
	if (!settings.model) {
		machine = machine_detect(settings.user_only);
		go_without_trials_if_denied(&machine);
	}
	if (settings.list_events)
		list_events(machine.model);
	else if (argument)
		status = explain(&machine, argument);
	else
		list_groups(&machine);
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	notice("cannot write the output: %s", strerror(errno));
	return EXIT_FAILURE;
}
