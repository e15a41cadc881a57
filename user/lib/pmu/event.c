#include "lib/pmu/event.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/pmu/event_names.h"

/* Arm's events below this number are optional, and one that is lacking opens and counts 0. */
#define ARM_COMMON_EVENTS 0x40

/* Far above any hardware. Some events add the length of a queue in every cycle. */
#define CYCLES_PER_NS_MAX 16
#define INSTRUCTIONS_PER_NS_MAX 128
#define EVENTS_PER_NS_MAX 1024

/* Codes that Linux gives to Intel's slots counter, and to its eight metrics in steps of 0x100. */
#define INTEL_SLOTS 0x0400
#define INTEL_FIRST_METRIC 0x8000
#define INTEL_METRIC_BITS 0x0700

struct request {
	const struct machine *machine;
	const char *name;
	const struct counter *counter;
	bool from_table;
	struct perf_event_attr mode; /* the exclude bits */
	struct resolved_events *set;
	struct error *err;
};

void event_free(struct event *event)
{
	free(event->cpus);
	free(event->cpus_path);
}

void resolved_events_free(struct resolved_events *set)
{
	for (size_t i = 0; i < set->count; i++)
		event_free(&set->events[i]);
	free(set->events);
	buffer_free(&set->encoding);
}

/*
 * Faults happen in either mode. Switches and migrations happen in the kernel and would read a false
 * 0, the clocks ignore the request, and PMUs outside the core know no modes.
 */
static bool tells_modes_apart(const struct perf_event_attr *attr, bool is_core)
{
	if (attr->type != PERF_TYPE_SOFTWARE)
		return is_core;
	return attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
	       (attr->config >= PERF_COUNT_SW_PAGE_FAULTS_MIN &&
		attr->config <= PERF_COUNT_SW_EMULATION_FAULTS);
}

/* True if `attr` is this generic event, in any spelling. Only cycles and instructions are known. */
static bool is_generic(const struct cpu_model *model, const struct perf_event_attr *attr,
		       enum perf_hw_id id)
{
	static const struct {
		const char *vendor;
		uint64_t codes[2]; /* by enum perf_hw_id */
	} raw[] = { { "intel", { 0x3c, 0xc0 } },
		    { "amd", { 0x76, 0xc0 } },
		    { "arm", { 0x11, 0x08 } } };

	if (attr->type == PERF_TYPE_HARDWARE)
		return (uint32_t)attr->config == id;
	for (size_t i = 0; attr->type == PERF_TYPE_RAW && i < ARRAY_SIZE(raw); i++)
		if (strcmp(model->vendor, raw[i].vendor) == 0)
			return attr->config == raw[i].codes[id];
	return false;
}

/* Other PMUs count in units that we do not know, or have registers that no tool can write. */
static void set_possible_counts(const struct cpu_model *model, const struct pmu *pmu,
				struct event *event)
{
	bool is_cycles = is_generic(model, &event->attr, PERF_COUNT_HW_CPU_CYCLES);
	struct span pmu_name = span_of(pmu ? pmu->name : "");

	event->always_counts = is_cycles ||
			       is_generic(model, &event->attr, PERF_COUNT_HW_INSTRUCTIONS);
	if (event->always_counts)
		event->per_ns_max = is_cycles ? CYCLES_PER_NS_MAX : INSTRUCTIONS_PER_NS_MAX;
	else if (event->is_core || span_starts(pmu_name, "uncore_") ||
		 span_starts(pmu_name, "amd_"))
		event->per_ns_max = EVENTS_PER_NS_MAX;
}

static enum topdown topdown_of(const struct cpu_model *model, const struct perf_event_attr *attr)
{
	if (strcmp(model->vendor, "intel") != 0 || attr->type != PERF_TYPE_RAW)
		return TOPDOWN_NONE;
	if ((attr->config & ~INTEL_METRIC_BITS) == INTEL_FIRST_METRIC)
		return TOPDOWN_METRIC;
	return attr->config == INTEL_SLOTS ? TOPDOWN_SLOTS : TOPDOWN_NONE;
}

static enum event_result try_event(const struct request *request, const struct event *event)
{
	int cpu = sched_getcpu(), code;

