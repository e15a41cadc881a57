/* The values of options. What can be printed again must then read back the same. */
#include "../groups.h"
#include "lib/base/clock.h"
#include "lib/base/cpuset.h"
#include "lib/base/options.h"
#include "report/import/cells.h"
#include "report/read/labels.h"
#include "report/read/moment.h"
#include "report/read/selection.h"
#include "sampler/jobs/layout.h"
#include "sampler/writer/log_name.h"

#define YEAR_10000_MS 253402300800000

static void try_interval(const char *text)
{
	struct error err;
	uint64_t ns;

	if (option_interval(&ns, text, &err) == 0)
		require(ns >= 10 * NS_PER_MS && ns <= 3600 * NS_PER_S);
}

static void try_number(const char *text)
{
	long double number;
	struct error err;
	uint64_t count;

	if (option_count(&count, text, &err) == 0)
		require(count && cell_number(span_trim(span_of(text)), &number) && number == count);
	if (cell_number(span_of(text), &number))
		value_of_number(number, 9);
}

static void try_cpus(const char *text)
{
	AUTO_BUFFER struct buffer printed = { 0 };
	struct cpuset cpus, again;

	if (!cpuset_parse(span_of(text), &cpus))
		return;
	cpuset_format(&cpus, &printed);
	require(cpuset_parse(buffer_span(&printed), &again));
	require(memcmp(&cpus, &again, sizeof(cpus)) == 0);
}

static void try_time(const char *text)
{
	AUTO_BUFFER struct buffer printed = { 0 };
	struct moment moment, again;
	struct error err;

	if (option_moment(&moment, text, &err) < 0 || moment.ms >= YEAR_10000_MS)
		return;
	buffer_add_time(&printed, moment.ms);
	require(option_moment(&again, buffer_string(&printed), &err) == 0 && again.ms == moment.ms);
}

static void try_events(const char *text)
{
	AUTO_DEFINITION struct definition def = { 0 };
	struct error err;

	if (definition_parse_list(span_of(text), &def, &err) == 0)
		build_and_check("CUSTOM", &def);
}

static void try_log_name(const char *text)
{
	AUTO_BUFFER struct buffer path = { 0 };
	struct error err;

	if (log_name_expand(text, "a/b", 1700000000, &path, &err) == 0)
		require(!strchr(buffer_string(&path), '/') == !strchr(text, '/'));
	log_name_has_changing_folder(text);
}

static void try_jobs(const char *text)
{
	const char *pattern;
	struct error err;

	option_jobs(&pattern, text, &err);
}

/* As a pattern, as a label and as a path with labels. */
static void try_selection(const char *text)
{
	struct selection selection = { 0 };
	struct error err;
	struct span value;

	if (option_list(&selection.hosts, text, &err) == 0)
		require(selection_has_host(&selection, text));
	selection_has_host(&selection, "node07");
	if (option_label(&selection.labels, text, &err) == 0)
		selection_has_path(&selection, "NN:16-PPN:8/API:POSIX#HOST:node07.txt");
	labels_find(text, span_of("NN"), &value);
	selection_free(&selection);
}

static void (*const parsers[])(const char *text) = {
	try_interval, try_number,   try_cpus, try_time,
	try_events,   try_log_name, try_jobs, try_selection,
};

void fuzz(struct span input)
{
	size_t choice = take_choice(&input, ARRAY_SIZE(parsers));
	AUTO_FREE char *text = span_dup(input);

	parsers[choice](text);
}
