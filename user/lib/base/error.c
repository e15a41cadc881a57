#include "lib/base/error.h"

#include "lib/base/format.h"
#include "lib/base/utf8.h"

void error_format(struct error *err, const char *cure, const char *format, ...)
{
	FORMAT_INTO(err->cause, format);
	error_set_cure(err, "%s", cure ? cure : "");
}

void error_set_cure(struct error *err, const char *format, ...)
{
	FORMAT_INTO(err->cure, format);
}

void error_prefix(struct error *err, const char *format, ...)
{
	struct error inner = *err;
	char context[sizeof(err->cause)];

	FORMAT_INTO(context, format);
	error_format(err, inner.cure, "%s: %s", context, inner.cause);
}

void error_print(const struct error *err)
{
	notice("%s%s%s", err->cause, err->cure[0] ? "; " : "", err->cure);
}

static __thread void (*diversion)(void *context, const char *line);
static __thread void *diversion_context;

void notice_divert(void (*take)(void *context, const char *line), void *context)
{
	diversion = take;
	diversion_context = context;
}

void notice(const char *format, ...)
{
	char line[sizeof(struct error) + 8];

	FORMAT_INTO(line, format);
	line[utf8_copy_printable(span_of(line), line)] = '\0';
	if (diversion)
		diversion(diversion_context, line);
	else
		fprintf(stderr, "bpfsample: %s\n", line);
}
