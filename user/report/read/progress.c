#include "report/read/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "lib/base/clock.h"

#define FIRST_DELAY_NS NS_PER_S
#define PERIOD_NS (200 * NS_PER_MS)
#define ERASE_LINE "\033[K"

void progress_start(struct progress *progress, uint64_t total_bytes)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	/* The line would overwrite what another program is showing there. */
	bool is_in_background = foreground > 0 && foreground != getpgrp();

	*progress = (struct progress){ .is_wanted = isatty(STDERR_FILENO) && !is_in_background,
				       .total_bytes = total_bytes,
				       .due_ns = monotonic_ns() + FIRST_DELAY_NS };
}

void progress_update(struct progress *progress, uint64_t done_bytes)
{
	if (!progress->is_wanted || monotonic_ns() < progress->due_ns)
		return;
	/* The cursor goes back to the start, so that a message replaces the line. */
	if (progress->total_bytes && done_bytes <= progress->total_bytes)
		fprintf(stderr, ERASE_LINE "bpfsample: read %.0f%% of %.0f MB\r",
			100 * (double)done_bytes / (double)progress->total_bytes,
			(double)progress->total_bytes / 1e6);
	else
		fprintf(stderr, ERASE_LINE "bpfsample: read %.0f MB\r", (double)done_bytes / 1e6);
	progress->is_shown = true;
	progress->due_ns = monotonic_ns() + PERIOD_NS;
}

void progress_end(struct progress *progress)
{
	if (progress->is_shown)
		fputs(ERASE_LINE, stderr);
	progress->is_wanted = progress->is_shown = false;
}
