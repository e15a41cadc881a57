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
		buffer_add(&whole, gap->line ? gap->line : "");
		free(gap->line);
		done = gap->offset;
	}
	buffer_add_span(&whole, span_after(text, done));
	if (actions->fd >= 0 && !actions->write_errno &&
	    fd_write_all(actions->fd, buffer_span(&whole)) < 0)
		actions->write_errno = errno;
	actions->gap_count = 0;
	buffer_clear(&actions->text);
}

static void add_name(struct buffer *text, int rank, const char *name)
{
	buffer_add_u64(text, (uint64_t)rank);
	buffer_add_char(text, ' ');
	buffer_add(text, name);
}

static void add_number(struct buffer *text, int64_t number)
{
	buffer_add_char(text, ' ');
	buffer_add_u64(text, (uint64_t)number);
}

static void write_compute(struct actions *actions)
{
	if (!actions->compute)
		return;
	add_name(&actions->text, actions->rank, "compute");
	add_number(&actions->text, (int64_t)actions->compute);
	buffer_add_char(&actions->text, '\n');
	actions->compute = 0;
}

void action_begin(struct actions *actions, const char *name)
{
	write_compute(actions);
	add_name(&actions->text, actions->rank, name);
}

void action_add(struct actions *actions, int64_t number)
{
	add_number(&actions->text, number);
}

void action_end(struct actions *actions)
{
	buffer_add_char(&actions->text, '\n');
	if (actions->text.length >= FLUSH_BYTES && !actions->open_gaps)
		flush(actions);
}

void action_write(struct actions *actions, const char *name, const int64_t *numbers, size_t count)
{
	action_begin(actions, name);
	for (size_t i = 0; i < count; i++)
		action_add(actions, numbers[i]);
	action_end(actions);
}

size_t actions_leave_gap(struct actions *actions)
{
	write_compute(actions);
	actions->gaps = array_reserve(actions->gaps, &actions->gap_capacity, actions->gap_count + 1,
				      sizeof(*actions->gaps));
	actions->gaps[actions->gap_count] = (struct gap){ actions->text.length, NULL };
	actions->open_gaps++;
	return actions->gap_count++;
}

void actions_fill_gap(struct actions *actions, size_t gap, const char *name, const int64_t *numbers,
		      size_t count)
{
	AUTO_BUFFER struct buffer line = { 0 };

	add_name(&line, actions->rank, name);
	for (size_t i = 0; i < count; i++)
		add_number(&line, numbers[i]);
	buffer_add_char(&line, '\n');
	actions->gaps[gap].line = span_dup(buffer_span(&line));
	actions->open_gaps--;
}

int actions_finish(struct actions *actions)
{
	flush(actions);
	buffer_free(&actions->text);
	free(actions->gaps);
	return actions->write_errno;
}
