#include "lib/base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/base/utf8.h"

void error_format(struct error *err, const char *cure, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->cause, sizeof(err->cause), format, args);
	va_end(args);
	error_set_cure(err, "%s", cure ? cure : "");
}

void error_set_cure(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->cure, sizeof(err->cure), format, args);
	va_end(args);
}

void error_prefix(struct error *err, const char *format, ...)
{
	struct error inner = *err;
	char context[sizeof(err->cause)];
	va_list args;

	va_start(args, format);
	vsnprintf(context, sizeof(context), format, args);
	va_end(args);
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
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	line[utf8_copy_printable(span_of(line), line)] = '\0';
	if (diversion)
		diversion(diversion_context, line);
	else
		fprintf(stderr, "bpfsample: %s\n", line);
}
