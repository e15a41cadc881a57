/* Many hosts side by side: who deviates from the median, and on which core and when. */
#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "report/formats/summary.h"
#include "report/read/moment.h"

#define NOTABLE_DEVIATION 0.1

struct fleet {
	const struct index *hosts;
	bool of_groups;
	struct real medians[FIGURES_MAX];
	bool is_shown[FIGURES_MAX];
	size_t key; /* the figure by which hosts are ranked */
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

static void work_out(struct fleet *fleet, size_t figure)
{
	AUTO_FREE double *numbers = xcalloc(fleet->hosts->count, sizeof(double));
	size_t count = 0;

	for (size_t i = 0; i < fleet->hosts->count; i++) {
		struct real value = host_at(fleet, i)->figures[figure].overall;

		if (state_has_number(value.state))
			numbers[count++] = value.number;
	}
	if (!count)
		return;
	qsort(numbers, count, sizeof(double), compare_numbers);
	fleet->medians[figure].number = (numbers[(count - 1) / 2] + numbers[count / 2]) / 2;
	/* The table is wide enough without what is next to nothing everywhere. */
	fleet->is_shown[figure] = numbers[count - 1] >= figure_table[figure].noise ||
				  figure_table[figure].is_activity;
}

static void add_deviation(struct buffer *out, const struct fleet *fleet, size_t figure,
			  struct real value, int width)
{
	double median = fleet->medians[figure].number;

	if (state_has_number(value.state) && median > 0)
		buffer_printf(out, "%+*.0f%%", width,
			      round(100 * (value.number / median - 1)) + 0.0);
	else
		buffer_add_repeated(out, ' ', width ? (size_t)width + 1 : 0);
}

/* `host` is NULL for the row of medians. */
static void add_cells(struct box *box, const struct fleet *fleet, const struct host_summary *host)
{
	for (size_t figure = 0; figure < figure_count; figure++) {
		struct real value = host ? host->figures[figure].overall : fleet->medians[figure];

		if (!fleet->is_shown[figure])
			continue;
		figure_format(&box->text, value);
		buffer_add_char(&box->text, ' ');
		add_deviation(&box->text, fleet, figure,
			      host ? value : (struct real){ 0, STATE_MISSING }, 4);
		box_end_number(box);
		box->states |= 1U << value.state;
	}
}

static void add_runs(struct box *box, struct group_runs runs)
{
	const double numbers[] = { runs.spread_s, runs.speedup };

	box_add_count(box, value_ok(runs.count));
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		figure_format(&box->text,
			      (struct real){ numbers[i],
					     isnan(numbers[i]) ? STATE_UNDEFINED : STATE_OK });
		box_end_number(box);
	}
}

static void add_table(const struct fleet *fleet, struct buffer *out)
{
	size_t leading_columns = fleet->of_groups ? 6 : 2, columns = leading_columns;
	struct box box = { 0 };

	for (size_t figure = 0; figure < figure_count; figure++)
		columns += fleet->is_shown[figure];
	box_start(&box, columns);
	if (fleet->of_groups)
		box_add_text(&box, "Group");
	box_add_text(&box, fleet->of_groups ? "Hosts" : "Host");
	box_add_text(&box, "Time [s]");
	if (fleet->of_groups) {
		box_add_text(&box, "Runs");
		box_add_text(&box, "Spread [s]");
		box_add_text(&box, "Speed-up");
	}
	for (size_t figure = 0; figure < figure_count; figure++) {
		if (!fleet->is_shown[figure])
			continue;
		figure_add_title(&box.text, figure_table[figure].name, figure_table[figure].unit);
		box_end_text(&box);
	}
	for (size_t i = 0; i < fleet->hosts->count; i++) {
		const struct host_summary *host = host_at(fleet, i);
		double seconds = (double)host->total->sum.record.elapsed_ns / 1e9;

		box_add_text(&box, host->total->host);
		if (fleet->of_groups)
			box_add_count(&box, value_ok(host->group_size));
		summary_add_figure(&box,
				   (struct real){ seconds, seconds ? STATE_OK : STATE_MISSING });
		if (fleet->of_groups)
			add_runs(&box, host->group_runs);
		add_cells(&box, fleet, host);
	}
	for (size_t i = 0; i < leading_columns; i++)
		box_add_text(&box, i ? "" : "median");
	add_cells(&box, fleet, NULL);
	summary_draw(&box, out);
}

static double badness(const struct fleet *fleet, size_t figure, struct real value)
{
	double distance = value.number - fleet->medians[figure].number;

	return figure_table[figure].is_cost ? distance : fabs(distance);
}

static void offer(const struct fleet *fleet, struct finding *worst, const struct host_summary *host,
		  int cpu, struct extreme where)
{
	if (!where.is_set || !state_has_number(where.value.state))
		return;
	if (!worst->host || where.is_significant > worst->where.is_significant ||
	    (where.is_significant == worst->where.is_significant &&
	     badness(fleet, fleet->key, where.value) >
		     badness(fleet, fleet->key, worst->where.value))) {
		worst->host = host;
		worst->cpu = cpu;
		worst->where = where;
	}
}

