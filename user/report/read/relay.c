#include "report/read/relay.h"

#include <sys/param.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/threads.h"

/* Handing over less at a time would cost more in wake-ups than it gains. */
#define BATCH_BYTES (128 << 10)
#define WAIT_NS (200 * NS_PER_MS)

/* A sample follows its item, and then what it points to; a message's text follows likewise. */
struct item {
	enum { ITEM_SAMPLE, ITEM_MESSAGE, ITEM_FLAG } kind;
	bool value;
	bool *flag;
	size_t text_bytes;
};

void relay_init(struct relay *relay, size_t most_bytes)
{
	*relay = (struct relay){ .most_bytes = most_bytes,
				 .mutex = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER };
}

void relay_free(struct relay *relay)
{
	pthread_mutex_destroy(&relay->mutex);
	pthread_cond_destroy(&relay->changed);
	buffer_free(&relay->queued);
	buffer_free(&relay->gathered);
}

static size_t aligned(size_t size)
{
	return roundup(size, _Alignof(max_align_t));
}

static void put(struct buffer *out, const void *data, size_t size)
{
	buffer_reserve(out, aligned(size));
	buffer_add_span(out, (struct span){ data, size });
	out->length += aligned(size) - size;
}

static void *take(char **at, size_t size)
{
	void *data = *at;

	*at += aligned(size);
	return data;
}

static size_t value_bytes(const struct block *block)
{
	return block->row_count * schema_width(block->schema) * sizeof(struct value);
}

static void put_record(struct buffer *out, const struct record *rec)
{
	put(out, rec, sizeof(*rec));
	put(out, rec->blocks, rec->block_count * sizeof(struct block));
	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *block = &rec->blocks[i];

		put(out, block->rows, block->row_count * sizeof(struct row));
		put(out, block->values, value_bytes(block));
		put(out, block->means, block->mean_count * sizeof(struct mean));
	}
}

static const struct record *take_record(char **at)
{
	struct record *rec = take(at, sizeof(*rec));

	rec->blocks = take(at, rec->block_count * sizeof(struct block));
	for (size_t i = 0; i < rec->block_count; i++) {
		struct block *block = &rec->blocks[i];

		block->rows = take(at, block->row_count * sizeof(struct row));
		block->values = take(at, value_bytes(block));
		block->means = take(at, block->mean_count * sizeof(struct mean));
	}
	return rec;
}

static void hand_over(struct relay *relay, bool is_last)
{
	LOCK_BLOCK(&relay->mutex);

	while (relay->queued.length >= relay->most_bytes)
		pthread_cond_wait(&relay->changed, &relay->mutex);
	buffer_add_span(&relay->queued, buffer_span(&relay->gathered));
	buffer_clear(&relay->gathered);
	relay->has_ended = is_last;
	pthread_cond_signal(&relay->changed);
}

static void put_item(struct relay *relay, struct item item)
{
	if (relay->gathered.length >= BATCH_BYTES)
		hand_over(relay, false);
	put(&relay->gathered, &item, sizeof(item));
}

void relay_sample(struct relay *relay, const struct sample *sample)
{
	struct buffer *out = &relay->gathered;

	put_item(relay, (struct item){ .kind = ITEM_SAMPLE,
				       .value = sample->unselected == sample->record });
	put(out, sample, sizeof(*sample));
	put(out, sample->steps_text.data, sample->steps_text.length);
	put_record(out, sample->record);
	if (sample->unselected != sample->record)
		put_record(out, sample->unselected);
}

static void receive_sample(char **at, bool is_whole, const struct sink *sink)
{
	struct sample *sample = take(at, sizeof(*sample));

	sample->steps_text.data = take(at, sample->steps_text.length);
	sample->record = take_record(at);
	sample->unselected = is_whole ? sample->record : take_record(at);
	sink->take(sink->context, sample);
}

void relay_flag(struct relay *relay, bool *flag, bool value)
{
	put_item(relay, (struct item){ .kind = ITEM_FLAG, .flag = flag, .value = value });
}

void relay_tell_once(struct relay *relay, bool *told)
{
	relay->told = told;
}

static void put_message(void *context, const char *line)
{
	struct relay *relay = context;
	size_t size = strlen(line) + 1;

	put_item(relay,
		 (struct item){ .kind = ITEM_MESSAGE, .flag = relay->told, .text_bytes = size });
	put(&relay->gathered, line, size);
	relay->told = NULL;
}

void relay_begin(struct relay *relay)
{
	notice_divert(put_message, relay);
}

void relay_end(struct relay *relay)
{
	notice_divert(NULL, NULL);
	hand_over(relay, true);
}

/* False if nothing will follow. */
static bool take_queued(struct relay *relay, struct buffer *items)
{
	uint64_t until_ns = clock_ns(CLOCK_REALTIME) + WAIT_NS;
	struct timespec until = { (time_t)(until_ns / NS_PER_S), (long)(until_ns % NS_PER_S) };

	LOCK_BLOCK(&relay->mutex);
	if (!relay->queued.length && !relay->has_ended)
		pthread_cond_timedwait(&relay->changed, &relay->mutex, &until);
	*items = relay->queued;
	relay->queued = (struct buffer){ 0 };
	pthread_cond_signal(&relay->changed);
	return !relay->has_ended;
}

bool relay_receive(struct relay *relay, const struct sink *sink)
{
	AUTO_BUFFER struct buffer items = { 0 };
	bool goes_on = take_queued(relay, &items);

	for (char *at = items.data; at && at < items.data + items.length;) {
		const struct item *item = take(&at, sizeof(*item));
		const char *text = take(&at, item->text_bytes);

		if (item->kind == ITEM_SAMPLE)
			receive_sample(&at, item->value, sink);
		else if (item->kind == ITEM_MESSAGE && !(item->flag && *item->flag))
			notice("%s", text);
		if (item->flag)
			*item->flag = item->kind == ITEM_MESSAGE || item->value;
	}
	return goes_on;
}
