/* The formats of `report`. A new one is one file and one entry in the table in format.c. */
#pragma once

#include "report/analysis/figure_rows.h"
#include "report/formats/output.h"
#include "report/read/selection.h"

/* What the user asked for. It outlives the format's state. */
struct report {
	struct output *out;
	const struct selection *selection; /* only its metrics are left for the format to apply */
	struct figure_rows *figures; /* a format that sums itself passes samples through it */
	size_t host_count; /* as far as the starts of the files show; more may turn up */
	bool total; /* also with --group-by, where each sample is a whole group */
	bool fine; /* steps come in place of the intervals */
	bool follow;
	bool can_read_again; /* no input is a pipe, and they are not followed */
};

struct format {
	const char *name;
	/* It gets each interval even with --total. Others then get one sample a host. */
	bool sums_itself;
	/* It gets no scope `figure`, but all blocks that the selected figures are made from. */
	bool makes_figures;
	/* After each interval it gets that one's fine steps. It must sum itself. */
	bool takes_steps;
	/* Not called if the inputs fail and give no sample. Returns the state. */
	void *(*begin)(const struct report *report);
	/* A host's samples come in the order of their time, as a rule; hosts may alternate. */
	void (*take)(void *state, const struct sample *sample);
	/*
	 * Both may be NULL. If it only sums each host, hosts may go to states of their own, in
	 * other threads. `join` moves the hosts of such a state over; `end` then shows nothing of
	 * it.
	 */
	bool (*only_sums)(const struct report *report);
	void (*join)(void *state, void *part);
	/* With --follow, the inputs have nothing more for the moment. May be NULL. */
	void (*pause)(void *state);
	/* After the last sample: true to get them all again, if can_read_again. May be NULL. */
	bool (*wants_again)(void *state);
	/* Writes what is left and frees the state. */
	void (*end)(void *state);
};

extern const struct format text_format;
extern const struct format line_format;
extern const struct format csv_format;
extern const struct format json_format;
extern const struct format wide_format;
extern const struct format influx_format;
extern const struct format prom_format;
extern const struct format html_format;

/* An option parser for a target of type const struct format *. */
int option_format(void *target, const char *text, struct error *err);
