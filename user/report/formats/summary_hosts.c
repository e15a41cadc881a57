/* Many hosts side by side in the text report, and what stands out among them. */
#include <math.h>

#include "lib/base/alloc.h"
#include "report/formats/outliers.h"
#include "report/formats/readable.h"
#include "report/read/moment.h"

/* `host` is NULL for the row of medians. */
static void add_cells(struct box *box, const struct outliers *outliers,
		      const struct host_summary *host)
{
	for (size_t i = 0; i < figure_count; i++) {
		struct real value = host ? host->figures[i].overall :
					   (struct real){ outliers->medians[i], STATE_OK };
		double percent = outliers_deviation(outliers, i, value);

		if (!(outliers->figures & FIGURE_BIT(i)))
			continue;
		figure_format(&box->text, value);
		buffer_printf(&box->text, host && !isnan(percent) ? " %+4.0f%%" : "      ",
			      percent);
		box_end_number(box);
		box->states |= 1U << value.state;
	}
}

static void add_number(struct box *box, double number)
{
	summary_add_figure(box, (struct real){ number, isnan(number) ? STATE_MISSING : STATE_OK });
}

static void add_table(const struct index *hosts, const struct outliers *outliers, bool of_groups,
		      struct buffer *out)
{
	static const char *const host_titles[] = { "Host", "Time [s]" };
	static const char *const group_titles[] = { "Group", "Hosts",	   "Time [s]",
						    "Runs",  "Spread [s]", "Speed-up" };
	size_t leading = of_groups ? ARRAY_SIZE(group_titles) : ARRAY_SIZE(host_titles);
	struct box box = { 0 };

	box_start(&box, leading + (size_t)__builtin_popcountll(outliers->figures));
	for (size_t i = 0; i < leading; i++)
		box_add_text(&box, (of_groups ? group_titles : host_titles)[i]);
	for (size_t i = 0; i < figure_count; i++) {
		if (!(outliers->figures & FIGURE_BIT(i)))
			continue;
		figure_add_title(&box.text, figure_table[i].name, figure_table[i].unit);
		box_end_text(&box);
	}
	for (size_t i = 0; i < hosts->count; i++) {
		const struct host_summary *host = hosts->entries[i]->item;

		box_add_text(&box, host->total->host);
		if (of_groups)
			box_add_count(&box, value_ok(host->group_size));
		add_number(&box, (double)host->total->sum.record.elapsed_ns / 1e9 ?: NAN);
		if (of_groups) {
			box_add_count(&box, value_ok(host->group_runs.count));
			add_number(&box, host->group_runs.spread_s);
			add_number(&box, host->group_runs.speedup);
		}
		add_cells(&box, outliers, host);
	}
	for (size_t i = 0; i < leading; i++)
		box_add_text(&box, i ? "" : "median");
	add_cells(&box, outliers, NULL);
	summary_draw(&box, out);
}

static void add_outlier(struct buffer *out, const struct outlier *outlier)
{
	const struct figure *figure = &figure_table[outlier->figure];

	buffer_printf(out, "%s:%*s", outlier->heading, 15 - (int)strlen(outlier->heading), "");
	buffer_add_printable(out, outlier->host->total->host);
	if (outlier->cpu != WHOLE_NODE)
		buffer_printf(out, " core %d", outlier->cpu);
	if (outlier->interval) {
		buffer_add(out, " from ");
		buffer_add_time(out, outlier->interval->start_ms);
		buffer_add(out, " to ");
		buffer_add_time(out, outlier->interval->end_ms);
	}
	buffer_add(out, ", ");
	figure_add_title(out, figure->name, figure->unit);
	buffer_add_char(out, ' ');
	figure_format(out, outlier->value);
	buffer_add(out, " against a median of ");
	figure_format(out, (struct real){ outlier->median, STATE_OK });
	if (outlier->cpu != WHOLE_NODE)
		buffer_add(out, " for that core");
	if (outlier->interval)
		buffer_printf(out, " for the hosts' %s",
			      outlier->value.number > outlier->median ? "highest" : "lowest");
}

bool summary_compare_hosts(struct summary *summary, struct buffer *out)
{
	const struct index *hosts = &summary->hosts;
	struct outliers outliers;
	bool of_groups;

	if (!outliers_find(&outliers, summary))
		return false;
	of_groups = ((const struct host_summary *)hosts->entries[0]->item)->group_size;
	buffer_printf(out, "%zu %s, each with its deviation from the median%s\n", hosts->count,
		      of_groups ? "groups" : "hosts",
		      of_groups ? "; times and amounts are the means of a group's hosts" : "");
	add_table(hosts, &outliers, of_groups, out);
	if (!outliers.count)
		buffer_printf(out, "No %s stands out.",
			      of_groups ? "group" : "host, core or interval");
	for (size_t i = 0; i < outliers.count; i++) {
		buffer_add(out, i ? "\n" : "");
		add_outlier(out, &outliers.items[i]);
	}
	for (size_t i = 0; i < hosts->count; i++) {
		const struct total *total =
			((const struct host_summary *)hosts->entries[i]->item)->total;
		AUTO_BUFFER struct buffer prefix = { 0 };

		buffer_add(&prefix, "\nALARM on ");
		buffer_add_printable(&prefix, total->host);
		buffer_add(&prefix, ": ");
		readable_alarms(out, &total->sum.record, buffer_string(&prefix));
	}
	buffer_add_char(out, '\n');
	return true;
}
