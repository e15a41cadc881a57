/* Messages. The code that knows a cause also writes its cure; the caller prints both once. */
#pragma once

#define EXIT_USAGE 2

struct error {
	char cause[640];
	char cure[384]; /* empty where none is known */
};

void error_format(struct error *err, const char *cure, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Fills `err` and gives -1, for `return error_set(...)`. `cure` may be NULL. */
#define error_set(err, cure, ...) (error_format(err, cure, __VA_ARGS__), -1)

void error_set_cure(struct error *err, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Puts context, such as a file and line, before the cause. */
void error_prefix(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* One line on stderr: "bpfsample: CAUSE; CURE". */
void error_print(const struct error *err);

/* One line on stderr. Control characters in it become '?'. */
void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* This thread's notices go to `take` instead, until that is NULL. */
void notice_divert(void (*take)(void *context, const char *line), void *context);
