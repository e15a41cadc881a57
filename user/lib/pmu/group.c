/* Finds out what a -g argument means. */
#include "lib/pmu/group.h"

#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/pmu/build.h"
#include "lib/pmu/data.h"
#include "lib/pmu/event_names.h"
#include "lib/pmu/group_file.h"

#define DEFAULT_GROUP "ICACHE_LITE"
#define GROUP_WITHOUT_PMU "SOFT"

/* EVENT_UNKNOWN if there is no such group for this CPU model; `err` is set if others have one. */
static enum event_result resolve_builtin(const struct machine *machine, const char *argument,
					 struct group **group, struct error *err)
{
	AUTO_DEFINITION struct definition def = { 0 };
	AUTO_FREE char *name = NULL;
	enum event_result result;
	struct data_file file;

	if (!data_find("groups", span_of(argument), &file))
		return EVENT_UNKNOWN;
	name = span_dup(file.name);
	if (definition_parse_builtin(file.text, machine->model, &def, err) < 0)
		return EVENT_FAILED;
	if (def.is_for_model) {
		result = group_build(machine, name, &def, group, err);
	} else {
		result = EVENT_UNKNOWN;
		error_format(err, "'bpfsample groups' lists those that are",
			     "it is not defined for this CPU (model: %s)", machine->model->name);
		if (!machine->on_paper && !machine->pmus.core_count)
			no_pmu_error(err);
	}
	if (result != EVENT_OK)
		error_prefix(err, "group %s", name);
	return result;
}

static enum event_result resolve_default(const struct machine *machine, struct group **group,
					 struct error *err)
{
	struct machine generic = *machine;
	enum event_result result;
	struct error why;

	generic.model = cpu_model_of_id("");
	result = resolve_builtin(machine, DEFAULT_GROUP, group, &why);
	if (result == EVENT_ABSENT)
		result = resolve_builtin(&generic, DEFAULT_GROUP, group, &why);
	if (result == EVENT_FAILED)
		*err = why;
	if (result == EVENT_OK || result == EVENT_FAILED)
		return result;
	result = resolve_builtin(machine, GROUP_WITHOUT_PMU, group, err);
	if (result != EVENT_OK)
		return result;
	*err = why;
	if (!machine->pmus.core_count) {
		no_pmu_error(err);
		error_set_cure(err, "in a virtual machine, turn the virtual PMU on");
	}
	return EVENT_OK;
}

static enum event_result resolve_file(const struct machine *machine, const char *path,
				      struct group **group, struct error *err)
{
	AUTO_DEFINITION struct definition def = { 0 };
	AUTO_FREE char *name = group_file_name(path);
	AUTO_BUFFER struct buffer text = { 0 };
	enum event_result result = EVENT_FAILED;

	if (group_file_read(path, &text, err) >= 0 &&
	    definition_parse_file(buffer_span(&text), &def, err) >= 0)
		result = group_build(machine, name, &def, group, err);
	if (result != EVENT_OK)
		error_prefix(err, "group file %s", path);
	return result;
}

static enum event_result resolve_list(const struct machine *machine, const char *list,
				      struct group **group, struct error *err)
{
	AUTO_DEFINITION struct definition def = { 0 };
	enum event_result result;

	if (definition_parse_list(span_of(list), &def, err) < 0)
		return EVENT_FAILED;
	result = group_build(machine, "CUSTOM", &def, group, err);
	if (*group)
		(*group)->is_list = true;
	return result;
}

static void unknown_word(const struct machine *machine, const char *word, struct error *err)
{
	struct nearest nearest = { .wanted = word };

	for (struct data_file file = { 0 }; data_next("groups", &file);)
		nearest_offer(&nearest, file.name);
	event_names_offer(machine->model, &nearest);
	error_format(err, "'bpfsample groups' lists the groups", "unknown group or event '%s'",
		     word);
	nearest_suggest(&nearest, err);
}

static bool is_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

/* Built-in names come first, so that a stray file cannot change what they mean. */
static enum event_result resolve_word(const struct machine *machine, const char *word,
				      struct group **group, struct error *err)
{
	enum event_result result = resolve_builtin(machine, word, group, err);
	AUTO_FREE char *folder = NULL;
	AUTO_FREE char *path = NULL;

	if (result != EVENT_UNKNOWN)
		return result;
	if (!err->cause[0]) {
		result = resolve_list(machine, word, group, err);
		if (result != EVENT_UNKNOWN)
			return result;
		unknown_word(machine, word, err);
	}
	folder = group_file_folder(machine->model);
	path = xasprintf("%s/%s.txt", folder, word);
	if (is_file(path))
		return resolve_file(machine, path, group, err);
	return is_file(word) ? resolve_file(machine, word, group, err) : EVENT_UNKNOWN;
}

static bool looks_like_path(const char *argument)
{
	const char *ending = strrchr(argument, '.');

	return strspn(argument, "./~") || (ending && strcasecmp(ending, ".txt") == 0);
}

enum event_result group_resolve_on(const struct machine *machine, const char *argument,
				   struct group **group, struct error *err)
{
	enum event_result result;

	*group = NULL;
	*err = (struct error){ 0 };
	if (!argument)
		return resolve_default(machine, group, err);
	if (looks_like_path(argument) || (strpbrk(argument, ",:/ ") && is_file(argument)))
		result = resolve_file(machine, argument, group, err);
	else if (strpbrk(argument, ",:/"))
		result = resolve_list(machine, argument, group, err);
	else
		result = resolve_word(machine, argument, group, err);
	if (result == EVENT_OK)
		*err = (struct error){ 0 };
	return result;
}

struct group *group_resolve(const char *argument, bool user_only, struct error *err)
{
	AUTO_MACHINE struct machine machine = machine_detect(user_only);
	struct group *group;

	group_resolve_on(&machine, argument, &group, err);
	return group;
}
