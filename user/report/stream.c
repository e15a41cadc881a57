#include "report/stream.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "report/input/input.h"

static void take_sample(void *context, const struct sample *sample)
{
	struct stream *stream = context;

	stream->sample_count++;
	stream->sink.take(stream->sink.context, sample);
}

static int read_file(struct stream *stream, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct input input = { .path = path,
			       .lines.fd = fd,
			       .catalog = stream->catalog,
			       .sink = { .take = take_sample, .context = stream } };

	if (fd < 0) {
		notice("cannot open %s: %s", path, strerror(errno));
		return -1;
	}
	if (!input_recognise(&input) && !input.stopped)
		input_refuse_unknown(&input);
	while (input_step(&input))
		;
	input_close(&input);
	return input.failed ? -1 : 0;
}

int stream_read(struct stream *stream)
{
	int result = 0;

	for (size_t i = 0; i < stream->paths.count; i++)
		result |= read_file(stream, stream->paths.items[i]);
	return result;
}
