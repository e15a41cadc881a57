/* `bpfsample info`. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/options.h"
#include "sampler/node/describe.h"
#include "sampler/node/formats.h"
#include "sampler/node/node.h"

static void add_json(struct json *json, const char *key, const struct item *item)
{
	bool is_list = item->kind == ITEM_LIST;

	if (item->kind == ITEM_NUMBER) {
		buffer_add(json_value(json, key), item->text);
	} else if (item->kind == ITEM_TEXT) {
		json_text(json, key, item->text);
	} else {
		json_open(json, key, is_list ? '[' : '{');
		item_for_each (child, item)
			add_json(json, is_list ? NULL : child->key, child);
		json_close(json, is_list ? ']' : '}');
	}
}

static void format_info_json(const struct item *node, struct buffer *out)
{
	add_json(&(struct json){ .out = out, .indent = 2 }, NULL, node);
	buffer_add_char(out, '\n');
}

static const struct info_format {
	const char *name;
	void (*format)(const struct item *node, struct buffer *out);
} formats[] = {
	{ "text", format_info_text },
	{ "spec", format_info_spec },
	{ "json", format_info_json },
};

static int parse_format(void *target, const char *text, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (span_is_any_case(span_of(text), formats[i].name)) {
			*(struct info_format *)target = formats[i];
			return 0;
		}
	}
	return error_set(err, "choose text, spec or json", "unknown format '%s'", text);
}

static const struct option_spec options[] = {
	{ 0, "format", "FORMAT", "text (default), spec (for a SPEC config file) or json",
	  parse_format, 0 },
	{ 0 },
};

static const struct command_spec command = {
	.name = "bpfsample info",
	.usage = "Usage: bpfsample info [--format text|spec|json]\n"
		 "Describe this node: its hardware, and the settings that change a measurement.",
	.options = options,
	.epilogue = "What cannot be read is left out. Memory modules are shown to root alone.",
};

int info_command(int argc, char **argv)
{
	struct info_format chosen = formats[0];
	AUTO_BUFFER struct buffer out = { 0 };
	struct item *node;

	options_parse_alone(&command, argc, argv, &chosen);
	node = describe_in_full();
	chosen.format(node, &out);
	item_free(node);
	if (fd_write_all(STDOUT_FILENO, buffer_span(&out)) < 0) {
		notice("cannot write the description: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
