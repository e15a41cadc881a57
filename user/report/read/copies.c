#include "report/read/copies.h"

#include <stdlib.h>

/* What was given of it. Its size does not grow with the records. */
struct stretch {
	uint64_t start_ms, end_ms;
	uint64_t last_sequence;
};

void copies_start(struct copies *copies, struct span key)
{
	copies->stretch = index_item(&copies->stretches, key, sizeof(struct stretch));
	copies->is_same_stretch = !copies->stretch->end_ms;
}

bool copies_repeats(struct copies *copies, const struct input *input, uint64_t line_number,
		    const struct sample *sample)
{
	const struct record *rec = sample->record;
	struct stretch *given = copies->stretch;

	if (given->end_ms && sample->sequence <= given->last_sequence &&
	    rec->start_ms >= given->start_ms && rec->end_ms <= given->end_ms) {
		if (!copies->has_told)
			input_notice(input, line_number,
				     "left out, here and further on, the records that this file "
				     "holds twice");
		return copies->has_told = copies->is_same_stretch = true;
	}
	/* A later copy of a log is longer. */
	if (copies->is_same_stretch && rec->end_ms > given->end_ms)
		*given = (struct stretch){ given->end_ms ? given->start_ms : rec->start_ms,
					   rec->end_ms, sample->sequence };
	return false;
}

void copies_free(struct copies *copies)
{
	index_free(&copies->stretches, free);
}
