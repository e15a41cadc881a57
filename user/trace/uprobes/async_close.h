/* Closes descriptors in the background: taking probes away waits for RCU, tens of ms each time. */
#pragma once

struct closer *closer_start(void);

void closer_add(struct closer *closer, int fd);

/* Nothing is closed from the return of closer_pause to its closer_resume. Pauses nest. */
void closer_pause(struct closer *closer);
void closer_resume(struct closer *closer);

/* Returns when all is closed, paused or not, and frees the closer. */
void closer_finish(struct closer *closer);
