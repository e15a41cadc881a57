#include "report/read/labels.h"

#include <ctype.h>

#include "lib/base/alloc.h"

/* Not any suffix: the value may be 1.5. In the order in which they are taken off. */
static const char *const suffixes[] = { ".gz", ".txt", ".log", ".csv", ".json", ".out" };

static struct span without_suffixes(struct span name)
{
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		size_t length = strlen(suffixes[i]);

		if (name.length > length &&
		    span_is_any_case(span_after(name, name.length - length), suffixes[i]))
			name.length -= length;
	}
	return name;
}

/* The length of the KEY in "KEY:...", or 0. */
static size_t key_length(struct span text)
{
	size_t length = 0;

	while (length < text.length && (isupper((unsigned char)text.data[length]) ||
					(length && (isdigit((unsigned char)text.data[length]) ||
						    text.data[length] == '_'))))
		length++;
	return length < text.length && text.data[length] == ':' ? length : 0;
}

/* A value may hold a '-', so one ends it only before the next key. */
static struct span take_item(struct span *part)
{
	struct span item = { part->data, 0 };

	for (; item.length < part->length; item.length++) {
		char c = item.data[item.length];

		if (c == '#' || (c == '-' && key_length(span_after(*part, item.length + 1))))
			break;
	}
	*part = span_after(*part, item.length + (item.length < part->length));
	return item;
}

bool labels_next(struct labels *labels)
{
	while (labels->part.length || labels->rest.length) {
		struct span item;

		if (!labels->part.length) {
			labels->part = span_take_until(&labels->rest, '/');
			if (!labels->rest.length)
				labels->part = without_suffixes(labels->part);
		}
		item = take_item(&labels->part);
		labels->key = (struct span){ item.data, key_length(item) };
		if (labels->key.length) {
			labels->value = span_after(item, labels->key.length + 1);
			return true;
		}
	}
	return false;
}

bool labels_find(const char *path, struct span key, struct span *value)
{
	bool found = false;

	for (struct labels labels = { .rest = span_of(path) }; labels_next(&labels);) {
		if (span_equals_any_case(labels.key, key)) {
			*value = labels.value;
			found = true;
		}
	}
	return found;
}

bool labels_take_key(struct span *keys, struct buffer *key)
{
	for (buffer_clear(key); keys->length && !key->length;) {
		struct span typed = span_trim(span_take_until(keys, ','));

		for (size_t i = 0; i < typed.length; i++)
			buffer_add_char(key, (char)toupper((unsigned char)typed.data[i]));
	}
	return key->length;
}

/* As NODE:n07 and RANK:3 do. Such a label sets the hosts of one run apart, and not its repeats. */
static bool names_host(const struct labels *label, const char *host)
{
	struct span rest = span_of(host);

	return span_is_any_case(label->key, LABEL_HOST_KEY) ||
	       span_is_any_case(label->key, LABEL_RANK_KEY) ||
	       span_is_any_case(label->value, host) ||
	       span_equals(label->value, span_take_until(&rest, '.'));
}

void labels_name_case(const char *path, const char *host, struct buffer *name)
{
	for (struct labels labels = { .rest = span_of(path) }; labels_next(&labels);)
		if (!host || !names_host(&labels, host))
			buffer_printf(name, "%.*s:%.*s/", SPAN_ARG(labels.key),
				      SPAN_ARG(labels.value));
}

void labels_name_group(const char *keys, const char *path, const char *host, struct buffer *name)
{
	AUTO_BUFFER struct buffer key = { 0 };
	struct span value;

	for (struct span rest = span_of(keys); labels_take_key(&rest, &key);) {
		buffer_add(name, name->length ? "-" : "");
		buffer_add_span(name, buffer_span(&key));
		buffer_add_char(name, ':');
		if (span_is_any_case(buffer_span(&key), LABEL_HOST_KEY))
			buffer_add(name, host);
		else if (labels_find(path, buffer_span(&key), &value))
			buffer_add_span(name, value);
	}
}
