#pragma once

#include <sys/ioctl.h>

struct terminal_size {
	int rows, columns;
};

/* Zeros if `fd` is no terminal, or one of no known size. */
static inline struct terminal_size terminal_size(int fd)
{
	struct winsize size = { 0 };

	ioctl(fd, TIOCGWINSZ, &size);
	return (struct terminal_size){ size.ws_row, size.ws_col };
}
