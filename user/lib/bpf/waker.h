/* Raises SIGIO when a BPF ring buffer wakes its reader, which the ring cannot do itself. */
#pragma once

struct waker;

/* Starts a thread. NULL on failure, with errno set. */
struct waker *waker_new(int ring_fd);
void waker_free(struct waker *waker);
