#include "reader.h"

#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "report/compare/command.h"
#include "report/explain/command.h"
#include "report/report.h"

#define WORDS_MAX 16
#define OUTPUT_MAX_BYTES (256 << 20)

/* A and B stand for the files. The seeds' records start at 1700000000. */
static const char *const commands[] = {
	"report A",
	"report --format csv A",
	"report --format json A",
	"report --format influx A",
	"report --format prom A",
	"report --format html A",
	"report --total A B",
	"report --total --format csv --node-only A",
	"report --group-by host --format json A B",
	"report --format csv --from 1700000010 --to 1700000020 A",
	"report --from -10s A B",
	"report --job 7 A B",
	"report --format prom --scope counter,job,port --metric *c* --host *a* A B",
	"report --fine --format csv A",
	"report --fine --total --node-only --from 1700000000.5 A B",
	"compare A B",
	"compare --format json --whole --tolerance 1 A B",
	"compare --format csv --node-only A B",
	"explain A B",
	"explain --job 7 A B",
	"explain --job 7 --format html A",
	"report --format line A B",
	"report --format wide A B",
	"report --group-by host A B",
};

/* The reader has threads, and each keeps its own last line. */
static pthread_key_t last_line;

__attribute__((constructor)) static void make_last_line(void)
{
	require(pthread_key_create(&last_line, free) == 0);
}

/* Lines are parts of a large buffer. Only in a copy does ASan see a read beyond one's ends. */
typeof(lines_next) __real_lines_next, __wrap_lines_next;

enum lines_result __wrap_lines_next(struct lines *lines, struct span *line, struct error *err)
{
	enum lines_result result = __real_lines_next(lines, line, err);
	char *copy;

	if (result != LINES_OK)
		return result;
	free(pthread_getspecific(last_line));
	copy = xreallocarray(NULL, line->length, 1);
	require(pthread_setspecific(last_line, copy) == 0);
	line->data = memcpy(copy, line->data, line->length);
	return result;
}

const char *take_command(struct span *input)
{
	return commands[take_choice(input, ARRAY_SIZE(commands))];
}

static bool has_word(const char *text, const char *word)
{
	for (const char *at = text; (at = strstr(at, word)); at++)
		if ((at == text || !isalpha((unsigned char)at[-1])) &&
		    !isalpha((unsigned char)at[strlen(word)]))
			return true;
	return false;
}

/* Names can be anything, and come out changed, so any such letters in a row excuse the word. */
static bool could_spell(struct span text, const char *word)
{
	AUTO_BUFFER struct buffer letters = { 0 };

	for (size_t i = 0; i < text.length; i++)
		if (isalpha((unsigned char)text.data[i]))
			buffer_add_char(&letters, text.data[i]);
	return strcasestr(buffer_string(&letters), word) || span_starts(text, "\x1f\x8b");
}

static void check_output(const char *command, struct buffer *out, struct span a, struct span b)
{
	const char *text = buffer_string(out);

	require(strlen(text) == out->length);
	require(strstr(command, "csv") || !strchr(text, '\x1b'));
	if (strstr(command, "html"))
		return;
	require(!has_word(text, "nan") || could_spell(a, "nan") || could_spell(b, "nan"));
	require(!has_word(text, "inf") || could_spell(a, "inf") || could_spell(b, "inf"));
}

void run_reader(const char *command, struct span content, struct span other)
{
	AUTO_MEMORY_FILE struct memory_file a = memory_file_of(content), b = memory_file_of(other);
	AUTO_MEMORY_FILE struct memory_file printed = memory_file_of(span_of(""));
	AUTO_BUFFER struct buffer out = { 0 };
	AUTO_FREE char *words = xstrdup(command);
	char *argv[WORDS_MAX] = { 0 };
	int argc = 0;

	for (char *rest = words, *word; (word = strsep(&rest, " "));)
		argv[argc++] = strcmp(word, "A") == 0 ? a.path :
			       strcmp(word, "B") == 0 ? b.path :
							word;
	require(argv[0] && dup2(printed.fd, STDOUT_FILENO) >= 0);
	(strcmp(argv[0], "report") == 0	 ? report_command :
	 strcmp(argv[0], "explain") == 0 ? explain_command :
					   compare_command)(argc, argv);
	require(fflush(stdout) == 0 && file_read(printed.path, OUTPUT_MAX_BYTES, &out) == 0);
	check_output(command, &out, content, other);
}

void fuzz_kind(const struct input_kind *kind, struct span input)
{
	const char *command = take_command(&input);
	struct span first = span_take_until(&input, '\f');

	if (kind->recognises(first))
		run_reader(command, first, input.length ? input : first);
}
