#include "lib/pmu/counter_name.h"

#include <ctype.h>
#include <fnmatch.h>

#include "lib/base/alloc.h"

/* Unlike the other options, it goes into a cache slice's filter register. */
#define FILTER_STATES (0x3ffULL << 17)

#define CORE_COUNTERS "@(FIXC|PMC)+([0-9])"
#define BOXES(names) "@(" names ")[0-9]?([0-9])?([0-9])C[0-9]"
/* MBOXCm and UMCCm, which are ours, stand for all channels together. */
#define OTHER_COUNTERS "@(PWR|DFC|CPMC|SCF|TMA|SW|MBOXC|UMCC)+([0-9])|UBOXFIX|[AMP]PERF"

static const struct box_kind box_kinds[] = {
	{ BOXES("MBOX|UMC"), "@(uncore_imc|amd_umc)/*", "memory channels", "" },
	{ BOXES("MDEV"), "uncore_imc_free_running/*", "memory controllers", "" },
	{ BOXES("HBM"), "uncore_hbm/*", "HBM channels", "HBM_" },
	{ BOXES("CBOX"), "uncore_@(cha|cbox)/*", "cache slices", "" },
	{ BOXES("BBOX"), "uncore_ha/*", "home agents", "" },
	{ BOXES("SBOX|QBOX"), "uncore_@(upi|qpi|sbox)/*", "links between sockets or rings", "" },
};

static const struct option {
	const char *name;
	uint64_t mask;
} options[] = {
	{ "EDGEDETECT", 1ULL << 18 }, { "ANYTHREAD", OPTION_ANY_THREAD },
	{ "INVERT", 1ULL << 23 },     { "THRESHOLD", 0xffULL << 24 },
	{ "STATE", FILTER_STATES },   { "KERNEL", 0 },
};

static bool matches(struct span name, const char *pattern)
{
	char text[16];

	return span_copy(name, text, sizeof(text)) &&
	       fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static const struct box_kind *box_kind_of(struct span name)
{
	for (size_t i = 0; i < ARRAY_SIZE(box_kinds); i++)
		if (matches(name, box_kinds[i].counters))
			return &box_kinds[i];
	return NULL;
}

bool counter_is_known(struct span text)
{
	struct span name = span_take_until(&text, ':');

	return box_kind_of(name) || matches(name, "@(" CORE_COUNTERS "|" OTHER_COUNTERS ")");
}

bool box_takes_code(const struct box_kind *kind, const char *code)
{
	return fnmatch(kind->codes, code, FNM_EXTMATCH) == 0;
}

struct span formula_take_token(struct span *formula)
{
	struct span token = { formula->data, 0 };

	while (token.length < formula->length &&
	       (isalnum((unsigned char)token.data[token.length]) ||
		strchr("._:=", token.data[token.length])))
		token.length++;
	token.length += !token.length;
	*formula = span_after(*formula, token.length);
	return token;
}

static int apply_option(struct span text, struct counter *counter, struct error *err)
{
	struct span digits = text, name = span_take_until(&digits, '=');

	for (const struct option *option = options; option < options + ARRAY_SIZE(options);
	     option++) {
		uint64_t step = option->mask & -option->mask, value = 1;
		uint64_t most = step ? option->mask / step : 1;

		if (!span_is_any_case(name, option->name))
			continue;
		/* LIKWID reads even bare digits as hex, which is not what they look like. */
		if ((digits.length || most > 1) &&
		    (!span_to_number(digits, &value) || value > most ||
		     (value > 9 && !matches(digits, "0x*"))))
			return error_set(err, "write it in hex, with 0x",
					 "the option '%.*s' needs a value from 0x0 to %#llx",
					 SPAN_ARG(text), (unsigned long long)most);
		if (option->mask == FILTER_STATES) {
			counter->filter_bits = value * step;
			return value ? 0 :
				       error_set(err, "choose at least one state",
						 "STATE=0 counts nothing");
		}
		counter->option_bits = (counter->option_bits & ~option->mask) | value * step;
		counter->option_mask |= option->mask;
		if (!option->mask)
			counter->with_kernel = value;
		return 0;
	}
	return error_set(
		err,
		"the options are EDGEDETECT, INVERT, THRESHOLD=0xN, STATE=0xN, ANYTHREAD and KERNEL",
		"the counter option '%.*s' is not supported", SPAN_ARG(text));
}

int counter_parse(struct span text, struct counter *counter, struct error *err)
{
	struct span name = span_take_until(&text, ':');

	*counter = (struct counter){ .kind = box_kind_of(name), .box = -1 };
	if (name.length && !counter_is_known(name))
		return error_set(err, "leave it out, or name its PMU, as in: SW0 PMU/event=0x1/",
				 "the counter '%.*s' is not supported", SPAN_ARG(name));
	if (counter->kind) {
		uint64_t box = 0;

		name = span_after(name, strcspn(name.data, "0123456789"));
		span_take_u64(&name, &box);
		counter->box = (int)box;
	}
	while (text.length)
		if (apply_option(span_take_until(&text, ':'), counter, err) < 0)
			return -1;
	return 0;
}