	if (event->cpus && !cpuset_has(event->cpus, cpu))
		cpu = cpuset_next(event->cpus, 0);
	if (cpu < 0) {
		error_format(request->err, NULL, "no CPU that can count %s is online",
			     request->name);
		return EVENT_ABSENT;
	}
	if (!request->machine->try_event)
		return EVENT_OK;
	code = request->machine->try_event(&event->attr, cpu);
	/* Where the metrics exist, one is refused without its leader. Elsewhere it would count 0.
	 */
	if (event->topdown == TOPDOWN_METRIC && (!code || code == EINVAL))
		code = code ? 0 : ENODATA;
	if (!code)
		return EVENT_OK;
	event_open_error(request->err, code, request->name, cpu);
	return code == EACCES || code == EPERM || code == EMFILE || code == ENFILE ? EVENT_FAILED :
										     EVENT_ABSENT;
}

/* Keeps the event if it opens. `pmu` is NULL where no file describes it. */
static enum event_result add_event(const struct request *request, struct event event,
				   const struct pmu *pmu, bool is_core)
{
	struct resolved_events *set = request->set;
	enum event_result result;

	if (tells_modes_apart(&event.attr, is_core)) {
		event.attr.exclude_user |= request->mode.exclude_user;
		event.attr.exclude_kernel |= request->mode.exclude_kernel;
		event.attr.exclude_hv = event.attr.exclude_kernel;
	} else {
		event.uncountable = request->mode.exclude_user || request->mode.exclude_kernel;
	}
	if (pmu && (pmu->is_shared || (is_core && request->machine->pmus.core_count > 1)))
		pmu_set_cpus(pmu, &event);
	event.shared = pmu && pmu->is_shared;
	event.is_core = is_core;
	event.topdown = is_core ? topdown_of(request->machine->model, &event.attr) : TOPDOWN_NONE;
	set_possible_counts(request->machine->model, pmu, &event);
	result = try_event(request, &event);
	if (result != EVENT_OK) {
		event_free(&event);
		return result;
	}
	set->events = xreallocarray(set->events, set->count + 1, sizeof(event));
	set->events[set->count++] = event;
	return EVENT_OK;
}

static enum event_result without_pmu(const struct request *request)
{
	no_pmu_error(request->err);
	error_prefix(request->err, "cannot count %s", request->name);
	return EVENT_NO_PMU;
}

static enum event_result add_core_kind(const struct request *request, struct event event,
				       const struct pmu *pmu)
{
	const struct machine *machine = request->machine;
	struct event wide = { 0 };
	struct error ignored;

	if (machine->pmus.core_count == 1 && pmu_encode(pmu, span_of("long"), &wide, &ignored) == 0)
		event.wide_bit = wide.attr.config1;
	if (request->from_table && strcmp(machine->model->vendor, "arm") == 0 &&
	    event.attr.config < ARM_COMMON_EVENTS && !pmu_lists_config(pmu, event.attr.config)) {
		error_format(request->err, "'bpfsample groups' lists what it can count",
			     "this CPU cannot count %s: the PMU %s does not list it", request->name,
			     pmu->name);
		return EVENT_ABSENT;
	}
	/* Arm's kernel picks the PMU by the CPU, and before 6.6 refuses to be told. */
	if (machine->pmus.core_count > 1 && event.attr.type == PERF_TYPE_RAW)
		event.attr.type = pmu->type;
	else if (span_starts(span_of(pmu->name), "cpu_") && event.attr.type != PERF_TYPE_RAW)
		event.attr.config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
	return add_event(request, event, pmu, true);
}

/* One kind of core that counts it is enough. */
static enum event_result add_core_event(const struct request *request, struct event event)
{
	const struct pmu_list *pmus = &request->machine->pmus;
	size_t count_before = request->set->count;

	if (request->machine->on_paper)
		return add_event(request, event, NULL, true);
	if (!pmus->core_count)
		return without_pmu(request);
	for (size_t i = 0; i < pmus->count; i++)
		if (pmus->items[i].is_core &&
		    add_core_kind(request, event, &pmus->items[i]) == EVENT_FAILED)
			return EVENT_FAILED;
	return request->set->count > count_before ? EVENT_OK : EVENT_ABSENT;
}

static void describe_configs(struct buffer *out, const struct perf_event_attr *attr)
{
	buffer_printf(out, "%#llx", attr->config);
	if (attr->config1 || attr->config2)
		buffer_printf(out, ":%#llx", attr->config1);
	if (attr->config2)
		buffer_printf(out, ":%#llx", attr->config2);
}

static enum event_result add_plain_event(const struct request *request, struct event event)
{
	static const char *const type_names[] = {
		[PERF_TYPE_HARDWARE] = "hardware",
		[PERF_TYPE_SOFTWARE] = "software",
		[PERF_TYPE_HW_CACHE] = "cache",
		[PERF_TYPE_RAW] = "raw",
	};

