#include "report/formats/summary.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "report/diagnosis/words.h"
#include "report/read/moment.h"

#define DAY_MS (24 * 3600 * 1000ULL)

bool summary_is_significant(size_t figure, const struct real *values)
{
	for (size_t i = 0; figure_table[figure].needs_activity && i < figure_count; i++)
		if (figure_table[i].is_activity && state_has_number(values[i].state))
			return values[i].number >= SIGNIFICANT_BUSY_PERCENT;
	return true;
}

static void offer(struct extreme *kept, const struct extreme *offered, double sign)
{
	if (!kept->is_set || offered->is_significant > kept->is_significant ||
	    (offered->is_significant == kept->is_significant &&
	     sign * offered->value.number > sign * kept->value.number))
		*kept = *offered;
}

static void note_extremes(const struct summary *summary, struct host_summary *host,
			  const struct sample *sample)
{
	const struct record *rec = sample->record;
	/* A reading is as good after a short interval as after a long one. */
	uint64_t steady = rec->elapsed_ns >= sample->run->interval_ns / 2 ?
				  ALL_FIGURES :
				  summary->figures.of_readings;

	for (size_t i = 0; i < figure_count; i++) {
		struct extreme interval = {
			.value = summary->latest[i],
			.start_ms = rec->start_ms,
			.end_ms = rec->end_ms,
			.is_significant = steady & FIGURE_BIT(i) &&
					  summary_is_significant(i, summary->latest),
			.is_set = true,
		};

		if (!state_has_number(interval.value.state))
			continue;
		offer(&host->figures[i].lowest, &interval, -1);
		offer(&host->figures[i].highest, &interval, 1);
		for (size_t k = 0; figure_table[i].peak_of && k < figure_count; k++)
			if (strcmp(figure_table[k].name, figure_table[i].peak_of) == 0)
				offer(&host->figures[k].highest, &interval, 1);
	}
}

void summary_add(struct summary *summary, const struct sample *sample)
{
	struct host_summary *host =
		index_item(&summary->hosts, span_of(sample->host),
			   sizeof(*host) + figure_count * sizeof(struct host_figure));

	host->total = totals_add(&summary->totals, sample);
	host->group_size = sample->group_size;
	host->group_runs = sample->group_runs;
	if (sample->since_boot || sample->group_size)
		return;
	figures_open(&summary->figures, sample->run, sample->record);
	figures_evaluate(&summary->figures, ALL_FIGURES, WHOLE_NODE, 1, summary->latest);
	if (sample->record->start_ms)
		note_extremes(summary, host, sample);
}

void summary_open(struct summary *summary, const struct host_summary *host)
{
	figures_open(&summary->figures, host->total->run,
		     totals_open(&summary->totals, host->total));
}

void summary_settle(struct summary *summary)
{
	struct real values[FIGURES_MAX];

	totals_settle(&summary->totals);
	index_sort(&summary->hosts);
	for (size_t i = 0; i < summary->hosts.count; i++) {
		struct host_summary *host = summary->hosts.entries[i]->item;

		summary_open(summary, host);
		figures_evaluate(&summary->figures, ALL_FIGURES, WHOLE_NODE, host->group_size ?: 1,
				 values);
		for (size_t figure = 0; figure < figure_count; figure++) {
			host->figures[figure].overall = values[figure];
			host->figures[figure].is_significant =
				summary_is_significant(figure, values);
		}
	}
}

void summary_free(struct summary *summary)
{
	index_free(&summary->hosts, free);
	figures_free(&summary->figures);
	totals_free(&summary->totals);
}

void summary_add_figure(struct box *box, struct real value)
{
	figure_format(&box->text, value);
	box_end_number(box);
	box->states |= 1U << value.state;
}

void summary_draw(struct box *box, struct buffer *out)
{
	if (box->row_count > 1)
		box_draw(box, out);
	if (box->states & 1U << STATE_SCALED)
		buffer_add(out, "~ an estimate from part of the time, or a rounded mean\n");
	if (box->states & 1U << STATE_PARTIAL)
		buffer_add(out, "* covers only part of the time, CPUs or devices\n");
	if (box->states & (1U << STATE_SCALED | 1U << STATE_PARTIAL))
		buffer_add_char(out, '\n');
	box_free(box);
}

static void add_extreme(struct box *box, const struct extreme *extreme, bool varies, bool has_date)
{
	summary_add_figure(box,
			   extreme->is_set ? extreme->value : (struct real){ 0, STATE_MISSING });
	if (varies && has_date)
		buffer_add_time(&box->text, extreme->start_ms);
	box_add_text(box, varies && !has_date ?
				  clock_words(extreme->start_ms, extreme->start_ms).text :
				  "");
}

void summary_format_host(const struct host_summary *host, bool is_narrow, struct buffer *out)
{
	static const char *const headings[] = { "Summary", "Overall", "Lowest",
						"from",	   "Highest", "from" };
	const struct record *sum = &host->total->sum.record;
	bool has_extremes = host->total->sum.record_count > 1 && sum->start_ms;
	bool has_date = !is_narrow || sum->end_ms - sum->start_ms > DAY_MS;
	size_t columns = has_extremes ? ARRAY_SIZE(headings) : 2;
	struct box box = { 0 };

	box_start(&box, columns);
	for (size_t i = 0; i < columns; i++)
		box_add_text(&box, headings[i]);
	for (size_t i = 0; i < figure_count; i++) {
		struct real value = host->figures[i].overall;

		if (value.state == STATE_ELSEWHERE)
			continue;
		figure_add_title(&box.text, figure_table[i].name, figure_table[i].unit);
		box_end_text(&box);
		summary_add_figure(&box, value);
		if (has_extremes) {
			const struct extreme *low = &host->figures[i].lowest,
					     *high = &host->figures[i].highest;
			bool varies = low->value.number < high->value.number;

			add_extreme(&box, low, varies, has_date);
			add_extreme(&box, high, varies, has_date);
		}
	}
	summary_draw(&box, out);
}
