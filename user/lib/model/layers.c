#include "lib/model/layers.h"

#include <ctype.h>
#include <fnmatch.h>

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/index.h"

/*
 * For a block of which the log says nothing: logs of 0.2.0, other tools' files, and drivers that
 * do not tell the kernel what they lie on. In `lower`, \1 is the first number in the name.
 */
static const struct name_rule {
	const char *scope;
	const char *pattern; /* starts with a plain character */
	const char *lower;
} rules[] = {
	{ "disk", "dm-*", LOWER_ANY },
	{ "disk", "md*", LOWER_ANY },
	{ "disk", "loop*", LOWER_ANY },
	{ "disk", "drbd*", LOWER_ANY },
	{ "disk", "bcache*", LOWER_ANY },
	{ "disk", "zd*", LOWER_ANY },
	{ "disk", "zram*", LOWER_ANY },
	{ "disk", "ram*", LOWER_ANY },
	/* Multipath and volumes of PowerPath, Veritas, Hitachi, IBM and Oracle. */
	{ "disk", "emcpower*", LOWER_ANY },
	{ "disk", "Vx*", LOWER_ANY },
	{ "disk", "sddlm*", LOWER_ANY },
	{ "disk", "vpath*", LOWER_ANY },
	{ "disk", "asm[/!]*", LOWER_ANY },
	/* A path's namespace has rows only where the kernel counts all its paths' I/O there too. */
	{ "disk", "nvme*c*n*", "nvme\\1n\\3" },

	{ "traffic", "bond*", LOWER_ANY },
	{ "traffic", "team*", LOWER_ANY },
	{ "traffic", "br*", LOWER_ANY },
	{ "traffic", "vlan*", LOWER_ANY },
	{ "traffic", "macvlan*", LOWER_ANY },
	/* A VLAN. A P_Key child such as ib0.8001 has its own queues, and ib0 does not count it. */
	{ "traffic", "e*.[0-9]*", LOWER_ANY },
};

static const struct name_rule *find_rule(const char *scope, const char *name)
{
	for (const struct name_rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++)
		if (rule->pattern[0] == name[0] && strcmp(rule->scope, scope) == 0 &&
		    fnmatch(rule->pattern, name, 0) == 0)
			return rule;
	return NULL;
}

bool layers_is_stacked_name(const char *scope, const char *name)
{
	return find_rule(scope, name);
}

/* Counted from 1. Empty if the name has fewer. */
static struct span number_in(const char *name, int position)
{
	struct span number = { name, 0 };

	while (position--) {
		number.data += number.length;
		number.data += strcspn(number.data, "0123456789");
		number.length = strspn(number.data, "0123456789");
	}
	return number;
}

/* The result may lie in `scratch`. */
static struct span lower_of(const struct block *block, struct buffer *scratch)
{
	const struct name_rule *rule;

	if (block->lower)
		return span_of(block->lower);
	rule = find_rule(block->schema->scope, block->name);
	buffer_clear(scratch);
	for (const char *at = rule ? rule->lower : ""; *at; at++) {
		if (at[0] == '\\' && isdigit((unsigned char)at[1]))
			buffer_add_span(scratch, number_in(block->name, *++at - '0'));
		else
			buffer_add_char(scratch, *at);
	}
	return buffer_span(scratch);
}

/* `names` is filled at the first need, as most nodes have nothing stacked. */
static bool lies_on_one_of(const struct block **blocks, size_t count, struct span lower,
			   struct index *names)
{
	struct span name;

	if (lower.length && !names->count)
		for (size_t i = 0; i < count; i++)
			index_entry(names, span_of(blocks[i]->name))->item = names;
	while ((name = span_take_word(&lower)).length)
		if (index_find(names, name))
			return true;
	return false;
}

size_t layers_drop_stacked(const struct block **blocks, size_t count)
{
	AUTO_BUFFER struct buffer scratch = { 0 };
	struct index names = { 0 };
	size_t kept = 0;

	if (count < 2)
		return count;
	/* Those that lie on any device count only where there is no other kind. */
	for (int round = 0; round < 2 && !kept; round++) {
		for (size_t i = 0; i < count; i++) {
			struct span lower = lower_of(blocks[i], &scratch);
			const struct block *block = blocks[i];

			if (span_is(lower, LOWER_ANY) ?
				    round == 0 :
				    lies_on_one_of(blocks, count, lower, &names))
				continue;
			blocks[i] = blocks[kept];
			blocks[kept++] = block;
		}
	}
	index_free(&names, NULL);
	return kept ?: count;
}
