/*
 * One file being read, and the kinds of file that can be. A kind is fed lines and gives samples.
 * A new kind is one file and one entry in the table in input.c.
 */
#pragma once

#include "lib/base/index.h"
#include "lib/log/catalog.h"
#include "lib/log/lines.h"
#include "report/read/sample.h"

/* A file is of no known kind if none is recognised in this much of its text. */
#define INPUT_HEAD_MAX_BYTES (1 << 20)

struct input {
	const char *path; /* as messages name it */
	struct lines lines; /* lines.number is that of the line being fed */
	struct catalog *catalog;
	struct sink sink;
	const struct input_kind *kind; /* NULL until it is recognised */
	void *state; /* the kind's */
	bool is_quiet; /* the file has been read before, or will be again */
	bool wants_one_sample; /* for its host and start, so it need not be whole */
	bool stopped; /* no more lines are fed */
	bool failed; /* something was skipped or refused: the exit status will be 1 */
	bool damaged_since_sample;
	struct index told; /* the formats of notices that are given once */
};

struct input_kind {
	const char *name; /* for messages, such as "bpfsample logs" */
	/*
	 * `head` is the start of the text, unpacked and without a byte order mark. It may end
	 * within a line and have CRLF. If no kind says yes, all are asked again with a longer one.
	 */
	bool (*recognises)(struct span head);
	bool is_part_of_logs; /* so it is asked only once the head is as long as it gets */
	void *(*open)(struct input *input);
	/* Gets each line from the first on, without its line end. */
	void (*take_line)(void *state, struct span line);
	/* Lines were lost here, and the user has been told. May be NULL. */
	void (*take_gap)(void *state);
	/* The file has ended: gives what is left. May be NULL. */
	void (*finish)(void *state);
	void (*close)(void *state);
};

extern const struct input_kind log_input;
extern const struct input_kind snapshot_input;
extern const struct input_kind likwid_input;
extern const struct input_kind likwid_timeline_input;
extern const struct input_kind perf_stat_input;
extern const struct input_kind sar_text_input;
extern const struct input_kind sadf_csv_input;
extern const struct input_kind sadf_json_input;
extern const struct input_kind collectl_input;

/* For kinds. The sample's run and schemas come from input->catalog; host and path are left unset.
 */
void input_give(struct input *input, struct sample sample);

/* For kinds. Prints "PATH:LINE: ..." and makes the exit status 1. Reading goes on. */
void input_damage(struct input *input, uint64_t line_number, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* For kinds. Likewise, but leaves the exit status alone. */
void input_notice(const struct input *input, uint64_t line_number, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* For kinds. A notice about the present line, unless the file has had one with this format. */
void input_notice_once(struct input *input, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* For kinds. Tells of the present line as damage. */
void input_skip_line(struct input *input, const char *why);

/* For kinds. Prints "PATH: cause; cure", makes the exit status 1, and reads no further. */
void input_refuse(struct input *input, struct error *err);
void input_refuse_for(struct input *input, const char *cure, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Sets input->kind and opens it, if the content is of a known kind. */
bool input_recognise(struct input *input);

/* Refuses a file that input_recognise did not know, saying what can be read. */
void input_refuse_unknown(struct input *input);

/* Feeds the kind one more line. False at the end of what the file holds. */
bool input_step(struct input *input);

void input_close(struct input *input);
