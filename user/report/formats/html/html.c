/* One self-contained page: the samples as JSON, inside the script and styles that draw them. */
#include "report/formats/html/html.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "report/diagnosis/diagnosis.h"
#include "report/diagnosis/time_parts.h"
#include "report/formats/format.h"
#include "report/formats/html/host_json.h"
#include "report/formats/html/job_spans.h"
#include "report/formats/html/tracks.h"

/* Cells are shared among the hosts. One costs up to 20 bytes of the page. */
#define ONE_NODE_CELLS 48000
#define MANY_NODES_CELLS 300000
#define STEP_CELLS 200000
#define CORE_CELLS 150000
#define JOB_SLOTS 30000
#define TRACKS_ASSUMED_MIN 11
#define NODE_DIGITS 4
#define CORE_DIGITS 3
#define HOSTS_WITH_CORES_MAX 32
/* Of the jobs, or the devices of one kind. */
#define PAGE_BLOCKS_MAX 2000
#define HOST_BLOCKS_MIN 32
#define DATA_MARK "@DATA@"

__asm__(".pushsection .rodata.page_template, \"a\"\n"
	".globl page_template\n"
	".hidden page_template\n"
	"page_template: .incbin \"" BUILD_FOLDER "/page.html\"\n"
	".byte 0\n"
	".popsection");

extern const char page_template[];

/* A host's numbers over time, at one resolution. */
struct course {
	struct timeline node, cores;
};

struct history {
	struct course intervals, steps;
	struct job_spans jobs;
};

struct html {
	const struct report *report;
	struct summary summary;
	struct job_evidence evidence; /* with --job */
	struct tracks tracks;
	struct index histories; /* by host */
	bool is_published;
};

static void *begin(const struct report *report)
{
	struct html *html = xcalloc(1, sizeof(*html));

	html->report = report;
	html->evidence.only_job = report->selection->job;
	html->summary.totals.skips_job_cpus = !report->selection->job;
	html->summary.totals.packs_cpus = !report->follow;
	html->tracks.selection = report->selection;
	if (report->follow)
		output_use_versions(report->out);
	return html;
}

/* Not the report's count: a job or a time may select a few of a cluster's many hosts. */
static size_t host_count(const struct html *html)
{
	return html->histories.count ?: 1;
}

static size_t slot_limit(const struct html *html, size_t tracks, size_t cells)
{
	return MAX(TIMELINE_SLOTS_MIN, cells / host_count(html) / MAX(tracks, TRACKS_ASSUMED_MIN));
}

static size_t node_cells(const struct html *html)
{
	return MAX(host_count(html), html->report->host_count) > 1 ? MANY_NODES_CELLS :
								     ONE_NODE_CELLS;
}

static size_t block_limit(const struct html *html)
{
	return MAX(HOST_BLOCKS_MIN, PAGE_BLOCKS_MAX / host_count(html));
}

static bool has_cores(const struct html *html)
{
	return html->histories.count <= HOSTS_WITH_CORES_MAX;
}

static size_t node_limit(const struct html *html, bool of_steps, size_t cells)
{
	return slot_limit(html, tracks_count(&html->tracks, of_steps), cells);
}

static size_t core_limit(const struct html *html, const struct course *course)
{
	return slot_limit(html, course->cores.track_count, CORE_CELLS);
}

static void free_course(struct course *course)
{
	timeline_free(&course->node);
	timeline_free(&course->cores);
}

static void thin_out(const struct html *html, struct history *history, size_t cells)
{
	if (!has_cores(html)) {
		timeline_free(&history->intervals.cores);
		free_course(&history->steps);
	}
	timeline_settle(&history->intervals.node, node_limit(html, html->report->fine, cells));
	timeline_settle(&history->intervals.cores, core_limit(html, &history->intervals));
	timeline_settle(&history->steps.node, node_limit(html, true, STEP_CELLS));
	timeline_settle(&history->steps.cores, core_limit(html, &history->steps));
	job_spans_cut(&history->jobs, block_limit(html));
	job_spans_settle(&history->jobs, JOB_SLOTS / host_count(html));
}

