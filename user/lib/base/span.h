/* A view of text that someone else owns, and the ways to take it apart. Not NUL-terminated. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct span {
	const char *data;
	size_t length;
};

/* For "%.*s". */
#define SPAN_ARG(span) (int)(span).length, (span).data

static inline struct span span_of(const char *text)
{
	return (struct span){ text, strlen(text) };
}

static inline struct span span_after(struct span text, size_t skipped)
{
	return (struct span){ text.data + skipped, text.length - skipped };
}

static inline bool span_starts(struct span text, const char *prefix)
{
	size_t length = strlen(prefix);

	return text.length >= length && memcmp(text.data, prefix, length) == 0;
}

static inline bool span_equals(struct span a, struct span b)
{
	return a.length == b.length && (!a.length || memcmp(a.data, b.data, a.length) == 0);
}

static inline bool span_is(struct span text, const char *word)
{
	return text.length == strlen(word) && span_starts(text, word);
}

bool span_equals_any_case(struct span a, struct span b);
bool span_is_any_case(struct span text, const char *word);

/* Without blanks, tabs and line ends on either side. */
struct span span_trim(struct span text);

/* Takes what stands before the next `separator`, or all that is left, off `rest`. */
struct span span_take_until(struct span *rest, char separator);

/* True if `item` is one of those that `separator` divides the list into. */
bool span_lists(struct span list, char separator, const char *item);

/* Takes the next line, without its LF or CRLF. False when nothing is left. */
bool span_take_line(struct span *rest, struct span *line);

/* Takes the next blank-separated word; empty when there is none. */
struct span span_take_word(struct span *rest);

/* Takes leading blanks and a decimal number. False, and nothing taken, if none fits 64 bits. */
bool span_take_u64(struct span *rest, uint64_t *number);

/* True if the whole of `text` is one decimal number. */
bool span_to_u64(struct span text, uint64_t *number);

/* The same for one that may also be hexadecimal, with 0x. */
bool span_to_number(struct span text, uint64_t *number);

/*
 * The number after `key`, which must start a line. The search begins at `*from` and leaves it after
 * the number, so that asking in the file's order reads the text once.
 */
bool span_find_number(struct span text, size_t *from, const char *key, uint64_t *number);

/* A NUL-terminated copy that the caller frees. */
char *span_dup(struct span text);

/* Copies with a NUL. False if it had to be cut. */
bool span_copy(struct span text, char *out, size_t size);
