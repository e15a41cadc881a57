/*
 * The system description: a tree shaped like its JSON. What is unknown is absent, so adding empty
 * text does nothing, and looking into NULL finds nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/buffer.h"

enum item_kind { ITEM_OBJECT, ITEM_LIST, ITEM_TEXT, ITEM_NUMBER };

struct item {
	enum item_kind kind;
	char *key; /* empty in a list */
	char *text; /* a number's digits too; empty for an object or list */
	uint64_t number;
	struct item *first, *last, *next;
};

#define item_for_each(child, parent) \
	for (const struct item *(child) = item_first(parent); (child); (child) = (child)->next)

static inline const struct item *item_first(const struct item *parent)
{
	return parent ? parent->first : NULL;
}

static inline bool item_is_value(const struct item *item)
{
	return item->kind == ITEM_TEXT || item->kind == ITEM_NUMBER;
}

/* An object with no parent. */
struct item *item_new(void);
void item_free(struct item *item);

/* The object or list of that key, which is made if need be. */
struct item *item_object(struct item *parent, const char *key);
struct item *item_list(struct item *parent, const char *key);

/* A new object at the end of a list. */
struct item *item_add_entry(struct item *list);

/* Takes over an object from item_new, and adds 1 to "count" in the equal entry. */
void item_tally(struct item *list, struct item *entry);

/* Text is trimmed. A key that has a value keeps it, so the best source goes first. */
void item_add_span(struct item *object, const char *key, struct span text);
void item_add_text(struct item *object, const char *key, const char *text);
void item_add_number(struct item *object, const char *key, uint64_t number);

/* For numbers where 0 means unknown. */
void item_add_nonzero(struct item *object, const char *key, uint64_t number);

/* Removes objects and lists that hold nothing. */
void item_prune(struct item *parent);

/* Look-up by a path such as "cpu.model". Where there is nothing: NULL, "" and 0. */
const struct item *item_find(const struct item *parent, const char *path);
const char *item_text(const struct item *parent, const char *path);
uint64_t item_number(const struct item *parent, const char *path);