static struct history *history_of(struct html *html, const char *host)
{
	struct index_entry *entry = index_entry(&html->histories, span_of(host));
	size_t count = html->histories.count;

	if (entry->item)
		return entry->item;
	entry->item = xcalloc(1, sizeof(struct history));
	/* Each time the hosts have doubled, the earlier ones make room. */
	for (size_t i = 0; (count & (count - 1)) == 0 && i < count; i++)
		thin_out(html, html->histories.entries[i]->item, MANY_NODES_CELLS);
	return entry->item;
}

/* The summary's figures have the sample's record open, and `values` are theirs for the node. */
static void add_to_course(struct html *html, struct course *course, const struct sample *sample,
			  const struct real *values, size_t cells)
{
	const struct record *rec = sample->record;

	timeline_start(&course->node, rec->start_ms, rec->end_ms,
		       node_limit(html, sample->step, cells));
	tracks_fill_node(&html->tracks, sample, &html->summary.figures, values, &course->node);
	if (!has_cores(html))
		return;
	timeline_start(&course->cores, rec->start_ms, rec->end_ms, core_limit(html, course));
	tracks_fill_cores(&html->summary.figures, &course->cores);
}

/* Its counts are in the summary already, with its interval's. */
static void take_step(struct html *html, struct history *history, const struct sample *step)
{
	struct real values[FIGURES_MAX];

	if (!has_cores(html) || step->record->end_ms <= step->record->start_ms)
		return;
	figures_open(&html->summary.figures, step->run, step->record);
	figures_evaluate(&html->summary.figures, ALL_FIGURES, WHOLE_NODE, 1, values);
	add_to_course(html, &history->steps, step, values, STEP_CELLS);
}

static void take(void *state, const struct sample *sample)
{
	struct html *html = state;
	const struct record *rec = sample->record;
	struct history *history = history_of(html, sample->host);

	html->is_published = false;
	if (sample->step && !html->report->fine) {
		take_step(html, history, sample);
		return;
	}
	summary_add(&html->summary, sample);
	if (html->evidence.only_job)
		job_evidence_add(&html->evidence, sample);
	if (sample->since_boot || sample->group_size || rec->end_ms <= rec->start_ms)
		return;
	add_to_course(html, &history->intervals, sample, html->summary.latest, node_cells(html));
	job_spans_add(&history->jobs, sample, JOB_SLOTS / host_count(html));
	job_spans_cut(&history->jobs, block_limit(html));
}

static void add_course(const struct course *course, struct json *json)
{
	timeline_format(&course->node, NODE_DIGITS, json, "node");
	timeline_format(&course->cores, CORE_DIGITS, json, "cores");
}

static void add_history(struct html *html, struct history *history, struct json *json)
{
	thin_out(html, history, host_count(html) > 1 ? MANY_NODES_CELLS : ONE_NODE_CELLS);
	add_course(&history->intervals, json);
	json_open(json, "fine", '{');
	add_course(&history->steps, json);
	json_close(json, '}');
	job_spans_format(&history->jobs, json);
}

static void add_hosts(struct html *html, struct json *json)
{
	struct outliers outliers;
	struct host_json hosts = { .json = json,
				   .outliers = &outliers,
				   .columns.selection = html->report->selection,
				   .has_cores = has_cores(html),
				   .block_limit = block_limit(html) };

	outliers_find(&outliers, &html->summary);
	host_json_add_outliers(json, &outliers);
	json_bool(json, "hasCores", hosts.has_cores);
	json_open(json, "hosts", '[');
	for (size_t i = 0; i < html->summary.hosts.count; i++) {
		const struct index_entry *entry = html->summary.hosts.entries[i];
		const struct host_summary *host = entry->item;

		totals_open(&html->summary.totals, host->total);
		json_open(json, NULL, '{');
		host_json_add(&hosts, host);
		add_history(html, index_find(&html->histories, entry->key), json);
		json_close(json, '}');
		output_spill(html->report->out);
	}
	json_close(json, ']');
	column_cache_free(&hosts.columns);
}

