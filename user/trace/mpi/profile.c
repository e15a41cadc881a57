#include "trace/mpi/profile.h"

#include "lib/base/number.h"

#define ROW_FORMAT "%-5s %-26s %10s %14s %14s %14s\n"

struct cell {
	char text[NUMBER_MAX + 1];
};

static struct cell cell_of(int64_t number, unsigned decimals)
{
	struct cell cell = { { '-' } };

	if (number >= 0 && decimals)
		format_decimal(cell.text, (uint64_t)number, decimals);
	else if (number >= 0)
		format_u64(cell.text, (uint64_t)number);
	return cell;
}

static void add_rank(const struct recording *recording, struct buffer *out)
{
	for (size_t i = 0; i < recording->summary.function_count; i++) {
		const struct function_total *function = &recording->functions[i];
		struct volume volume = recording->volumes ? recording->volumes[i] : UNKNOWN_VOLUME;
		AUTO_BUFFER struct buffer name = { 0 };

		if (!function->total.calls)
			continue;
		buffer_add(&name, "MPI_");
		buffer_add_printable(&name, function->name);
		buffer_printf(out, ROW_FORMAT, cell_of(recording->summary.rank, 0).text,
			      buffer_string(&name), cell_of((int64_t)function->total.calls, 0).text,
			      cell_of(volume.send_bytes, 0).text,
			      cell_of(volume.receive_bytes, 0).text,
			      cell_of((int64_t)function->total.time_ns, 9).text);
	}
}

void profile_format(const struct recordings *all, struct buffer *out)
{
	const struct recording_summary *first = &all->items[0].summary;

	buffer_printf(out, "Library: %s\nRanks: %u\nCompute: %s\n\n", mpi_abis[first->family].name,
		      first->world_size,
		      first->compute_unit == COMPUTE_TIME ? "CPU time in ns" : "instructions");
	buffer_printf(out, ROW_FORMAT, "Rank", "Function", "Calls", "Send [B]", "Receive [B]",
		      "Time [s]");
	for (size_t i = 0; i < all->count; i++)
		add_rank(&all->items[i], out);
}