static void keep(struct findings *findings, const struct fleet *fleet, size_t figure,
		 struct finding finding)
{
	finding.figure = figure;
	finding.median = fleet->medians[figure];
	if (finding.host)
		findings->items[findings->count++] = finding;
}

static void find_the_worst(const struct fleet *fleet, struct summary *summary,
			   struct findings *findings)
{
	struct finding whole = { .heading = fleet->of_groups ? "Worst group" : "Worst host" };
	struct finding core = { .heading = "Worst core" };
	struct finding interval = { .heading = "Worst interval" };
	uint64_t wanted = FIGURE_BIT(fleet->key);
	struct real values[FIGURES_MAX];

	for (size_t i = 0; i < figure_count; i++)
		wanted |= figure_table[i].is_activity ? FIGURE_BIT(i) : 0;
	for (size_t i = 0; i < fleet->hosts->count; i++) {
		const struct host_summary *host = host_at(fleet, i);

		summary_open(summary, host);
		for (int cpu = WHOLE_NODE; cpu < summary->figures.cpu_limit; cpu++) {
			figures_evaluate(&summary->figures, wanted, cpu, host->group_size ?: 1,
					 values);
			offer(fleet, cpu == WHOLE_NODE ? &whole : &core, host, cpu,
			      (struct extreme){ .value = values[fleet->key],
						.is_significant =
							summary_is_significant(fleet->key, values),
						.is_set = true });
		}
		offer(fleet, &interval, host, WHOLE_NODE, host->figures[fleet->key].highest);
		offer(fleet, &interval, host, WHOLE_NODE, host->figures[fleet->key].lowest);
	}
	/* Groups that all show a deviation of 0% have no worst. */
	if (fleet->of_groups && badness(fleet, fleet->key, whole.where.value) <=
					0.005 * fabs(fleet->medians[fleet->key].number))
		whole.host = NULL;
	keep(findings, fleet, fleet->key, whole);
	keep(findings, fleet, fleet->key, core);
	keep(findings, fleet, fleet->key, interval);
}

static void find_outlier(const struct fleet *fleet, size_t figure, struct findings *findings)
{
	double median = fleet->medians[figure].number;
	double furthest = fmax(figure_table[figure].noise, NOTABLE_DEVIATION * median);
	struct finding outlier = { .heading = "Stands out", .cpu = WHOLE_NODE };

	for (size_t i = 0; i < fleet->hosts->count; i++) {
		struct real value = host_at(fleet, i)->figures[figure].overall;

		if (!state_has_number(value.state) || badness(fleet, figure, value) <= furthest)
			continue;
		furthest = badness(fleet, figure, value);
		outlier.host = host_at(fleet, i);
		outlier.where.value = value;
	}
	keep(findings, fleet, figure, outlier);
}

/* False if the hosts have no figures. */
static bool survey(struct fleet *fleet, struct summary *summary, struct findings *findings)
{
	*fleet = (struct fleet){ .hosts = &summary->hosts, .key = figure_count };
	findings->count = 0;
	for (size_t figure = figure_count; figure--;) {
		work_out(fleet, figure);
		if (fleet->is_shown[figure] &&
		    (figure_table[figure].is_headline || fleet->key == figure_count))
			fleet->key = figure;
	}
	if (fleet->key == figure_count)
		return false;
	fleet->of_groups = host_at(fleet, 0)->group_size;
	find_the_worst(fleet, summary, findings);
	for (size_t figure = 0; figure < figure_count; figure++)
		if (fleet->is_shown[figure] && figure != fleet->key)
			find_outlier(fleet, figure, findings);
	return true;
}

void summary_find_suspects(struct summary *summary, struct findings *findings)
{
	struct fleet fleet;

	survey(&fleet, summary, findings);
}

static void add_finding(struct buffer *out, const struct finding *finding)
{
	const struct figure *figure = &figure_table[finding->figure];

	buffer_printf(out, "%s:%*s", finding->heading, 15 - (int)strlen(finding->heading), "");
	buffer_add_printable(out, finding->host->total->host);
	if (finding->cpu != WHOLE_NODE)
		buffer_printf(out, " core %d", finding->cpu);
	if (finding->where.start_ms) {
		buffer_add(out, " from ");
		buffer_add_time(out, finding->where.start_ms);
		buffer_add(out, " to ");
		buffer_add_time(out, finding->where.end_ms);
	}
	buffer_add(out, ", ");
	figure_add_title(out, figure->name, figure->unit);
	buffer_add_char(out, ' ');
	figure_format(out, finding->where.value);
	buffer_add(out, " against a median of ");
	figure_format(out, finding->median);
	buffer_add_char(out, '\n');
}

bool summary_compare_hosts(struct summary *summary, struct buffer *out)
{
	struct findings findings;
	struct fleet fleet;

	if (!survey(&fleet, summary, &findings))
		return false;
	buffer_printf(out, "%zu %s, each with its deviation from the median%s\n",
		      summary->hosts.count, fleet.of_groups ? "groups" : "hosts",
		      fleet.of_groups ? "; times and amounts are the means of a group's hosts" :
					"");
	add_table(&fleet, out);
	for (size_t i = 0; i < findings.count; i++)
		add_finding(out, &findings.items[i]);
	return true;
}
