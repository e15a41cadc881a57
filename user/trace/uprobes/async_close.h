/* Closes descriptors in the background: taking probes away waits for RCU, tens of ms each time. */
#pragma once

struct async_close *async_close_start(void);

void async_close_add(struct async_close *closer, int fd);

/* Nothing is closed from the return of async_close_pause to its async_close_resume. Pauses nest. */
void async_close_pause(struct async_close *closer);
void async_close_resume(struct async_close *closer);

/* Returns when all is closed, paused or not, and frees the closer. */
void async_close_finish(struct async_close *closer);
