#include "report/import/likwid_title.h"

#include <stdio.h>

#define BEFORE_GROUP ", Group "
#define NUMBERED_GROUP "Group"

static void set_part(char part[LIKWID_TITLE_PART_BYTES], struct span text)
{
	span_copy(span_trim(text), part, LIKWID_TITLE_PART_BYTES);
}

bool likwid_titles_equal(const struct likwid_title *a, const struct likwid_title *b)
{
	return strcmp(a->region, b->region) == 0 && strcmp(a->group, b->group) == 0;
}

static bool take_group_number(struct span *rest)
{
	uint64_t number;

	return take_prefix(rest, "Group") && span_take_u64(rest, &number);
}

bool likwid_title_of_csv(const struct cells *cells, struct likwid_title *title, bool *is_first)
{
	for (size_t at = 1; at + 2 < cells->count; at++) {
		struct span kind = cells->items[at], region;

		if (!take_group_number(&kind))
			continue;
		region = at > 1 ? cells_join(cells, 1, at - 1) : span_of("");
		take_prefix(&region, "Region");
		set_part(title->region, region);
		/* likwid-mpirun may put a list of events for the name. */
		set_part(title->group, at + 3 == cells->count ? cells->items[at + 1] :
								span_of(LIKWID_UNNAMED_GROUP));
		*is_first = span_is_any_case(span_trim(kind), "Raw");
		return true;
	}
	return false;
}

bool likwid_title_of_text(struct span line, struct likwid_title *title)
{
	struct span region = span_of(""), group;

	if (take_prefix(&line, "Region ")) {
		const char *end =
			memmem(line.data, line.length, BEFORE_GROUP, strlen(BEFORE_GROUP));

		if (!end)
			return false;
		region = (struct span){ line.data, (size_t)(end - line.data) };
		line = span_after(line, region.length + strlen(", "));
	}
	if (!take_group_number(&line) || !memchr(line.data, ':', line.length))
		return false;
	group = span_trim(span_take_until(&line, ':'));
	line = span_trim(line);
	if (take_prefix(&line, "Region "))
		region = line;
	else if (!group.length)
		group = line;
	else
		return false;
	if (memchr(group.data, ' ', group.length))
		return false;
	set_part(title->region, region);
	set_part(title->group, group);
	return true;
}

/* After a blank it would be a program's own sentence. */
static bool take_part_key(struct span *line, const char *key)
{
	struct span rest = *line;
	char separator = take_key(&rest, key);

	if (!separator || !strchr(":,;", separator))
		return false;
	*line = rest;
	return true;
}

bool likwid_title_take_part(struct span line, bool follows_title, struct likwid_title *title)
{
	uint64_t number;

	if (take_part_key(&line, "Region")) {
		set_part(title->region, line);
		/* likwid-mpirun numbers the group again for each region, on the next line. */
		if (span_starts(span_of(title->group), NUMBERED_GROUP))
			title->group[0] = '\0';
	} else if (take_prefix(&line, "Measuring group ")) {
		*title = (struct likwid_title){ 0 };
		set_part(title->group, line);
	} else if (take_part_key(&line, "Group") && span_to_u64(line, &number)) {
		if (!follows_title)
			title->region[0] = '\0';
		snprintf(title->group, sizeof(title->group), NUMBERED_GROUP "%llu",
			 (unsigned long long)number);
	} else {
		return false;
	}
	return true;
}
