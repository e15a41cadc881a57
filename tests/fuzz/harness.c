#include "harness.h"

#include <sanitizer/common_interface_defs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "lib/base/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz((struct span){ (const char *)data, size });
	return 0;
}

size_t take_choice(struct span *input, size_t count)
{
	unsigned char byte;

	if (!input->length)
		return 0;
	byte = (unsigned char)(input->data[0] - '0');
	*input = span_after(*input, 1);
	return byte % count;
}

/* Standard error is closed, to be rid of the program's messages. The sanitizer has a copy. */
void broken(const char *condition, const char *file, int line)
{
	__sanitizer_report_error_summary(xasprintf("%s:%d: not true: %s", file, line, condition));
	abort();
}

struct memory_file memory_file_of(struct span content)
{
	struct memory_file file = { .fd = memfd_create("fuzz", MFD_CLOEXEC) };

	require(file.fd >= 0 && fd_write_all(file.fd, content) == 0);
	snprintf(file.path, sizeof(file.path), "/dev/fd/%d", file.fd);
	return file;
}

void memory_file_close(struct memory_file *file)
{
	fd_close(&file->fd);
}
