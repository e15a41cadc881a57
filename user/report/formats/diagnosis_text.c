#include "report/formats/diagnosis_text.h"

#include <math.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "report/diagnosis/time_parts.h"
#include "report/diagnosis/words.h"

#define LINE_WIDTH 100
#define LINE_WIDTH_MIN 40
#define BAR_WIDTH 40
#define BAR_COLUMN 52
#define ID_WIDTH_MAX 40

/* Lines after the first are indented. Empties `text`. */
static void add_paragraph(struct buffer *out, struct buffer *text, size_t indent, size_t width)
{
	AUTO_BUFFER struct buffer safe = { 0 };
	size_t column = 0;

	buffer_add_printable(&safe, buffer_string(text));
	buffer_clear(text);
	for (struct span rest = buffer_span(&safe); rest.length;) {
		struct span word = span_take_until(&rest, ' ');

		if (column > indent && column + word.length > width) {
			out->data[out->length - 1] = '\n';
			buffer_add_repeated(out, ' ', indent);
			column = indent;
		}
		buffer_add_span(out, word);
		buffer_add_char(out, rest.length ? ' ' : '\n');
		column += word.length + 1;
	}
}

static size_t count_in_state(const struct verdict *verdicts, enum verdict_state state)
{
	size_t count = 0;

	for (size_t i = 0; i < CHECKS; i++)
		count += verdicts[i].state == state;
	return count;
}

static void add_findings(const struct job_case *job, struct verdict *verdicts, size_t width,
			 struct buffer *out)
{
	AUTO_BUFFER struct buffer text = { 0 };

	if (verdicts->state != VERDICT_FOUND) {
		buffer_printf(&text, "Verdict: %s.", job->summary);
		add_paragraph(out, &text, 2, width);
		buffer_add_char(out, '\n');
	}
	for (size_t i = 0; i < count_in_state(verdicts, VERDICT_FOUND); i++) {
		buffer_printf(&text, "%zu. %s: %s", i + 1, verdicts[i].check->name,
			      buffer_string(&verdicts[i].text));
		add_paragraph(out, &text, 3, width);
		buffer_printf(&text, "   Try: %s.", verdicts[i].advice);
		add_paragraph(out, &text, 8, width);
		buffer_add_char(out, '\n');
	}
}

static void add_time_parts(const struct job_case *job, size_t width, struct buffer *out)
{
	struct time_part parts[TIME_PARTS_MAX];
	size_t count = job_time_parts(job, parts);
	size_t bar_width = MIN(BAR_WIDTH, width - MIN(width, BAR_COLUMN));
	AUTO_BUFFER struct buffer text = { 0 };

	buffer_add(out, count ? "The time of its threads\n" : "");
	for (size_t i = 0; i < count; i++) {
		size_t bar = (size_t)lround(fmin(1, parts[i].share) * (double)bar_width);

		buffer_printf(out, "  %s %-25s %9s %4s%s", parts[i].group, parts[i].title,
			      duration_words(parts[i].seconds).text,
			      percent_words(parts[i].share).text, bar ? "  " : "");
		buffer_add_repeated(out, '#', bar);
		buffer_add_char(out, '\n');
	}
	job_describe_use(job, &text);
	if (!text.length)
		return;
	add_paragraph(out, &text, 0, width);
	buffer_add_char(out, '\n');
}

static void add_clear(const struct verdict *verdicts, bool symptoms, size_t width,
		      struct buffer *out)
{
	const char *title = symptoms ? "Explained by the above: " : "Clear: ";
	AUTO_BUFFER struct buffer text = { 0 };

	for (size_t i = 0; i < CHECKS; i++)
		if (verdicts[i].state == VERDICT_CLEAR && verdicts[i].is_symptom == symptoms)
			buffer_printf(&text, "%s%s", text.length ? ", " : title,
				      verdicts[i].check->name);
	add_paragraph(out, &text, 2, width);
}

/* Checks that lack the same share a line, which only the first of them adds. */
static void describe_unchecked(struct verdict *verdicts, size_t first, struct buffer *text)
{
	const char *comma = "  ";

	for (size_t i = 0; verdicts[first].state == VERDICT_NOT_CHECKED && i < CHECKS; i++) {
		if (verdicts[i].state != VERDICT_NOT_CHECKED ||
		    !span_equals(buffer_span(&verdicts[i].text),
				 buffer_span(&verdicts[first].text)))
			continue;
		if (i < first)
			return;
		buffer_printf(text, "%s%s", comma, verdicts[i].check->name);
		comma = ", ";
	}
	if (text->length)
		buffer_printf(text, ": %s", buffer_string(&verdicts[first].text));
}

void diagnosis_text(const struct job_case *job, int columns, struct buffer *out)
{
	size_t width = columns ? (size_t)MAX(LINE_WIDTH_MIN, MIN(columns, LINE_WIDTH)) : LINE_WIDTH;
	AUTO_BUFFER struct buffer text = { 0 };
	struct verdict verdicts[CHECKS];

	checks_run(job, verdicts);
	add_findings(job, verdicts, width, out);
	add_time_parts(job, width, out);
	add_clear(verdicts, true, width, out);
	add_clear(verdicts, false, width, out);
	buffer_add(out, count_in_state(verdicts, VERDICT_NOT_CHECKED) ? "Not checked:\n" : "");
	for (size_t i = 0; i < CHECKS; i++) {
		describe_unchecked(verdicts, i, &text);
		add_paragraph(out, &text, 4, width);
	}
	verdicts_free(verdicts);
}

static void pad(struct buffer *out, size_t from, size_t width)
{
	buffer_add_repeated(out, ' ', width + 1 - MIN(width, out->length - from));
}

void diagnosis_list(const struct diagnoses *diagnoses, struct buffer *out)
{
	size_t id_width = 3, owner_width = 8;

	for (size_t i = 0; i < diagnoses->count; i++)
		id_width = MAX(id_width, MIN(ID_WIDTH_MAX, strlen(diagnoses->jobs[i].total->id)));
	buffer_printf(out, "%-*s %-*s %5s %-19s %8s %11s  %s\n", (int)id_width, "Job",
		      (int)owner_width, "Owner", "Hosts", "From (UTC)", "Length", "Busy cores",
		      "Findings");
	for (const struct job_case *job = diagnoses->jobs; job < diagnoses->jobs + diagnoses->count;
	     job++) {
		AUTO_FREE char *busy =
			job->cores ? xasprintf("%.1f of %zu", job->busy_cores, job->cores) :
				     xasprintf("%.1f", job->busy_cores);
		size_t from = out->length;

		buffer_add_printable(out, job->total->id);
		pad(out, from, id_width);
		from = out->length;
		buffer_add_owner(out, job_total_value(job->total, JOB_OWNER));
		pad(out, from, owner_width);
		buffer_printf(out, "%5zu %-19s %8s %11s  ", job->count,
			      clock_words(job->from_ms, 0).text,
			      duration_words(job_length_s(job)).text,
			      job->wanted_s > 0 || job->capacity_s > 0 ? busy : "-");
		buffer_printf(out, "%s\n", job->summary);
	}
}
