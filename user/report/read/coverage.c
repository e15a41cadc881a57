#include "report/read/coverage.h"

#include <stdlib.h>

#include "report/read/labels.h"
#include "report/read/periods.h"

/*
 * One sampler at a time writes a file, so times that repeat within it, or within a run that goes
 * on in the next file, come from a step of the wall clock and are no second count.
 */
struct node {
	struct periods earlier;
	struct periods present; /* from `file` and those that it continues */
	struct file_id file;
	uint64_t end_ms;
};

static void close_present(struct node *node)
{
	for (size_t i = 0; i < node->present.count; i++)
		periods_add(&node->earlier, node->present.items[i]);
	periods_settle(&node->earlier);
	node->present.count = 0;
}

bool coverage_claim(struct coverage *coverage, const struct sample *sample, struct file_id file)
{
	struct period period = { sample->record->start_ms, sample->record->end_ms };
	struct node *node;

	buffer_clear(&coverage->key);
	if (coverage->group_by)
		labels_name_group(coverage->group_by, sample->path, sample->host, &coverage->key);
	buffer_add(&coverage->key, sample->run->boot_id);
	buffer_add_char(&coverage->key, ' ');
	buffer_add(&coverage->key, sample->host);
	node = index_item(&coverage->nodes, buffer_span(&coverage->key), sizeof(*node));
	if (memcmp(&node->file, &file, sizeof(file)) != 0 && period.start_ms != node->end_ms)
		close_present(node);
	node->file = file;
	if (period.start_ms < period.end_ms && periods_cover_ms(&node->earlier, period))
		return false;
	periods_add(&node->present, period);
	node->end_ms = period.end_ms;
	return true;
}

static void free_node(void *item)
{
	struct node *node = item;

	periods_free(&node->earlier);
	periods_free(&node->present);
	free(node);
}

void coverage_free(struct coverage *coverage)
{
	index_free(&coverage->nodes, free_node);
	buffer_free(&coverage->key);
}