static void add_scopes(struct json *json)
{
	json_open(json, "scopes", '[');
	for (const struct scope *scope = scopes; scope->name; scope++) {
		json_open(json, NULL, '{');
		json_text(json, "name", scope->name);
		json_text(json, "title", scope->title ?: scope->name);
		json_bool(json, "isOpen", scope->is_group || scope->is_job);
		json_bool(json, "isJob", scope->is_job);
		json_bool(json, "hasTableEach", scope->has_table_each);
		json_close(json, '}');
	}
	json_close(json, ']');
}

void html_add_diagnosis(struct json *json, const struct job_case *job, bool in_full)
{
	AUTO_BUFFER struct buffer about = { 0 };
	struct verdict verdicts[CHECKS];

	job_describe(job, &about);
	json_text(json, "id", job->total->id);
	json_text(json, "about", buffer_string(&about));
	json_text(json, "summary", job->summary);
	if (!in_full)
		return;
	checks_run(job, verdicts);
	json_open(json, "verdicts", '[');
	for (struct verdict *verdict = verdicts; verdict < verdicts + CHECKS; verdict++) {
		json_open(json, NULL, '{');
		json_text(json, "name", verdict->check->name);
		json_text(json, "state", verdict_state_names[verdict->state]);
		json_text(json, "text", buffer_string(&verdict->text));
		json_text(json, "advice", verdict->advice);
		json_u64(json, "start", verdict->from_ms);
		json_u64(json, "end", verdict->to_ms);
		json_close(json, '}');
	}
	json_close(json, ']');
	verdicts_free(verdicts);
}

static void add_diagnoses(struct html *html, struct json *json)
{
	struct diagnoses diagnoses = job_diagnoses(&html->evidence);

	json_open(json, "jobs", '[');
	for (size_t i = 0; i < diagnoses.count; i++) {
		json_open(json, NULL, '{');
		html_add_diagnosis(json, &diagnoses.jobs[i], true);
		json_close(json, '}');
	}
	json_close(json, ']');
	diagnoses_free(&diagnoses);
}

void html_open(struct json *json)
{
	const char *mark = strstr(page_template, DATA_MARK);

	buffer_add_span(json->out, (struct span){ page_template, (size_t)(mark - page_template) });
	json_open(json, NULL, '{');
	json_text(json, "version", VERSION);
}

void html_close(struct json *json)
{
	json_close(json, '}');
	buffer_add(json->out, strstr(page_template, DATA_MARK) + strlen(DATA_MARK));
}

static void publish(struct html *html)
{
	struct output *out = html->report->out;
	struct json json = { .out = &out->text };

	if (html->is_published)
		return;
	summary_settle(&html->summary);
	html_open(&json);
	tracks_format(&html->tracks, &json);
	add_scopes(&json);
	add_diagnoses(html, &json);
	add_hosts(html, &json);
	html_close(&json);
	output_publish(out);
	html->is_published = true;
}

/* A file can be replaced by a newer page. A pipe gets one, at the end. */
static void refresh(void *state)
{
	struct html *html = state;

	if (html->report->out->draft_path)
		publish(html);
}

static void free_history(void *item)
{
	struct history *history = item;

	free_course(&history->intervals);
	free_course(&history->steps);
	job_spans_free(&history->jobs);
	free(history);
}

static void end(void *state)
{
	struct html *html = state;

	publish(html);
	index_free(&html->histories, free_history);
	tracks_free(&html->tracks);
	summary_free(&html->summary);
	job_evidence_free(&html->evidence);
	free(html);
}

const struct format html_format = {
	.name = "html",
	.sums_itself = true,
	.makes_figures = true,
	.takes_steps = true,
	.begin = begin,
	.take = take,
	.pause = refresh,
	.end = end,
};
