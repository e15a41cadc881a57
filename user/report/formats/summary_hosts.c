/* Many hosts side by side: who deviates from the median, and on which core and when. */
#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"
#include "lib/log/box.h"
#include "report/formats/summary.h"
#include "report/read/moment.h"

#define NOTABLE_DEVIATION 0.1

struct fleet {
	const struct index *hosts;
	bool of_groups;
	struct real (*values)[FIGURES]; /* a row a host */
	struct real medians[FIGURES];
	bool is_shown[FIGURES];
	/* Hosts are ranked by it. A high CPI is bad; for the others, any distance from the median.
	 */
	enum figure key;
};

/* The worst of the cores or intervals offered. */
struct suspect {
	const struct host_summary *host; /* NULL until one was offered */
	int cpu;
	struct extreme where;
};

static const struct host_summary *host_at(const struct fleet *fleet, size_t position)
{
	return fleet->hosts->entries[position]->item;
}

static int compare_numbers(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static void work_out(struct fleet *fleet, enum figure figure)
{
	AUTO_FREE double *numbers = xcalloc(fleet->hosts->count, sizeof(double));
	size_t count = 0;

	for (size_t i = 0; i < fleet->hosts->count; i++) {
		struct real value = summary_figure(host_at(fleet, i), figure);

		fleet->values[i][figure] = value;
		if (state_has_number(value.state))
			numbers[count++] = value.number;
	}
	if (!count)
		return;
	qsort(numbers, count, sizeof(double), compare_numbers);
	fleet->medians[figure].number = (numbers[(count - 1) / 2] + numbers[count / 2]) / 2;
	/* The table is wide enough without what is next to nothing everywhere. */
	fleet->is_shown[figure] = numbers[count - 1] >= figure_noise(figure) ||
				  figure == FIGURE_BUSY;
}

static void add_deviation(struct buffer *out, const struct fleet *fleet, enum figure figure,
			  struct real value, int width)
{
	double median = fleet->medians[figure].number;

	if (state_has_number(value.state) && median > 0)
		buffer_printf(out, "%+*.0f%%", width,
			      round(100 * (value.number / median - 1)) + 0.0);
	else
		buffer_add_repeated(out, ' ', width ? (size_t)width + 1 : 0);
}

static void add_cells(struct box *box, const struct fleet *fleet, const struct real *values,
		      unsigned *states)
{
	for (enum figure figure = 0; figure < FIGURES; figure++) {
		if (!fleet->is_shown[figure])
			continue;
		figure_format(&box->text, values[figure]);
		buffer_add_char(&box->text, ' ');
		add_deviation(&box->text, fleet, figure,
			      values == fleet->medians ? (struct real){ 0, STATE_MISSING } :
							 values[figure],
			      4);
		box_end_number(box);
		*states |= 1U << values[figure].state;
	}
}

static void add_table(const struct fleet *fleet, struct buffer *out)
{
	size_t leading_columns = fleet->of_groups ? 3 : 2, columns = leading_columns;
	struct box box = { 0 };
	unsigned states = 0;

	for (enum figure figure = 0; figure < FIGURES; figure++)
		columns += fleet->is_shown[figure];
	box_start(&box, columns);
	if (fleet->of_groups)
		box_add_text(&box, "Group");
	box_add_text(&box, fleet->of_groups ? "Hosts" : "Host");
	box_add_text(&box, "Time [s]");
	for (enum figure figure = 0; figure < FIGURES; figure++)
		if (fleet->is_shown[figure])
			box_add_text(&box, figure_title(figure));
	for (size_t i = 0; i < fleet->hosts->count; i++) {
		const struct host_summary *host = host_at(fleet, i);
		double seconds = (double)host->total->sum.record.elapsed_ns / 1e9;

		box_add_text(&box, host->total->host);
		if (fleet->of_groups)
			box_add_count(&box, value_ok(host->group_size));
		figure_format(&box.text,
			      (struct real){ seconds, seconds ? STATE_OK : STATE_MISSING });
		box_end_number(&box);
		add_cells(&box, fleet, fleet->values[i], &states);
	}
	for (size_t i = 0; i < leading_columns; i++)
		box_add_text(&box, i ? "" : "median");
	add_cells(&box, fleet, fleet->medians, &states);
	box_draw(&box, out);
	summary_explain_marks(states, out);
	box_free(&box);
}

static double badness(const struct fleet *fleet, struct real value)
{
	double distance = value.number - fleet->medians[fleet->key].number;

	return fleet->key == FIGURE_CPI ? distance : fabs(distance);
}

static void offer(const struct fleet *fleet, struct suspect *worst, struct suspect offered)
{
	if (!offered.where.is_set || !state_has_number(offered.where.value.state))
		return;
	if (!worst->host || offered.where.is_significant > worst->where.is_significant ||
	    (offered.where.is_significant == worst->where.is_significant &&
	     badness(fleet, offered.where.value) > badness(fleet, worst->where.value)))
		*worst = offered;
}

static void offer_whole(const struct fleet *fleet, struct suspect *worst,
			const struct host_summary *host, const struct record *rec, int cpu)
{
	const struct run *run = host->total->run;
	struct real busy = figure_of(FIGURE_BUSY, run, rec, cpu, 1);
	struct extreme where = {
		.value = figure_of(fleet->key, run, rec, cpu, host->group_size ?: 1),
		.is_significant = fleet->key != FIGURE_CPI || !state_has_number(busy.state) ||
				  busy.number >= TELLING_BUSY_PERCENT,
		.is_set = true,
	};

	offer(fleet, worst, (struct suspect){ host, cpu, where });
}

static void offer_cores(const struct fleet *fleet, struct suspect *worst,
			const struct host_summary *host)
{
	struct cores_view view;

	cores_view_open(&view, &host->total->sum.record);
	for (int cpu = 0; cpu < view.cpu_limit; cpu++)
		offer_whole(fleet, worst, host, &view.record, cpu);
	cores_view_close(&view);
}

static void add_finding(struct buffer *out, const struct fleet *fleet, const char *heading,
			enum figure figure, const struct suspect *suspect)
{
	if (!suspect->host)
		return;
	buffer_printf(out, "%-16s", heading);
	buffer_add_printable(out, suspect->host->total->host);
	if (suspect->cpu != WHOLE_NODE)
		buffer_printf(out, " core %d", suspect->cpu);
	if (suspect->where.start_ms) {
		buffer_add(out, " from ");
		buffer_add_time(out, suspect->where.start_ms);
		buffer_add(out, " to ");
		buffer_add_time(out, suspect->where.end_ms);
	}
	buffer_printf(out, ", %s ", figure_title(figure));
	figure_format(out, suspect->where.value);
	buffer_add(out, " against a median of ");
	figure_format(out, fleet->medians[figure]);
	buffer_add_char(out, '\n');
}

static const struct host_summary *name_the_worst(const struct fleet *fleet, struct buffer *out)
{
	struct suspect whole = { 0 }, core = { 0 }, interval = { 0 };

	for (size_t i = 0; i < fleet->hosts->count; i++) {
		const struct host_summary *host = host_at(fleet, i);

		offer_whole(fleet, &whole, host, &host->total->sum.record, WHOLE_NODE);
		offer_cores(fleet, &core, host);
		offer(fleet, &interval,
		      (struct suspect){ host, WHOLE_NODE, host->highest[fleet->key] });
		offer(fleet, &interval,
		      (struct suspect){ host, WHOLE_NODE, host->lowest[fleet->key] });
	}
	add_finding(out, fleet, fleet->of_groups ? "Worst group:" : "Worst host:", fleet->key,
		    &whole);
	add_finding(out, fleet, "Worst core:", fleet->key, &core);
	add_finding(out, fleet, "Worst interval:", fleet->key, &interval);
	return whole.host;
}

static void name_outlier(const struct fleet *fleet, enum figure figure, struct buffer *out)
{
	double median = fleet->medians[figure].number;
	double furthest = fmax(figure_noise(figure), NOTABLE_DEVIATION * median);
	struct suspect outlier = { .cpu = WHOLE_NODE };

	for (size_t i = 0; i < fleet->hosts->count; i++) {
		struct real value = fleet->values[i][figure];

		if (!state_has_number(value.state) || fabs(value.number - median) <= furthest)
			continue;
		furthest = fabs(value.number - median);
		outlier.host = host_at(fleet, i);
		outlier.where.value = value;
	}
	add_finding(out, fleet, "Stands out:", figure, &outlier);
}

/* False if the hosts have no figures. */
static bool survey(struct fleet *fleet)
{
	fleet->key = FIGURES;
	for (enum figure figure = FIGURES; figure--;) {
		work_out(fleet, figure);
		if (fleet->is_shown[figure] && figure != FIGURE_CLOCK)
			fleet->key = figure;
	}
	if (fleet->key == FIGURES)
		return false;
	fleet->of_groups = host_at(fleet, 0)->group_size;
	return true;
}

static const struct host_summary *name_suspects(const struct fleet *fleet, struct buffer *out)
{
	const struct host_summary *worst = name_the_worst(fleet, out);

	for (enum figure figure = 0; figure < FIGURES; figure++)
		if (fleet->is_shown[figure] && figure != fleet->key)
			name_outlier(fleet, figure, out);
	return worst;
}

const struct host_summary *summary_name_suspects(const struct summary *summary, struct buffer *out)
{
	AUTO_FREE void *values = xcalloc(summary->hosts.count, sizeof(struct real[FIGURES]));
	struct fleet fleet = { .hosts = &summary->hosts, .values = values };

	return survey(&fleet) ? name_suspects(&fleet, out) : NULL;
}

bool summary_compare_hosts(const struct summary *summary, struct buffer *out)
{
	AUTO_FREE void *values = xcalloc(summary->hosts.count, sizeof(struct real[FIGURES]));
	struct fleet fleet = { .hosts = &summary->hosts, .values = values };

	if (!survey(&fleet))
		return false;
	buffer_printf(out, "%zu %s, each with its deviation from the median%s\n",
		      summary->hosts.count, fleet.of_groups ? "groups" : "hosts",
		      fleet.of_groups ? "; times and amounts are the means of a group's hosts" :
					"");
	add_table(&fleet, out);
	name_suspects(&fleet, out);
	return true;
}
