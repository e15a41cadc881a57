#include "report/compare/notes.h"

#include <math.h>

#include "lib/base/clock.h"

#define LENGTH_TOLERANCE 0.01

static void add_overlap_note(const struct side sides[2], struct buffer *out)
{
	const struct index *hosts = &sides[0].times;
	const struct periods *overlap = NULL;
	bool is_rough = false;
	size_t count = 0;

	for (size_t i = 0; i < hosts->count; i++) {
		const struct host_times *times = hosts->entries[i]->item;

		if (times->overlap.count) {
			overlap = &times->overlap;
			is_rough |= times->is_to_the_second || times->other->is_to_the_second;
			count++;
		}
	}
	if (overlap && hosts->count > 1) {
		buffer_printf(out, "%zu of A's %zu hosts are compared over their overlap with B.\n",
			      count, hosts->count);
	} else if (overlap) {
		uint64_t start_ms = periods_extent(overlap).start_ms;

		buffer_printf(out, "Compared over their overlap: %s%.*f s from ",
			      is_rough ? "about " : "", is_rough ? 1 : 3,
			      (double)periods_length_ms(overlap) / 1000);
		buffer_add_time(out, is_rough ? start_ms / 1000 * 1000 : start_ms);
		buffer_add(out, ".\n");
	} else if (sides_have_one_host_each(sides)) {
		const struct total *a = sides[0].totals.hosts.entries[0]->item;
		const struct total *b = sides[1].totals.hosts.entries[0]->item;
		double a_s = (double)a->sum.record.elapsed_ns / NS_PER_S;
		double b_s = (double)b->sum.record.elapsed_ns / NS_PER_S;

		if (a_s > 0 && b_s > 0 && fabs(a_s - b_s) > LENGTH_TOLERANCE * a_s)
			buffer_printf(out, "Each is taken whole: A covers %.6g s, and B %.6g s.\n",
				      a_s, b_s);
	}
	if (is_rough)
		buffer_add(
			out,
			"Times that are stated only to the second leave the alignment uncertain by a second.\n");
}

void compare_add_notes(const struct side sides[2], const struct matching *matching,
		       struct buffer *out)
{
	const struct pair *other_mode = NULL, *other_cpus = NULL;
	bool has_cpu_time = false;
	unsigned states = 0;

	for (size_t i = 0; i < matching->common_count; i++) {
		const struct entry *a = matching->pairs[i].sides[0],
				   *b = matching->pairs[i].sides[1];

		if (a->user_only != b->user_only)
			other_mode = &matching->pairs[i];
		if (a->cpu_count && b->cpu_count && a->cpu_count != b->cpu_count)
			other_cpus = &matching->pairs[i];
		has_cpu_time |= strcmp(a->scope, "time") == 0;
		states |= 1U << a->state | 1U << b->state;
	}
	add_overlap_note(sides, out);
	if (matching->has_uncertainty)
		buffer_add(
			out,
			"The uncertainty is what rounding and alignment can explain; within it the two agree.\n");
	if (has_cpu_time && (sides[0].imitated || sides[1].imitated))
		buffer_add(out,
			   "CPU time is the share of the kernel's ticks times the elapsed time, "
			   "on both sides.\n");
	if (other_mode)
		buffer_printf(
			out,
			"The counting modes differ: %c counts user mode only, and %c the kernel "
			"too. Match them with bpfsample --user, or perf's :u.\n",
			"BA"[other_mode->sides[0]->user_only],
			"AB"[other_mode->sides[0]->user_only]);
	if (other_cpus)
		buffer_printf(out, "The node's sums are over %u CPUs in A, and %u in B.\n",
			      other_cpus->sides[0]->cpu_count, other_cpus->sides[1]->cpu_count);
	if (states & 1U << STATE_SCALED)
		buffer_add(out, "Scaled values (~) are estimates: multiplexed, or the share of a "
				"record that lies in the overlap.\n");
	if (states & 1U << STATE_PARTIAL)
		buffer_add(out, "Partial values (*) lack some of the time or of the CPUs.\n");
}
