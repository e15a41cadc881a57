/* bpfsample compare: two inputs, row by row. */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "report/compare/command.h"
#include "report/compare/notes.h"
#include "report/compare/print.h"
#include "report/compare/repeats.h"
#include "report/import/cells.h"

struct settings {
	enum row_format format;
	double tolerance_percent; /* negative if none was given */
	bool whole, repeats;
	struct selection selection;
};

static int option_percent(void *target, const char *text, struct error *err)
{
	AUTO_FREE char *padded = xasprintf("%s%s", text[0] == '.' ? "0" : "", text);
	struct span rest = span_of(padded);
	long double percent;

	if (!cell_number(span_trim(span_take_until(&rest, '%')), &percent) || percent < 0 ||
	    rest.length)
		return error_set(err, "write it as 1 or 0.5", "'%s' is no percentage", text);
	*(double *)target = (double)percent;
	return 0;
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option_spec options[] = {
	{ 0, "format", "FORMAT", "text (default), csv or json", option_row_format,
	  SETTING(format) },
	{ 0, "tolerance", "PERCENT", "exit with 1 if a row differs by more", option_percent,
	  SETTING(tolerance_percent) },
	{ 0, "whole", NULL, "take all of each input, even if they overlap in time", option_flag,
	  SETTING(whole) },
	{ 0, "repeats", NULL,
	  "each input holds repeated runs: test the means' difference;\nthe default for folders with labels",
	  option_flag, SETTING(repeats) },
	SELECTION_OPTIONS(SETTING(selection)),
	{ 0 },
};

static const struct command_spec command = {
	.name = "bpfsample compare",
	.usage = "Usage: bpfsample compare [OPTIONS] A B\n\n"
		 "Sets the totals of two inputs side by side, what differs most first. Each is a\n"
		 "file or folder that 'bpfsample report' can read, or - for standard input.",
	.options = options,
	.epilogue =
		"PATTERN is a name, a shell pattern, or a list of them with commas. A metric may go by\n"
		"either side's name.",
};

static void tell_of_nothing_in_common(const struct side sides[2])
{
	const char *cure = "see what each holds with 'bpfsample report --total --format csv'";

	if (sides[0].totals.hosts.count > 1 || sides[1].totals.hosts.count > 1)
		cure = "hosts are matched by name, so name a file of each, or label paths as HOST:node07";
	notice("%s and %s have no row in common; %s", sides[0].path, sides[1].path, cure);
}

static void print(enum row_format format, const struct side sides[2],
		  const struct matching *matching)
{
	AUTO_BUFFER struct buffer notes = { 0 };
	struct span rest, line;
	struct output out = output_to(NULL);

	compare_add_notes(sides, matching, &notes);
	if (format == ROW_TEXT) {
		for (size_t i = 0; i < 2; i++) {
			buffer_printf(&out.text, "%c: ", "AB"[i]);
			buffer_add_printable(&out.text, sides[i].path);
			buffer_add_char(&out.text, '\n');
		}
		buffer_printf(&out.text, "%s\n", buffer_string(&notes));
	} else {
		for (rest = buffer_span(&notes); span_take_line(&rest, &line);)
			notice("%.*s", SPAN_ARG(line));
	}
	compare_print(matching, format, &out);
	output_close(&out);
}

static int check_tolerance(const struct matching *matching, double tolerance_percent)
{
	const struct pair *first = NULL;
	size_t count = 0;

	for (size_t i = 0; tolerance_percent >= 0 && i < matching->common_count; i++) {
		if (matching->pairs[i].sure_percent > tolerance_percent && !count++)
			first = &matching->pairs[i];
	}
	if (!first)
		return 0;
	notice("%zu of %zu rows differ by more than %g%%, above all %.*s", count,
	       matching->common_count, tolerance_percent, SPAN_ARG(first->sides[0]->metric));
	return -1;
}

static int compare(const struct settings *settings, struct side sides[2])
{
	struct matching matching = { 0 };
	int result = 0;

	for (size_t i = 0; i < 2; i++) {
		int status = side_read(&sides[i]);

		if (status < 0 && !sides[i].totals.hosts.count)
			return -1;
		result |= status;
	}
	sides_align(sides, settings->whole);
	totals_settle(&sides[0].totals);
	totals_settle(&sides[1].totals);
	matching_make(&matching, sides);
	if (matching.common_count) {
		print(settings->format, sides, &matching);
		result |= check_tolerance(&matching, settings->tolerance_percent);
	} else {
		tell_of_nothing_in_common(sides);
		result = -1;
	}
	matching_free(&matching);
	return result;
}

static int compare_repeats_or_totals(const struct settings *settings, struct side sides[2])
{
	enum repeats_result result = REPEATS_TOO_FEW;

	if (settings->repeats || (!settings->whole && repeats_are_likely(sides[0].path) &&
				  repeats_are_likely(sides[1].path)))
		result = repeats_compare(sides, settings->format, settings->tolerance_percent);
	if (result != REPEATS_TOO_FEW)
		return result == REPEATS_DONE ? 0 : -1;
	if (!settings->repeats)
		return compare(settings, sides);
	notice("--repeats needs two runs or more on each side; name folders that hold them");
	return -1;
}

int compare_command(int argc, char **argv)
{
	struct settings settings = { .tolerance_percent = -1 };
	struct arguments arguments = options_parse(&command, argc, argv, &settings);
	struct string_list *paths = &arguments.operands;
	struct catalog catalog = { 0 };
	struct figure_rows figures;
	struct side sides[2];
	int result;

	for (char **word = arguments.after_dashes; word && *word; word++)
		string_list_add(paths, *word);
	if (paths->count != 2)
		usage_error(&command, "it takes two inputs, not %zu", paths->count);
	if (strcmp(paths->items[0], "-") == 0 && strcmp(paths->items[1], "-") == 0)
		usage_error(&command, "only one input can be standard input");
	/* A tolerance is for what was counted, unless figures are asked for. */
	figure_rows_init(&figures, &settings.selection, settings.tolerance_percent < 0);
	for (size_t i = 0; i < 2; i++)
		sides[i] = (struct side){ .path = paths->items[i],
					  .selection = &settings.selection,
					  .catalog = &catalog,
					  .figures = &figures };
	result = compare_repeats_or_totals(&settings, sides);
	side_free(&sides[0]);
	side_free(&sides[1]);
	figure_rows_free(&figures);
	catalog_free(&catalog);
	selection_free(&settings.selection);
	free(paths->items);
	return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
