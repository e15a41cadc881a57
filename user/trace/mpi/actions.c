#include "trace/mpi/actions.h"

#include <errno.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/number.h"

#define FLUSH_BYTES (1 << 16)

/* SimGrid's codes for byte, short, int and double. */
static const struct unit units[] = { { 1, 6 }, { 2, 3 }, { 4, 1 }, { 8, 0 } };

bool unit_choose(int64_t largest, int64_t bits, struct unit *unit)
{
	for (size_t i = 0; i < ARRAY_SIZE(units) && bits % units[i].bytes == 0; i++) {
		*unit = units[i];
		if (largest / unit->bytes <= INT32_MAX)
			return true;
	}
	return false;
}

uint64_t unit_bytes(uint64_t type)
{
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if ((uint64_t)units[i].type == type)
			return (uint64_t)units[i].bytes;
	return 1;
}

static void flush(struct actions *actions)
{
	AUTO_BUFFER struct buffer whole = { 0 };
	struct span text = buffer_span(&actions->text);
	size_t done = 0;

	for (size_t i = 0; i < actions->gap_count; i++) {
		struct gap *gap = &actions->gaps[i];

		buffer_add_span(&whole, (struct span){ text.data + done, gap->offset - done });
		buffer_add_span(&whole, buffer_span(&gap->line));
		buffer_free(&gap->line);
		done = gap->offset;
	}
	buffer_add_span(&whole, span_after(text, done));
	if (actions->fd >= 0 && !actions->write_errno &&
	    fd_write_all(actions->fd, buffer_span(&whole)) < 0)
		actions->write_errno = errno;
	actions->gap_count = 0;
	buffer_clear(&actions->text);
}

static void add_line(struct buffer *text, int rank, const char *name, const int64_t *numbers,
		     size_t count)
{
	buffer_add_u64(text, (uint64_t)rank);
	buffer_add_char(text, ' ');
	buffer_add(text, name);
	for (size_t i = 0; i < count; i++) {
		buffer_add_char(text, ' ');
		buffer_add_u64(text, (uint64_t)numbers[i]);
	}
	buffer_add_char(text, '\n');
}

static void write_compute(struct actions *actions)
{
	if (actions->compute)
		add_line(&actions->text, actions->rank, "compute",
			 &(int64_t){ (int64_t)actions->compute }, 1);
	actions->compute = 0;
}

void action_write(struct actions *actions, const char *name, const int64_t *numbers, size_t count)
{
	write_compute(actions);
	add_line(&actions->text, actions->rank, name, numbers, count);
	if (actions->text.length >= FLUSH_BYTES && !actions->open_gaps)
		flush(actions);
}

size_t actions_leave_gap(struct actions *actions)
{
	write_compute(actions);
	*ARRAY_APPEND(actions->gaps, actions->gap_count, actions->gap_capacity) =
		(struct gap){ .offset = actions->text.length };
	actions->open_gaps++;
	return actions->gap_count - 1;
}

void actions_fill_gap(struct actions *actions, size_t gap, const char *name, const int64_t *numbers,
		      size_t count)
{
	add_line(&actions->gaps[gap].line, actions->rank, name, numbers, count);
	actions->open_gaps--;
}

int actions_finish(struct actions *actions)
{
	flush(actions);
	buffer_free(&actions->text);
	free(actions->gaps);
	return actions->write_errno;
}
