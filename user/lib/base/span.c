#include "lib/base/span.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "lib/base/alloc.h"

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static struct span skip_blanks(struct span text)
{
	while (text.length && is_blank(text.data[0]))
		text = span_after(text, 1);
	return text;
}

bool span_equals_any_case(struct span a, struct span b)
{
	return a.length == b.length && strncasecmp(a.data, b.data, a.length) == 0;
}

bool span_is_any_case(struct span text, const char *word)
{
	return span_equals_any_case(text, span_of(word));
}

struct span span_trim(struct span text)
{
	text = skip_blanks(text);
	while (text.length && is_blank(text.data[text.length - 1]))
		text.length--;
	return text;
}

struct span span_take_until(struct span *rest, char separator)
{
	const char *found = rest->length ? memchr(rest->data, separator, rest->length) : NULL;
	struct span taken = { rest->data, found ? (size_t)(found - rest->data) : rest->length };

	if (rest->length)
		*rest = span_after(*rest, taken.length + (found ? 1 : 0));
	return taken;
}

bool span_lists(struct span list, char separator, const char *item)
{
	do {
		if (span_is(span_take_until(&list, separator), item))
			return true;
	} while (list.length);
	return false;
}

bool span_take_line(struct span *rest, struct span *line)
{
	if (!rest->length)
		return false;
	*line = span_take_until(rest, '\n');
	if (line->length && line->data[line->length - 1] == '\r')
		line->length--;
	return true;
}

struct span span_take_word(struct span *rest)
{
	struct span text = skip_blanks(*rest);
	struct span word = { text.data, 0 };

	while (word.length < text.length && !is_blank(text.data[word.length]))
		word.length++;
	*rest = word.length ? span_after(text, word.length) : text;
	return word;
}

bool span_take_u64(struct span *rest, uint64_t *number)
{
	struct span text = skip_blanks(*rest);
	uint64_t sum = 0;
	size_t digits = 0;

	for (; digits < text.length; digits++) {
		unsigned digit = (unsigned char)text.data[digits] - (unsigned)'0';

		if (digit > 9)
			break;
		if (__builtin_mul_overflow(sum, 10, &sum) ||
		    __builtin_add_overflow(sum, digit, &sum))
			return false;
	}
	if (!digits)
		return false;
	*rest = span_after(text, digits);
	*number = sum;
	return true;
}

bool span_to_u64(struct span text, uint64_t *number)
{
	return span_take_u64(&text, number) && text.length == 0;
}

bool span_to_number(struct span text, uint64_t *number)
{
	char digits[24], *end;

	if (!span_starts(text, "0x") && !span_starts(text, "0X"))
		return span_to_u64(text, number);
	if (!span_copy(text, digits, sizeof(digits)))
		return false;
	errno = 0;
	*number = strtoull(digits, &end, 16);
	return !*end && !errno;
}

char *span_dup(struct span text)
{
	char *copy = xcalloc(text.length + 1, 1);

	span_copy(text, copy, text.length + 1);
	return copy;
}

bool span_copy(struct span text, char *out, size_t size)
{
	size_t length = text.length < size ? text.length : size - 1;

	if (length)
		memcpy(out, text.data, length);
	out[length] = '\0';
	return length == text.length;
}

static const char *find_line(struct span text, size_t from, struct span key)
{
	while (from < text.length) {
		const char *found =
			memmem(text.data + from, text.length - from, key.data, key.length);

		if (!found || found == text.data || found[-1] == '\n')
			return found;
		from = (size_t)(found - text.data) + 1;
	}
	return NULL;
}

bool span_find_number(struct span text, size_t *from, const char *key, uint64_t *number)
{
	const char *line = find_line(text, *from, span_of(key));
	struct span rest;

	if (!line)
		line = find_line(text, 0, span_of(key));
	if (!line)
		return false;
	rest = span_after(text, (size_t)(line - text.data) + strlen(key));
	/* At the very end, the number may have been cut. */
	if (!span_take_u64(&rest, number) || !rest.length)
		return false;
	*from = (size_t)(rest.data - text.data);
	return true;
}
