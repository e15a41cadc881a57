#include "report/read/input.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/base/alloc.h"

/* The first that recognises a file reads it. Our logs hold the lines of several other kinds. */
static const struct input_kind *const kinds[] = {
	&log_input,	 &snapshot_input,  &likwid_input,   &likwid_timeline_input, &sar_text_input,
	&sadf_csv_input, &sadf_json_input, &collectl_input, &perf_stat_input,
};

void input_give(struct input *input, struct sample sample)
{
	sample.host = sample.run->host;
	sample.path = input->path;
	input->damaged_since_sample = false;
	input->sink.take(input->sink.context, &sample);
}

static void tell(const struct input *input, uint64_t line_number, const char *format, va_list args)
{
	struct error err;

	if (input->is_quiet)
		return;
	vsnprintf(err.cause, sizeof(err.cause), format, args);
	notice("%s:%llu: %s", input->path,
	       (unsigned long long)lines_number_in_file(&input->lines, line_number), err.cause);
}

void input_damage(struct input *input, uint64_t line_number, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	tell(input, line_number, format, args);
	va_end(args);
	input->failed = input->damaged_since_sample = true;
}

void input_notice(const struct input *input, uint64_t line_number, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	tell(input, line_number, format, args);
	va_end(args);
}

void input_notice_once(struct input *input, const char *format, ...)
{
	struct index_entry *entry = index_entry(&input->told, span_of(format));
	va_list args;

	va_start(args, format);
	if (!entry->item)
		tell(input, input->lines.number, format, args);
	va_end(args);
	entry->item = input;
}

void input_skip_line(struct input *input, const char *why)
{
	if (!input->stopped)
		input_damage(input, input->lines.number, "skipped a damaged line: %s", why);
}

void input_refuse(struct input *input, struct error *err)
{
	error_prefix(err, "%s", input->path);
	if (!input->is_quiet)
		error_print(err);
	input->failed = input->stopped = true;
}

void input_refuse_for(struct input *input, const char *cure, const char *format, ...)
{
	struct error err;
	char cause[sizeof(err.cause)];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	error_format(&err, cure, "%s", cause);
	input_refuse(input, &err);
}

static void tell_gzip_damage(struct input *input)
{
	/* gzip's CRC stands after the text. Only our logs have their own. */
	if (input->kind && input->kind != &log_input)
		input_damage(input, input->lines.number,
			     "the gzip data is damaged, so the numbers up to here may be wrong; "
			     "use another copy of the file");
	else if (!input->damaged_since_sample)
		input_damage(input, input->lines.number + 1, "skipped a damaged gzip member");
}

/* Some spreadsheets end a line with CR alone. */
static void mend_line_ends(struct buffer *whole_file)
{
	if (memchr(buffer_span(whole_file).data, '\n', whole_file->length))
		return;
	for (size_t i = 0; i < whole_file->length; i++)
		if (whole_file->data[i] == '\r')
			whole_file->data[i] = '\n';
}

bool input_recognise(struct input *input)
{
	struct error err;
	struct span line;

	while (lines_ahead(&input->lines).length < INPUT_HEAD_MAX_BYTES) {
		enum lines_result status = lines_read_ahead(&input->lines, &err);
		bool may_grow = status == LINES_OK &&
				lines_ahead(&input->lines).length < INPUT_HEAD_MAX_BYTES;

		if (status == LINES_FAILED)
			input_refuse(input, &err);
		if (status == LINES_END && !input->lines.growing)
			mend_line_ends(&input->lines.text);
		for (size_t i = 0; i < ARRAY_SIZE(kinds) && !input->stopped; i++) {
			if (!(may_grow && kinds[i]->is_part_of_logs) &&
			    kinds[i]->recognises(lines_ahead(&input->lines))) {
				input->kind = kinds[i];
				input->state = kinds[i]->open(input);
				return true;
			}
		}
		if (status == LINES_DAMAGE) {
			tell_gzip_damage(input);
			while (lines_next(&input->lines, &line, &err) == LINES_OK)
				;
		} else if (status != LINES_OK) {
			break;
		}
	}
	return false;
}

#define SA_FILE \
	"a binary file of sar", "convert it with 'sadf -d FILE -- -u ALL -P ALL -n DEV -d -p -r'"
#define NO_CONVERTER "no command converts it to a form that can be read"

#define OTHER_SADF "run 'sadf -d FILE -- -u ALL -P ALL -n DEV -d -p -r' on sar's binary file"
#define SCREEN_FORM                         \
	"collectl's output for the screen", \
		"run 'collectl -P -sCDNm -om', with '-p FILE' if there is a raw file"
