#include "report/explain/page.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "report/diagnosis/time_parts.h"
#include "report/diagnosis/words.h"
#include "report/formats/html/html.h"
#include "report/formats/html/timeline.h"

/* Shared among a job's hosts. */
#define PAGE_SLOTS 20000
#define HOST_SLOTS_MAX 2000
#define DIGITS 4

static size_t slot_limit(const struct job_page *page)
{
	return MAX(TIMELINE_SLOTS_MIN, MIN(HOST_SLOTS_MAX, PAGE_SLOTS / page->timelines.count));
}

void job_page_observe(void *context, const struct evidence *host, const struct node_interval *node,
		      const struct job_interval *job, const struct time_split *split)
{
	struct job_page *page = context;
	struct timeline *line = index_item(&page->timelines, ADDRESS_KEY(host), sizeof(*line));
	const double per_s = 1 / split->elapsed_s;
	const struct job_track tracks[JOB_TRACKS] = {
		{ "CPU [cores]", "running", split->run_s * per_s },
		{ "CPU [cores]", "its cores", (double)split->usable_count ?: NAN },
		{ "Waiting [threads]", "for a CPU", split->wait_s * per_s },
		{ "Waiting [threads]", "behind others", split->lost_s[TIME_NEIGHBOUR] * per_s },
		{ "Waiting [threads]", "throttled", split->lost_s[TIME_THROTTLED] * per_s },
		{ "Waiting [threads]", "on I/O", split->lost_s[TIME_BLOCKED] * per_s },
		{ "Memory [MiB]", "resident", view_get(job->row, Q_RSS) * 0x1p-20 },
		{ "Memory [MiB]", "in swap", view_get(job->row, Q_SWAP) * 0x1p-20 },
		{ "I/O [MB/s]", "read", view_get(job->row, Q_FILE_READ) * 1e-6 * per_s },
		{ "I/O [MB/s]", "written", view_get(job->row, Q_FILE_WRITTEN) * 1e-6 * per_s },
	};
	uint64_t from_ms, to_ms;

	job_interval_times(node, job, &from_ms, &to_ms);
	if (to_ms <= from_ms)
		return;
	timeline_start(line, from_ms, to_ms, slot_limit(page));
	memcpy(page->tracks, tracks, sizeof(tracks));
	for (size_t i = 0; i < JOB_TRACKS; i++)
		timeline_set(line, i, (struct real){ tracks[i].value, STATE_OK });
}

static void add_time_parts(struct json *json, const struct job_case *job)
{
	struct time_part parts[TIME_PARTS_MAX];
	size_t count = job_time_parts(job, parts);

	json_open(json, "parts", '[');
	for (size_t i = 0; i < count; i++) {
		json_open(json, NULL, '{');
		json_text(json, "group", parts[i].group);
		json_text(json, "title", parts[i].title);
		json_text(json, "time", duration_words(parts[i].seconds).text);
		json_double(json, "share", parts[i].share);
		json_close(json, '}');
	}
	json_close(json, ']');
}

/* Each is its label, and its seconds at work, in MPI and waiting for a CPU. */
static void add_ranks(struct json *json, const struct evidence *host)
{
	const struct index *processes = &host->detail->ranks.processes;

	json_open(json, "ranks", '[');
	for (size_t i = 0; i < processes->count; i++) {
		const struct rank *rank = processes->entries[i]->item;

		if (!rank->is_member)
			continue;
		json_open(json, NULL, '[');
		json_text(json, NULL, rank->label);
		buffer_printf(json_value(json, NULL), "%.4g,%.4g,%.4g", rank->work_s, rank->mpi_s,
			      rank->wait_s);
		json_close(json, ']');
	}
	json_close(json, ']');
}

static void add_hosts(struct json *json, struct job_page *page, const struct job_case *job)
{
	json_open(json, "hosts", '[');
	for (size_t i = 0; i < job->count; i++) {
		const struct evidence *host = job->hosts[i];
		struct timeline *line =
			index_item(&page->timelines, ADDRESS_KEY(host), sizeof(*line));

		timeline_settle(line, slot_limit(page));
		json_open(json, NULL, '{');
		json_text(json, "name", host->host);
		timeline_format(line, DIGITS, json, "timeline");
		add_ranks(json, host);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void add_job(struct json *json, struct job_page *page, const struct job_case *job,
		    bool in_full)
{
	AUTO_BUFFER struct buffer use = { 0 };

	json_open(json, NULL, '{');
	html_add_diagnosis(json, job, in_full);
	if (in_full) {
		job_describe_use(job, &use);
		json_text(json, "use", buffer_string(&use));
		add_time_parts(json, job);
		add_hosts(json, page, job);
	}
	json_close(json, '}');
}

void job_page_write(struct job_page *page, const struct diagnoses *diagnoses, bool in_full,
		    struct output *out)
{
	struct json json = { .out = &out->text };

	html_open(&json);
	json_open(&json, "tracks", '[');
	for (size_t i = 0; i < JOB_TRACKS; i++) {
		json_open(&json, NULL, '{');
		json_text(&json, "chart", page->tracks[i].chart);
		json_text(&json, "line", page->tracks[i].line);
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_open(&json, "jobs", '[');
	for (size_t i = 0; i < diagnoses->count; i++) {
		add_job(&json, page, &diagnoses->jobs[i], in_full);
		output_spill(out);
	}
	json_close(&json, ']');
	html_close(&json);
}

static void free_timeline(void *line)
{
	timeline_free(line);
	free(line);
}

void job_page_free(struct job_page *page)
{
	index_free(&page->timelines, free_timeline);
}
