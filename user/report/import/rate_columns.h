/* Which of our fields the columns of sar and collectl fill. Only those that mean the same do. */
#pragma once

#include <stddef.h>

#define RATE_FIELDS_MAX 10

enum rate_scope { RATE_TIME, RATE_NETDEV, RATE_MEMORY, RATE_DISK, RATE_SCOPES };

enum { RATE_USER, RATE_NICE, RATE_GUEST = 8, RATE_GUEST_NICE };

struct rate_scope_fields {
	const char *scope;
	const char *fields[RATE_FIELDS_MAX]; /* in the order of our logs */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order in which its table reads */
struct rate_column {
	enum rate_scope scope;
	const char *field;
	double factor; /* to the field's unit; a second, unless it is a level */
	const char *names; /* in sar, then as section.name in its JSON and in collectl */
	enum { RATE_PLAIN, RATE_WITHOUT_GUESTS } kind;
};

extern const struct rate_scope_fields rate_scopes[RATE_SCOPES];
extern const struct rate_column rate_columns[];
extern const size_t rate_column_count;
