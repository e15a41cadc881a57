#include "lib/base/json.h"
#include "sampler/node/formats.h"

static void add_item(struct json *json, const char *key, const struct item *item)
{
	bool is_list = item->kind == ITEM_LIST;

	if (item->kind == ITEM_NUMBER) {
		buffer_add(json_value(json, key), item->text);
	} else if (item->kind == ITEM_TEXT) {
		json_text(json, key, item->text);
	} else {
		json_open(json, key, is_list ? '[' : '{');
		item_for_each (child, item)
			add_item(json, is_list ? NULL : child->key, child);
		json_close(json, is_list ? ']' : '}');
	}
}

void format_info_json(const struct item *node, struct buffer *out)
{
	add_item(&(struct json){ .out = out, .indent = 2 }, NULL, node);
	buffer_add_char(out, '\n');
}
