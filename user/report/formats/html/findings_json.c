#include "report/formats/html/findings_json.h"

#include "report/formats/html/host_json.h"

/* The figure of the same CPU on each host: where jobs are pinned, a node's CPUs are not alike. */
static void add_peers(struct summary *summary, const struct finding *finding, struct json *json)
{
	struct real values[FIGURES_MAX];

	json_open(json, "peers", '[');
	for (size_t i = 0; i < summary->hosts.count; i++) {
		const struct host_summary *host = summary->hosts.entries[i]->item;

		values[finding->figure] = host->figures[finding->figure].overall;
		if (finding->cpu != WHOLE_NODE) {
			summary_open(summary, host);
			figures_evaluate(&summary->figures, FIGURE_BIT(finding->figure),
					 finding->cpu, host->group_size ?: 1, values);
		}
		if (state_has_number(values[finding->figure].state))
			json_double(json, NULL, values[finding->figure].number);
	}
	json_close(json, ']');
}

void findings_json_add(struct summary *summary, struct json *json)
{
	struct findings findings = { .count = 0 };

	if (summary->hosts.count > 1)
		summary_find_suspects(summary, &findings);
	json_open(json, "findings", '[');
	for (size_t i = 0; i < findings.count; i++) {
		const struct finding *finding = &findings.items[i];

		if (finding->where.start_ms)
			continue;
		json_open(json, NULL, '{');
		json_text(json, "heading", finding->heading);
		json_text(json, "host", finding->host->total->host);
		json_double(json, "cpu", finding->cpu);
		json_u64(json, "track", finding->figure);
		json_double(json, "number", finding->where.value.number);
		host_json_add_figure(json, "text", finding->where.value);
		json_bool(json, "isIdle",
			  figure_table[finding->figure].needs_activity &&
				  !finding->where.is_significant);
		add_peers(summary, finding, json);
		json_close(json, '}');
	}
	json_close(json, ']');
}