#define USE_SAR "record the node with 'sar -u ALL -P ALL -n DEV -d -p -r 1 10'"
#define PIDSTAT "a list of processes, as of pidstat", USE_SAR
#define IOSTAT "iostat's output, which does not state its intervals", USE_SAR
#define UTF_16 "UTF-16 text", "convert it with 'iconv -f utf-16 -t utf-8'"
#define ANYWHERE SIZE_MAX

static const struct {
	size_t offset;
	const char *bytes, *name, *cure;
} unreadable[] = {
	{ 0, "\x96\xd5", SA_FILE },
	{ 0, "\xd5\x96", SA_FILE },
	{ 0, "\xef\xbe\xed\xfe", "a raw file of atop", NO_CONVERTER },
	{ 0, "\xfe\xed\xbe\xef", "a raw file of atop", NO_CONVERTER },
	{ 4, "\x50\x05\x26", "an archive of PCP", NO_CONVERTER },
	{ 0, "PERFILE2", "a binary file of perf",
	  "if 'perf stat record' wrote it, convert it with 'perf stat report -i FILE 2>&1'" },
	{ 0, "\xff\xfe", UTF_16 },
	{ 0, "\xfe\xff", UTF_16 },
	{ 1, "7zXZ", "packed by xz", "unpack it with 'xz -dk'" },
	{ 4, "1AY&SY", "packed by bzip2", "unpack it with 'bzip2 -dk'" },
	{ 0, "\x28\xb5\x2f\xfd", "packed by zstd", "unpack it with 'zstd -d'" },
	{ ANYWHERE, "<sysdata-version>", "sadf's XML", OTHER_SADF },
	{ ANYWHERE, "; CPU; -1; %u", "sadf's raw form", OTHER_SADF },
	{ ANYWHERE, "NODE    %usr", "mpstat's output for NUMA nodes", "run 'mpstat -P ALL 1 10'" },
	{ ANYWHERE, "CPU    intr/s", "mpstat's output for interrupts", "run 'mpstat -P ALL 1 10'" },
	{ ANYWHERE, "       PID ", PIDSTAT },
	{ ANYWHERE, "TGID       TID ", PIDSTAT },
	{ ANYWHERE, "avg-cpu:", IOSTAT },
	{ ANYWHERE, "B_read/s", IOSTAT },
	{ ANYWHERE, " rrqm/s", IOSTAT },
	{ ANYWHERE, "-- ---swap--", "vmstat's output, which has only whole percents", USE_SAR },
	{ ANYWHERE, "%iowait", "sar's table, but its lines do not start with a time and a blank",
	  "take off any prefix, and keep blanks between the columns" },
	{ ANYWHERE, "Average:  ",
	  "sar's output with no heading of CPU time, interfaces, disks or memory", OTHER_SADF },
	{ ANYWHERE, " second sample...", SCREEN_FORM },
	{ ANYWHERE, "<--------CPU", SCREEN_FORM },
	{ ANYWHERE, "### RECORD ", SCREEN_FORM },
};

void input_refuse_unknown(struct input *input)
{
	struct span head = lines_ahead(&input->lines);
	AUTO_BUFFER struct buffer cure = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(unreadable); i++) {
		struct span bytes = span_of(unreadable[i].bytes);
		const char *found = memmem(head.data, head.length, bytes.data, bytes.length);

		if (found && (unreadable[i].offset == ANYWHERE ||
			      unreadable[i].offset == (size_t)(found - head.data))) {
			input_refuse_for(input, unreadable[i].cure, "it is %s", unreadable[i].name);
			return;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		buffer_printf(&cure, "%s%s", i ? ", " : "these can be read: ", kinds[i]->name);
	input_refuse_for(input, buffer_string(&cure), "%s",
			 input->lines.read_offset ? "its content is of no known kind" :
						    "it is empty");
}

bool input_step(struct input *input)
{
	struct error err;
	struct span line;

	if (input->stopped)
		return false;
	switch (lines_next(&input->lines, &line, &err)) {
	case LINES_OK:
		input->kind->take_line(input->state, line);
		return true;
	case LINES_DAMAGE:
		tell_gzip_damage(input);
		if (input->kind->take_gap)
			input->kind->take_gap(input->state);
		return true;
	case LINES_FAILED:
		input_refuse(input, &err);
		return false;
	case LINES_END:
		break;
	}
	if (!input->lines.growing) {
		if (input->kind->finish)
			input->kind->finish(input->state);
		input->stopped = true;
	}
	return false;
}

void input_close(struct input *input)
{
	if (input->kind)
		input->kind->close(input->state);
	input->kind = NULL;
	index_free(&input->told, NULL);
	lines_free(&input->lines);
}
