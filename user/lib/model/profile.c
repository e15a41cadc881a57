#include "lib/model/profile.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"

__asm__(".pushsection .rodata.binary_kinds, \"a\"\n"
	".globl binary_kinds\n"
	".hidden binary_kinds\n"
	"binary_kinds: .incbin \"user/lib/model/binary_kinds.txt\"\n"
	".byte 0\n"
	".popsection");

extern const char binary_kinds[];

static const char *const kind_names[] = {
	[BINARY_OTHER] = "other", [BINARY_MPI] = "mpi",	      [BINARY_OPENMP] = "openmp",
	[BINARY_MATHS] = "maths", [BINARY_KERNEL] = "kernel", [BINARY_UNKNOWN] = "unknown",
};

void profile_name_format(const struct profile_name *parts, char name[NAME_MAX_BYTES + 1])
{
	char tail[NAME_MAX_BYTES];
	size_t job_length;

	snprintf(tail, sizeof(tail), "/%.*s/%llu/%.*s", SPAN_ARG(parts->process),
		 (unsigned long long)parts->pid, SPAN_ARG(parts->binary));
	job_length = MIN(parts->job.length, NAME_MAX_BYTES - strlen(tail));
	memcpy(name, parts->job.data, job_length);
	memcpy(name + job_length, tail, strlen(tail) + 1);
}

/* Takes what follows the last slash off the end of `rest`, and that slash too. */
static bool take_last_part(struct span *rest, struct span *part)
{
	const char *slash = memrchr(rest->data, '/', rest->length);

	if (!slash)
		return false;
	*part = span_after(*rest, (size_t)(slash + 1 - rest->data));
	rest->length -= part->length + 1;
	return true;
}

bool profile_name_parse(const char *name, struct profile_name *parts)
{
	struct span pid;

	parts->job = job_id_of(name);
	if (!name[parts->job.length])
		return false;
	parts->process = span_of(name + parts->job.length + 1);
	return take_last_part(&parts->process, &parts->binary) &&
	       take_last_part(&parts->process, &pid) && span_to_u64(pid, &parts->pid);
}

static bool any_matches(struct span patterns, const char *name)
{
	char pattern[NAME_MAX_BYTES + 1];
	struct span word;

	/* No pattern starts with a wildcard, so the first letter rules most of them out. */
	while ((word = span_take_word(&patterns)).length)
		if ((word.data[0] == name[0] || word.data[0] == '\\') &&
		    span_copy(word, pattern, sizeof(pattern)) && fnmatch(pattern, name, 0) == 0)
			return true;
	return false;
}

enum binary_kind binary_kind_of(struct span binary)
{
	struct span rest = span_of(binary_kinds), line;
	char name[NAME_MAX_BYTES + 1];

	span_copy(binary, name, sizeof(name));
	while (span_take_line(&rest, &line)) {
		struct span word = span_take_word(&line);

		for (size_t kind = 0; kind < ARRAY_SIZE(kind_names); kind++)
			if (span_is(word, kind_names[kind]) && any_matches(line, name))
				return (enum binary_kind)kind;
	}
	return BINARY_OTHER;
}
