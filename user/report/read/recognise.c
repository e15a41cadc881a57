#include "report/read/recognise.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/log/output_file.h"

/* The first lines that formats/text.c writes above such tables. */
static const char *const report_headings[] = {
	"Interval",
	"Interval, user mode only",
	"Interval of *",
	"Interval*, *[0-9].[0-9][0-9][0-9] s*",
	"Total*, *[0-9] record*",
	"Total*, *[0-9] host*",
	"Since the boot*",
};

static bool is_text_report(struct span head)
{
	AUTO_FREE char *first_line = span_dup(span_trim(span_take_until(&head, '\n')));

	for (size_t i = 0; i < ARRAY_SIZE(report_headings); i++)
		if (fnmatch(report_headings[i], first_line, 0) == 0)
			return true;
	return false;
}

bool recognise_measurements(struct input *input)
{
	return input_recognise(input) &&
	       !(input->kind == &likwid_input && is_text_report(lines_ahead(&input->lines)));
}

int recognise_file(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct catalog catalog = { 0 };
	struct input input = {
		.path = path, .lines.fd = fd, .catalog = &catalog, .is_quiet = true
	};
	bool found = fd >= 0 && recognise_measurements(&input);

	input_close(&input);
	catalog_free(&catalog);
	return found ? HOLDS_MEASUREMENTS : 0;
}
