/* bpfsample explain: says why jobs were slow. */
#include "report/explain/command.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/row_writer.h"
#include "lib/base/terminal.h"
#include "lib/model/job.h"
#include "report/diagnosis/time_parts.h"
#include "report/explain/page.h"
#include "report/formats/diagnosis_text.h"
#include "report/read/stream.h"

#define SHARE_DECIMALS 3

enum form { FORM_TEXT, FORM_JSON, FORM_HTML };

struct settings {
	enum form form;
	const char *output_path;
	struct selection selection;
};

static int option_form(void *target, const char *text, struct error *err)
{
	static const char *const names[] = { "text", "json", "html" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (span_is_any_case(span_of(text), names[i])) {
			*(enum form *)target = (enum form)i;
			return 0;
		}
	}
	return error_set(err, "choose from text, json, html", "there is no format '%s'", text);
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option_spec options[] = {
	{ 0, "job", "ID", "this job alone, in full", option_string, SETTING(selection.job) },
	{ 0, "format", "FORMAT", "text (default), json or html", option_form, SETTING(form) },
	{ 'o', "output", "FILE", "write to FILE, not to standard output", option_string,
	  SETTING(output_path) },
	{ 0, "from", "TIME", "leave out what is earlier", option_moment, SETTING(selection.from) },
	{ 0, "to", "TIME", "leave out what is later", option_moment, SETTING(selection.to) },
	{ 0, "host", "PATTERN", "only these hosts", option_list, SETTING(selection.hosts) },
	{ 0, "label", "KEY=PATTERN", "only the files with this label in their path", option_label,
	  SETTING(selection.labels) },
	{ 0 },
};

static const struct command_spec command = {
	.name = "bpfsample explain",
	.usage =
		"Usage: bpfsample explain [OPTIONS] FILE|DIR|-...\n"
		"       bpfsample explain [--log FILE] [-i TIME] [--format FORMAT] [-o FILE] -- COMMAND...\n\n"
		"Says why jobs were slow: a line for each job in the logs, the sickest first, or with\n"
		"--job all about one. With a COMMAND it runs that as the job, which needs root.",
	.options = options,
	.epilogue =
		"Logs need --jobs. With --with processes,profile they also name culprits and see\n"
		"through ranks that spin. TIME and PATTERN are as for 'bpfsample report'.",
};

static void add_json_lines(const struct job_case *job, struct buffer *out)
{
	static const char *const columns[] = { "job",	"host",	   "finding", "state",	"rank",
					       "share", "culprit", "text",    "advice", NULL };
	struct row_writer row = { .format = ROW_JSON, .columns = columns, .out = out };
	struct verdict verdicts[CHECKS];

	checks_run(job, verdicts);
	for (size_t i = 0; i < CHECKS; i++) {
		struct verdict *verdict = &verdicts[i];

		row_text(&row, job->total->id);
		row_text(&row, verdict->host);
		row_text(&row, verdict->check->name);
		row_text(&row, verdict_state_names[verdict->state]);
		row_decimal(&row, verdict->state == VERDICT_FOUND, i + 1, 0);
		row_decimal(&row, is_known(verdict->share),
			    verdict->share > 0 ? (uint64_t)(fmin(verdict->share, 1) * 1000 + 0.5) :
						 0,
			    SHARE_DECIMALS);
		row_text(&row, verdict->culprit.length ? buffer_string(&verdict->culprit) : NULL);
		row_text(&row, buffer_string(&verdict->text));
		row_text(&row, verdict->advice);
		row_end(&row);
	}
	verdicts_free(verdicts);
}

static void add_screen(const struct job_case *job, int columns, struct buffer *out)
{
	AUTO_BUFFER struct buffer heading = { 0 };
	size_t start = out->length;
	char *remark;

	buffer_printf(&heading, "Job %s: ", job->total->id);
	job_describe(job, &heading);
	buffer_add_printable(out, buffer_string(&heading));
	remark = strstr(buffer_string(out) + start, "UTC; ");
	if (remark && columns && out->length - start > (size_t)columns)
		remark[strlen("UTC;")] = '\n';
	buffer_add(out, "\n\n");
	diagnosis_text(job, columns, out);
}

static void show(const struct settings *settings, const struct diagnoses *diagnoses,
		 struct job_page *page, struct output *out)
{
	int columns = out->path ? 0 : terminal_size(STDOUT_FILENO).columns;

	if (settings->form == FORM_HTML) {
		job_page_write(page, diagnoses, settings->selection.job, out);
		return;
	}
	if (settings->form == FORM_TEXT && !settings->selection.job) {
		diagnosis_list(diagnoses, &out->text);
		buffer_add(&out->text, "\n--job ID explains one.\n");
		return;
	}
	for (size_t i = 0; i < diagnoses->count; i++) {
		buffer_add(&out->text, i && settings->form == FORM_TEXT ? "\n" : "");
		if (settings->form == FORM_JSON)
			add_json_lines(&diagnoses->jobs[i], &out->text);
		else
			add_screen(&diagnoses->jobs[i], columns, &out->text);
		output_spill(out);
	}
}

static void tell_of_no_job(const struct stream *stream)
{
	const char *job = stream->selection->job;

	if (job && strcmp(job, JOB_OTHER) == 0)
		notice("'" JOB_OTHER
		       "' is what runs outside all jobs; 'bpfsample top' shows its processes");
	else if (stream->miss == MISS_JOB)
		notice("the logs have no job '%s'; without --job, explain lists those that they have",
		       job);
	else if (!stream->sample_count && stream->miss)
		notice("the selection leaves no record: nothing matches %s",
		       miss_option(stream->miss));
	else if (!stream->sample_count)
		notice("there is no finished record yet");
	else
		notice("the logs have no job; sample with --jobs, or run one with 'bpfsample explain -- COMMAND'");
}

/* An executable file, or a bare word that the shell might find as one. */
static bool looks_like_program(const char *word)
{
	struct stat status;

	return stat(word, &status) == 0 ? S_ISREG(status.st_mode) && status.st_mode & S_IXUSR :
					  !strpbrk(word, "./-");
}

static void take(void *evidence, const struct sample *sample)
{
	job_evidence_add(evidence, sample);
}

static int explain_logs(const struct settings *settings, struct string_list paths,
			struct output *out)
{
	struct catalog catalog = { 0 };
	struct job_page page = { 0 };
	struct job_evidence evidence = { .only_job = settings->selection.job, .context = &page };
	struct stream stream = { .paths = paths,
				 .selection = &settings->selection,
				 .catalog = &catalog,
				 .sink = { .take = take, .context = &evidence },
				 .output_path = out->path };
	struct diagnoses diagnoses;
	int result;

	if (settings->form == FORM_HTML && settings->selection.job)
		evidence.observe = job_page_observe;
	result = stream_read(&stream);
	diagnoses = job_diagnoses(&evidence);
	if (diagnoses.count) {
		show(settings, &diagnoses, &page, out);
	} else if (result == 0) {
		tell_of_no_job(&stream);
		result = -1;
	} else if (!stream.sample_count && looks_like_program(paths.items[0])) {
		notice("to run a program, put -- before it: bpfsample explain -- COMMAND");
	}
	diagnoses_free(&diagnoses);
	job_page_free(&page);
	job_evidence_free(&evidence);
	catalog_free(&catalog);
	return result;
}

int explain_command(int argc, char **argv)
{
	struct settings settings = { 0 };
	struct arguments arguments = options_parse(&command, argc, argv, &settings);
	struct output out = output_to(settings.output_path);
	int result;

	if (arguments.after_dashes)
		usage_error(&command, "to run a command, call 'bpfsample explain -- COMMAND'");
	if (!arguments.operands.count)
		usage_error(&command, "no log is named (a program to run goes after --)");
	result = explain_logs(&settings, arguments.operands, &out);
	output_close(&out);
	selection_free(&settings.selection);
	free(arguments.operands.items);
	return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
