/* The description for people: the JSON's keys, with sizes and rates in handy units. */
#include "lib/base/alloc.h"
#include "sampler/node/formats.h"

#define INDENT 3
#define LINE_WIDTH 100

/* A key's ending says how its number is shown. */
static const struct unit {
	const char *ending;
	double step;
	const char *format;
	const char *names[6];
} units[] = {
	{ "_bytes", 1024, "%.5g %s", { "B", "KiB", "MiB", "GiB", "TiB", "PiB" } },
	{ "_hz", 1000, "%.6g %s", { "Hz", "kHz", "MHz", "GHz" } },
};

static const struct unit *unit_of(const struct item *item)
{
	const char *ending = strrchr(item->key, '_');

	for (size_t i = 0; ending && item->kind == ITEM_NUMBER && i < ARRAY_SIZE(units); i++)
		if (strcmp(ending, units[i].ending) == 0)
			return &units[i];
	return NULL;
}

static size_t label_length(const struct item *item)
{
	const struct unit *unit = unit_of(item);

	return strlen(item->key) - (unit ? strlen(unit->ending) : 0);
}

static void add_label(struct buffer *out, const struct item *item)
{
	AUTO_FREE char *label = span_dup((struct span){ item->key, label_length(item) });

	buffer_add_printable(out, label);
}

static void add_value(struct buffer *out, const struct item *item)
{
	const struct unit *unit = unit_of(item);
	double number = (double)item->number;
	size_t power = 0;

	if (!unit) {
		buffer_add_printable(out, item->text);
		return;
	}
	for (;
	     number >= unit->step && power + 1 < ARRAY_SIZE(unit->names) && unit->names[power + 1];
	     power++)
		number /= unit->step;
	buffer_printf(out, unit->format, number, unit->names[power]);
}

/* Adds the rest of a line from `column` on. Long text wraps and is indented to that column. */
static void add_wrapped(struct buffer *out, struct span text, size_t column)
{
	size_t room = column < LINE_WIDTH ? LINE_WIDTH - column : 0;

	while (text.length > room) {
		const char *blank = memrchr(text.data, ' ', room + 1) ?:
					    memchr(text.data, ' ', text.length);

		if (!blank)
			break;
		buffer_add_span(out, (struct span){ text.data, (size_t)(blank - text.data) });
		buffer_add_char(out, '\n');
		buffer_add_repeated(out, ' ', column);
		text = span_after(text, (size_t)(blank - text.data) + 1);
	}
	buffer_add_span(out, text);
	buffer_add_char(out, '\n');
}

/* An entry's values share a line. */
static void format_entry(const struct item *entry, size_t margin, struct buffer *out)
{
	AUTO_BUFFER struct buffer line = { 0 };

	item_for_each (field, entry) {
		if (!item_is_value(field))
			continue;
		buffer_add(&line, line.length ? ", " : "");
		if (strcmp(field->key, "name") != 0) {
			add_label(&line, field);
			buffer_add_char(&line, ' ');
		}
		add_value(&line, field);
	}
	buffer_add_repeated(out, ' ', margin);
	buffer_add(out, "- ");
	add_wrapped(out, buffer_span(&line), margin + 2);
	item_for_each (field, entry)
		if (!item_is_value(field))
			format_members(field, margin + INDENT, out);
}

static void format_member(const struct item *member, size_t margin, size_t label_width,
			  struct buffer *out)
{
	AUTO_BUFFER struct buffer value = { 0 };

	buffer_add_repeated(out, ' ', margin);
	add_label(out, member);
	buffer_add_char(out, ':');
	if (item_is_value(member)) {
		buffer_add_repeated(out, ' ', label_width - label_length(member) + 1);
		add_value(&value, member);
		add_wrapped(out, buffer_span(&value), margin + label_width + 2);
	} else {
		buffer_add_char(out, '\n');
		format_members(member, margin + INDENT, out);
	}
}

void format_members(const struct item *object, size_t margin, struct buffer *out)
{
	size_t label_width = 0;

	item_for_each (member, object)
		if (item_is_value(member) && label_length(member) > label_width)
			label_width = label_length(member);
	item_for_each (member, object) {
		if (object->kind == ITEM_LIST)
			format_entry(member, margin, out);
		else
			format_member(member, margin, label_width, out);
	}
}

void format_info_text(const struct item *node, struct buffer *out)
{
	item_for_each (section, node) {
		format_member(section, 0, label_length(section), out);
		buffer_add(out, section->next ? "\n" : "");
	}
}