	buffer_printf(&request->set->encoding, "%s:", type_names[event.attr.type]);
	describe_configs(&request->set->encoding, &event.attr);
	if (event.attr.type == PERF_TYPE_SOFTWARE)
		return add_event(request, event, NULL, false);
	return add_core_event(request, event);
}

static enum event_result unknown_pmu(const struct request *request, struct span pmu_name)
{
	/* Nothing loads AMD's by itself. */
	static const char *const modules[][2] = {
		{ "amd_", "amd-uncore" },
		{ "uncore_", "intel-uncore" },
		{ "power", "rapl" },
	};

	if (!request->machine->pmus.core_count && span_is(pmu_name, "cpu"))
		return without_pmu(request);
	error_format(request->err, "load its driver; virtual machines mostly lack it",
		     "cannot count %s: there is no PMU '%.*s' in " PMU_ROOT, request->name,
		     SPAN_ARG(pmu_name));
	for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
		if (span_starts(pmu_name, modules[i][0]))
			error_set_cure(
				request->err,
				"run 'modprobe %s'; virtual machines and kernels older than the CPU lack it",
				modules[i][1]);
	return EVENT_ABSENT;
}

/* PMU/TERMS/. All the PMUs of that name must count it, or the sum would be too low. */
static enum event_result add_pmu_event(const struct request *request, struct span code)
{
	const struct pmu_list *pmus = &request->machine->pmus;
	struct span terms = code, pmu_name = span_take_until(&terms, '/');
	struct resolved_events *set = request->set;
	size_t count_before = set->count;
	int box = request->counter->box;

	if (!terms.length ||
	    memchr(terms.data, '/', terms.length) != terms.data + terms.length - 1) {
		error_format(request->err,
			     "check the path, or write PMU/EVENT/ or PMU/TERM=VALUE,.../",
			     "'%s' is neither a file nor a well-formed event", request->name);
		return EVENT_FAILED;
	}
	terms.length--;
	if (request->machine->on_paper) {
		buffer_add_span(&set->encoding, code);
		return add_event(request, (struct event){ .attr.type = PERF_TYPE_MAX }, NULL,
				 span_is(pmu_name, "cpu"));
	}
	set->box_count = 0;
	for (size_t i = 0; i < pmus->count; i++) {
		const struct pmu *pmu = &pmus->items[i];
		struct event event = { 0 };
		enum event_result result;

		if (!pmu_is_called(pmu, pmu_name) || ((int)set->box_count++ != box && box >= 0))
			continue;
		if (pmu_encode(pmu, terms, &event, request->err) < 0) {
			error_prefix(request->err, "cannot count %s", request->name);
			return EVENT_ABSENT;
		}
		if (request->counter->filter_bits)
			event.attr.config1 = request->counter->filter_bits;
		if (set->count == count_before) {
			buffer_printf(&set->encoding,
				      "%.*s:", SPAN_ARG(box < 0 ? pmu_name : span_of(pmu->name)));
			describe_configs(&set->encoding, &event.attr);
		}
		result = add_event(request, event, pmu, pmu->is_core);
		if (result != EVENT_OK)
			return result;
	}
	if (set->count > count_before)
		return EVENT_OK;
	if (!set->box_count)
		return unknown_pmu(request, pmu_name);
	error_format(request->err, "leave that counter out",
		     "cannot count %s on box %d: this machine has %zu PMUs %.*s", request->name,
		     box, set->box_count, SPAN_ARG(pmu_name));
	return EVENT_ABSENT;
}

static enum event_result add_libpfm_event(const struct request *request)
{
	const struct machine *machine = request->machine;
	struct event event = { 0 };

	if (machine->on_paper) {
		error_format(request->err, "leave --cpu out",
			     "libpfm4 is asked for '%s' on this machine's CPU only", request->name);
		return EVENT_FAILED;
	}
	if (libpfm_encode(request->name, &event.attr, request->err) < 0)
		return EVENT_FAILED;
	if (event.attr.type <= PERF_TYPE_RAW && event.attr.type != PERF_TYPE_TRACEPOINT &&
	    machine->pmus.core_count <= 1)
		return add_plain_event(request, event);
	error_format(
		request->err, "name its PMU, as in PMU/event=0x3c,umask=0x1/",
		"libpfm4's names, such as '%s', serve only for core events, on a CPU with one kind of core",
		request->name);
	return EVENT_FAILED;
}

