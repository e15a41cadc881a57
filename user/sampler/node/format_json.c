#include "lib/base/json.h"
#include "sampler/node/formats.h"

#define INDENT 2

static void start_line(struct buffer *out, size_t margin)
{
	buffer_add_char(out, '\n');
	buffer_add_repeated(out, ' ', margin);
}

static void add_item(struct buffer *out, const struct item *item, size_t margin)
{
	if (item->kind == ITEM_NUMBER) {
		buffer_add(out, item->text);
		return;
	}
	if (item->kind == ITEM_TEXT) {
		json_add_string(out, span_of(item->text));
		return;
	}
	buffer_add(out, item->kind == ITEM_LIST ? "[" : "{");
	item_for_each (child, item) {
		start_line(out, margin + INDENT);
		if (item->kind == ITEM_OBJECT) {
			json_add_string(out, span_of(child->key));
			buffer_add(out, ": ");
		}
		add_item(out, child, margin + INDENT);
		buffer_add(out, child->next ? "," : "");
	}
	start_line(out, margin);
	buffer_add(out, item->kind == ITEM_LIST ? "]" : "}");
}

void format_info_json(const struct item *node, struct buffer *out)
{
	add_item(out, node, 0);
	buffer_add_char(out, '\n');
}
