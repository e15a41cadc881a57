#include "lib/base/cpuset.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/number.h"

int cpuset_next(const struct cpuset *set, int first)
{
	for (int cpu = first; cpu < CPUS_MAX; cpu = (cpu | 63) + 1) {
		uint64_t rest = set->words[cpu / 64] >> (cpu % 64);

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

size_t cpuset_count(const struct cpuset *set)
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
		count += (size_t)__builtin_popcountll(set->words[i]);
	return count;
}

int cpuset_limit(const struct cpuset *set)
{
	int limit = 0;

	cpuset_for_each (cpu, set)
		limit = cpu + 1;
	return limit;
}

bool cpuset_parse(struct span text, struct cpuset *set)
{
	*set = (struct cpuset){ 0 };
	for (text = span_trim(text); text.length;) {
		struct span range = span_trim(span_take_until(&text, ','));
		uint64_t first, last;

		if (!span_take_u64(&range, &first))
			return false;
		last = first;
		range = span_trim(range);
		if (range.length &&
		    (range.data[0] != '-' || !span_to_u64(span_after(range, 1), &last)))
			return false;
		if (last < first || last >= CPUS_MAX)
			return false;
		while (first <= last)
			cpuset_add(set, (int)first++);
	}
	return true;
}

bool cpuset_read(const char *path, struct cpuset *set)
{
	AUTO_BUFFER struct buffer text = { 0 };

	if (file_read(path, 1 << 16, &text) == 0 && cpuset_parse(buffer_span(&text), set))
		return true;
	*set = (struct cpuset){ 0 };
	return false;
}

void cpuset_format(const struct cpuset *set, struct buffer *out)
{
	const char *separator = "";

	for (int first = cpuset_next(set, 0); first >= 0; separator = ",") {
		int last = first;

		while (last + 1 < CPUS_MAX && cpuset_has(set, last + 1))
			last++;
		buffer_add(out, separator);
		buffer_add_u64(out, (uint64_t)first);
		if (last > first) {
			buffer_add_char(out, '-');
			buffer_add_u64(out, (uint64_t)last);
		}
		first = cpuset_next(set, last + 1);
	}
}
