#include "report/formats/summary.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/log/box.h"
#include "report/read/moment.h"

static void offer(struct extreme *kept, const struct extreme *offered, double sign)
{
	if (!kept->is_set || offered->is_significant > kept->is_significant ||
	    (offered->is_significant == kept->is_significant &&
	     sign * offered->value.number > sign * kept->value.number))
		*kept = *offered;
}

static void note_extremes(struct host_summary *host, const struct sample *sample,
			  const struct real *values)
{
	const struct record *rec = sample->record;
	bool is_idle = state_has_number(values[FIGURE_BUSY].state) &&
		       values[FIGURE_BUSY].number < TELLING_BUSY_PERCENT;

	for (enum figure figure = 0; figure < FIGURES; figure++) {
		struct extreme interval = {
			.value = values[figure],
			.start_ms = rec->start_ms,
			.end_ms = rec->end_ms,
			.is_significant = rec->elapsed_ns >= sample->run->interval_ns / 2 &&
					  !(figure == FIGURE_CPI && is_idle),
			.is_set = true,
		};

		if (!state_has_number(interval.value.state))
			continue;
		offer(&host->lowest[figure], &interval, -1);
		offer(&host->highest[figure], &interval, 1);
	}
}

void summary_add(struct summary *summary, const struct sample *sample)
{
	struct host_summary *host =
		index_item(&summary->hosts, span_of(sample->host), sizeof(*host));

	host->total = totals_add(&summary->totals, sample);
	host->group_size = sample->group_size;
	if (sample->since_boot || sample->group_size)
		return;
	for (enum figure figure = 0; figure < FIGURES; figure++)
		summary->latest[figure] =
			figure_of(figure, sample->run, sample->record, WHOLE_NODE, 1);
	if (sample->record->start_ms)
		note_extremes(host, sample, summary->latest);
}

void summary_settle(struct summary *summary)
{
	totals_settle(&summary->totals);
	index_sort(&summary->hosts);
}

void summary_free(struct summary *summary)
{
	index_free(&summary->hosts, free);
	totals_free(&summary->totals);
}

struct real summary_figure(const struct host_summary *host, enum figure figure)
{
	return figure_of(figure, host->total->run, &host->total->sum.record, WHOLE_NODE,
			 host->group_size ?: 1);
}

void summary_explain_marks(unsigned states, struct buffer *out)
{
	if (states & 1U << STATE_SCALED)
		buffer_add(out, "~ an estimate from multiplexed counters\n");
	if (states & 1U << STATE_PARTIAL)
		buffer_add(out, "* covers only part of the time, CPUs or devices\n");
	if (states & (1U << STATE_SCALED | 1U << STATE_PARTIAL))
		buffer_add_char(out, '\n');
}

static void add_figure(struct box *box, struct real value, unsigned *states)
{
	figure_format(&box->text, value);
	box_end_number(box);
	*states |= 1U << value.state;
}

static void add_extreme(struct box *box, const struct extreme *extreme, bool varies,
			unsigned *states)
{
	add_figure(box, extreme->is_set ? extreme->value : (struct real){ 0, STATE_MISSING },
		   states);
	if (varies)
		buffer_add_time(&box->text, extreme->start_ms);
	box_add_text(box, "");
}

void summary_format_host(const struct host_summary *host, struct buffer *out)
{
	static const char *const headings[] = { "Summary", "Overall", "Lowest",
						"from",	   "Highest", "from" };
	bool has_extremes = host->total->sum.record_count > 1 && host->total->sum.record.start_ms;
	size_t columns = has_extremes ? ARRAY_SIZE(headings) : 2;
	struct box box = { 0 };
	unsigned states = 0;

	box_start(&box, columns);
	for (size_t i = 0; i < columns; i++)
		box_add_text(&box, headings[i]);
	for (enum figure figure = 0; figure < FIGURES; figure++) {
		struct real value = summary_figure(host, figure);

		if (value.state == STATE_ELSEWHERE)
			continue;
		box_add_text(&box, figure_title(figure));
		add_figure(&box, value, &states);
		if (has_extremes) {
			const struct extreme *low = &host->lowest[figure],
					     *high = &host->highest[figure];
			bool varies = low->value.number < high->value.number;

			add_extreme(&box, low, varies, &states);
			add_extreme(&box, high, varies, &states);
		}
	}
	if (box.cell_count > columns)
		box_draw(&box, out);
	summary_explain_marks(states, out);
	box_free(&box);
}
