#include "lib/base/nearest.h"

#include <ctype.h>
#include <sys/param.h>

static unsigned edit_distance(struct span from, struct span to)
{
	unsigned costs[NEAREST_NAME_MAX];

	for (unsigned j = 0; j <= to.length; j++)
		costs[j] = j;
	for (unsigned i = 0; i < from.length; i++) {
		unsigned diagonal = costs[0]++;

		for (size_t j = 0; j < to.length; j++) {
			unsigned replace = diagonal + (tolower((unsigned char)from.data[i]) !=
						       tolower((unsigned char)to.data[j]));

			diagonal = costs[j + 1];
			costs[j + 1] = MIN(replace, MIN(costs[j], diagonal) + 1);
		}
	}
	return costs[to.length];
}

void nearest_offer(struct nearest *nearest, struct span name)
{
	size_t place = 0;
	unsigned distance;

	if (name.length >= NEAREST_NAME_MAX)
		return;
	distance = edit_distance(span_of(nearest->wanted), name);
	for (; place < nearest->count && nearest->best[place].distance <= distance; place++)
		if (span_is(name, nearest->best[place].name))
			return;
	if (place == NEAREST_COUNT)
		return;
	nearest->count = MIN(nearest->count + 1, NEAREST_COUNT);
	for (size_t i = nearest->count - 1; i > place; i--)
		nearest->best[i] = nearest->best[i - 1];
	nearest->best[place].distance = distance;
	span_copy(name, nearest->best[place].name, NEAREST_NAME_MAX);
}

void nearest_suggest(const struct nearest *nearest, struct error *err)
{
	AUTO_BUFFER struct buffer cure = { 0 };

	for (size_t i = 0; i < nearest->count; i++)
		buffer_printf(&cure, "%s%s", i ? ", " : "the nearest are ", nearest->best[i].name);
	buffer_printf(&cure, "%s%s", cure.length && err->cure[0] ? "; " : "", err->cure);
	error_set_cure(err, "%s", buffer_string(&cure));
}
