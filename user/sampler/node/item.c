#include "sampler/node/item.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"

static struct item *make(enum item_kind kind, const char *key, struct span text)
{
	struct item *item = xcalloc(1, sizeof(*item));

	*item = (struct item){ .kind = kind, .key = xstrdup(key), .text = span_dup(text) };
	return item;
}

static struct item *append(struct item *parent, struct item *child)
{
	*(parent->last ? &parent->last->next : &parent->first) = child;
	parent->last = child;
	child->next = NULL;
	return child;
}

static struct item *find_child(const struct item *parent, struct span key)
{
	struct item *child = parent->first;

	while (child && !span_is(key, child->key))
		child = child->next;
	return child;
}

struct item *item_new(void)
{
	return make(ITEM_OBJECT, "", span_of(""));
}

void item_free(struct item *item)
{
	for (struct item *child = item->first, *next; child; child = next) {
		next = child->next;
		item_free(child);
	}
	free(item->key);
	free(item->text);
	free(item);
}

static struct item *find_or_add(struct item *parent, enum item_kind kind, const char *key)
{
	return find_child(parent, span_of(key)) ?: append(parent, make(kind, key, span_of("")));
}

struct item *item_object(struct item *parent, const char *key)
{
	return find_or_add(parent, ITEM_OBJECT, key);
}

struct item *item_list(struct item *parent, const char *key)
{
	return find_or_add(parent, ITEM_LIST, key);
}

struct item *item_add_entry(struct item *list)
{
	return append(list, item_new());
}

static void set_number(struct item *item, uint64_t number)
{
	char digits[NUMBER_MAX];

	free(item->text);
	item->text = span_dup((struct span){ digits, format_u64(digits, number) });
	item->number = number;
}

/* Compares all members but the last one of `tallied`, which is its count. */
static bool is_alike(const struct item *tallied, const struct item *entry)
{
	const struct item *a = tallied->first, *b = entry->first;

	for (; a != tallied->last && b; a = a->next, b = b->next)
		if (strcmp(a->key, b->key) != 0 || strcmp(a->text, b->text) != 0)
			return false;
	return a == tallied->last && !b;
}

void item_tally(struct item *list, struct item *entry)
{
	for (struct item *tallied = list->first; tallied; tallied = tallied->next) {
		if (is_alike(tallied, entry)) {
			set_number(tallied->last, tallied->last->number + 1);
			item_free(entry);
			return;
		}
	}
	item_add_number(append(list, entry), "count", 1);
}

void item_add_span(struct item *object, const char *key, struct span text)
{
	text = span_trim(text);
	if (text.length && !find_child(object, span_of(key)))
		append(object, make(ITEM_TEXT, key, text));
}

void item_add_text(struct item *object, const char *key, const char *text)
{
	item_add_span(object, key, span_of(text));
}

void item_add_number(struct item *object, const char *key, uint64_t number)
{
	if (!find_child(object, span_of(key)))
		set_number(append(object, make(ITEM_NUMBER, key, span_of(""))), number);
}

void item_add_nonzero(struct item *object, const char *key, uint64_t number)
{
	if (number)
		item_add_number(object, key, number);
}

void item_prune(struct item *parent)
{
	struct item *child = parent->first;

	parent->first = parent->last = NULL;
	for (struct item *next; child; child = next) {
		next = child->next;
		item_prune(child);
		if (item_is_value(child) || child->first)
			append(parent, child);
		else
			item_free(child);
	}
}

const struct item *item_find(const struct item *parent, const char *path)
{
	for (struct span rest = span_of(path); parent && rest.length;)
		parent = find_child(parent, span_take_until(&rest, '.'));
	return parent;
}

const char *item_text(const struct item *parent, const char *path)
{
	const struct item *item = item_find(parent, path);

	return item ? item->text : "";
}

uint64_t item_number(const struct item *parent, const char *path)
{
	const struct item *item = item_find(parent, path);

	return item ? item->number : 0;
}
