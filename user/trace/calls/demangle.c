#include "trace/calls/demangle.h"

#include "lib/base/buffer.h"

/* libiberty's allocation helpers have the names of ours, so only its callback form can be used. */
#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Enterprise Linux */
#endif

static void add_piece(const char *text, size_t length, void *out)
{
	buffer_add_span(out, (struct span){ text, length });
}

char *demangle(const char *name, bool with_parameters)
{
	AUTO_BUFFER struct buffer plain = { 0 };
	int options = DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0);

	return span_dup(cplus_demangle_v3_callback(name, options, add_piece, &plain) ?
				buffer_span(&plain) :
				span_of(name));
}