static bool parse_raw(const char *code, struct perf_event_attr *attr)
{
	AUTO_FREE char *hex = NULL;
	uint64_t config;

	if (code[0] != 'r')
		return false;
	hex = xasprintf("%s%s", strncmp(code, "r0x", 3) == 0 ? "" : "0x", code + 1);
	if (!span_to_number(span_of(hex), &config))
		return false;
	attr->type = PERF_TYPE_RAW;
	attr->config = config;
	return true;
}

static bool options_fit(const struct request *request, bool is_raw)
{
	const char *vendor = request->machine->model->vendor;
	uint64_t mask = request->counter->option_mask;

	return !mask || (is_raw && (strcmp(vendor, "intel") == 0 ||
				    (strcmp(vendor, "amd") == 0 && !(mask & OPTION_ANY_THREAD))));
}

static enum event_result unknown_event(const struct request *request)
{
	struct nearest nearest = { .wanted = request->name };

	event_names_offer(request->machine->model, &nearest);
	error_format(request->err, NULL, "unknown event '%s' for the CPU model %s", request->name,
		     request->machine->model->name);
	nearest_suggest(&nearest, request->err);
	return EVENT_UNKNOWN;
}

/* `code` is in one of perf's forms, or libpfm4's. */
static enum event_result add_code(const struct request *request, const char *code)
{
	const struct counter *counter = request->counter;
	struct event event = { 0 };
	bool is_raw = parse_raw(code, &event.attr);
	bool is_plain = is_raw || generic_event_find(code, &event.attr);

	if (!is_plain && !strpbrk(code, "/:"))
		return unknown_event(request);
	if (request->from_table && counter->kind && !box_takes_code(counter->kind, code)) {
		error_format(request->err, "give it a counter of its own unit",
			     "%s is no event of the %s", request->name, counter->kind->plural);
		return EVENT_FAILED;
	}
	if (!options_fit(request, is_raw) || (counter->box >= 0 && !strchr(code, '/')) ||
	    (counter->filter_bits && !strstr(code, "filter_state="))) {
		error_format(
			request->err,
			"STATE needs a cache lookup, ANYTHREAD a core event of Intel, and other options one of Intel or AMD",
			"%s cannot be counted with this counter or its options", request->name);
		return EVENT_FAILED;
	}
	event.attr.config = (event.attr.config & ~counter->option_mask) | counter->option_bits;
	if (is_plain)
		return add_plain_event(request, event);
	return strchr(code, '/') ? add_pmu_event(request, span_of(code)) :
				   add_libpfm_event(request);
}

/* Takes perf's modifier u or k off the end of `name`. */
static void take_mode(char *name, struct perf_event_attr *mode)
{
	size_t length = strlen(name);

	if (length < 3 || !strchr("uk", name[length - 1]) || !strchr(":/", name[length - 2]))
		return;
	mode->exclude_kernel |= name[length - 1] == 'u';
	mode->exclude_user = name[length - 1] == 'k';
	name[length - (name[length - 2] == ':' ? 2 : 1)] = '\0';
}

enum event_result event_resolve(const struct machine *machine, const char *name,
				const struct counter *counter, struct resolved_events *set,
				struct error *err)
{
	AUTO_FREE char *bare_name = xstrdup(name);
	struct request request = {
		.machine = machine,
		.name = bare_name,
		.counter = counter,
		.set = set,
		.err = err,
		.mode.exclude_kernel = machine->user_only && !counter->with_kernel,
	};
	enum event_result result = EVENT_OK;
	AUTO_FREE char *table_name = NULL;
	struct table_row row;

	take_mode(bare_name, &request.mode);
	if (request.mode.exclude_user && request.mode.exclude_kernel) {
		error_format(err, "leave --user out", "%s counts the kernel only", name);
		return EVENT_FAILED;
	}
	table_name = xasprintf("%s%s", counter->kind ? counter->kind->event_prefix : "", bare_name);
	request.from_table = event_table_find(machine->model, table_name, &row) ||
			     event_table_find(machine->model, bare_name, &row);
	if (!request.from_table)
		return add_code(&request, bare_name);
	set->is_unconfirmed = row.witness.length &&
			      memchr(row.witness.data, '/', row.witness.length);
	while (row.code.length && result == EVENT_OK) {
		AUTO_FREE char *code = span_dup(span_take_until(&row.code, '+'));

		result = add_code(&request, code);
		if (row.code.length)
			buffer_add_char(&set->encoding, '+');
	}
	return result;
}
