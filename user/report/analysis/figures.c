#include "report/analysis/figures.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "lib/model/layers.h"
#include "report/read/rows.h"

#define ABSENT ((struct real){ 0, STATE_ELSEWHERE })

/* Devices are read a moment apart, so their times are never quite the record's. */
#define NEARLY_ALL 0.95

typedef struct real figure_reader(const struct rows *row, const char *name);

static struct real metric_of(const struct rows *row, const char *name)
{
	const struct schema *schema = row->block->schema;

	for (size_t i = 0; i < schema->metric_count; i++)
		if (strcmp(schema->metrics[i].name, name) == 0)
			return row->metrics[i];
	return ABSENT;
}

static struct real level_of(const struct rows *row, const char *name)
{
	const struct schema *schema = row->block->schema;
	int i = schema_find_field(schema, name);

	if (i < 0)
		return ABSENT;
	return (struct real){ field_number(&schema->fields[i], row->values[i]),
			      row->values[i].state };
}

static struct real divided(struct real amount, double whole)
{
	return (struct real){ amount.number / whole,
			      whole > 0 ? amount.state :
					  state_worse(amount.state, STATE_UNDEFINED) };
}

static struct real rate_of(const struct rows *row, const char *name)
{
	return divided(level_of(row, name), (double)row->elapsed_ns / 1e9);
}

/* Guest time is left out: user time includes it. */
static double all_time_s(const struct rows *row)
{
	const struct schema *schema = row->block->schema;
	double sum = 0;

	for (size_t i = 0; i < schema->field_count; i++)
		if (state_has_number(row->values[i].state) &&
		    strncmp(schema->fields[i].name, "guest", strlen("guest")) != 0)
			sum += field_number(&schema->fields[i], row->values[i]);
	return sum;
}

static struct real share_of(const struct rows *row, const char *name)
{
	return divided(level_of(row, name), all_time_s(row));
}

static struct real busy_share_of(const struct rows *row, const char *name)
{
	double all_s = all_time_s(row);
	struct real idle = divided(level_of(row, "idle_s"), all_s),
		    waiting = divided(level_of(row, "iowait_s"), all_s);

	return (struct real){ fmax(0, 1 - idle.number - waiting.number),
			      state_worse(idle.state, waiting.state) };
}

static const struct {
	const char *title;
	const char *scope;
	figure_reader *read;
	const char *name;
	double factor;
	double noise;
	bool is_amount; /* summed over the scope's blocks; otherwise the first that has it holds */
} figures[FIGURES] = {
	[FIGURE_CPI] = { "CPI", "counter", metric_of, "CPI", 1, 0.01, false },
	[FIGURE_CLOCK] = { "Clock [MHz]", "counter", metric_of, "Clock [MHz]", 1, 10, false },
	[FIGURE_BUSY] = { "CPU busy [%]", "time", busy_share_of, NULL, 100, 2, false },
	[FIGURE_IOWAIT] = { "I/O wait [%]", "time", share_of, "iowait_s", 100, 2, false },
	[FIGURE_PORT_OUT] = { "Port out [MB/s]", "port", rate_of, "xmit_bytes", 1e-6, 1, true },
	[FIGURE_PORT_IN] = { "Port in [MB/s]", "port", rate_of, "rcv_bytes", 1e-6, 1, true },
	[FIGURE_IP_OUT] = { "IP out [MB/s]", "traffic", rate_of, "tx_bytes", 1e-6, 1, true },
	[FIGURE_IP_IN] = { "IP in [MB/s]", "traffic", rate_of, "rx_bytes", 1e-6, 1, true },
	[FIGURE_DISK_READ] = { "Disk read [MB/s]", "disk", rate_of, "read_bytes", 1e-6, 1, true },
	[FIGURE_DISK_WRITE] = { "Disk write [MB/s]", "disk", rate_of, "write_bytes", 1e-6, 1,
				true },
	[FIGURE_MEMORY] = { "Available [GiB]", "memory", level_of, "available_bytes", 0x1p-30, 1,
			    true },
};

const char *figure_title(enum figure figure)
{
	return figures[figure].title;
}

double figure_noise(enum figure figure)
{
	return figures[figure].noise;
}

static struct real add_amounts(struct real a, struct real b)
{
	if (a.state == STATE_ELSEWHERE || b.state == STATE_ELSEWHERE)
		return a.state == STATE_ELSEWHERE ? b : a;
	if (state_has_number(a.state) != state_has_number(b.state))
		return (struct real){ state_has_number(a.state) ? a.number : b.number,
				      STATE_PARTIAL };
	return (struct real){ a.number + b.number, state_worse(a.state, b.state) };
}

/* Puts the blocks that a figure comes from into `found`, and gives their number. */
static size_t find_blocks(const struct record *rec, const char *scope, const struct block **found)
{
	size_t count = 0;

	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *block = &rec->blocks[i];

		if (block->schema->scope[0] == scope[0] && strcmp(block->schema->scope, scope) == 0)
			found[count++] = block;
	}
	return layers_drop_stacked(found, count);
}

/*
 * The time for which there was any of the blocks. A device that was there for a small part of it,
 * or that took another's place, must not add its whole rate.
 */
static double time_of_any_ns(const struct record *rec, const struct block **blocks, size_t count)
{
	double sum_ns = 0;

	for (size_t i = 0; i < count; i++)
		sum_ns += blocks[i]->row_count ? (double)blocks[i]->rows[0].elapsed_ns : 0;
	return fmin(sum_ns, (double)rec->elapsed_ns);
}

static struct real weighted(struct real amount, const struct block *block, double whole_ns)
{
	double own_ns = block->row_count ? (double)block->rows[0].elapsed_ns : 0;

	if (own_ns > 0 && own_ns < NEARLY_ALL * whole_ns)
		amount.number *= own_ns / whole_ns;
	return amount;
}

struct real figure_of(enum figure figure, const struct run *run, const struct record *rec, int cpu,
		      size_t host_count)
{
	AUTO_FREE const struct block **blocks =
		xreallocarray(NULL, rec->block_count + 1, sizeof(void *));
	size_t count = find_blocks(rec, figures[figure].scope, blocks);
	double whole_ns = figures[figure].is_amount && host_count == 1 ?
				  time_of_any_ns(rec, blocks, count) :
				  0;
	struct real sum = ABSENT;
	struct rows row;

	for (size_t i = 0; i < count; i++) {
		if (!rows_of_cpu(&row, run, blocks[i], cpu))
			continue;
		sum = add_amounts(sum, weighted(figures[figure].read(&row, figures[figure].name),
						row.block, whole_ns));
		if (!figures[figure].is_amount && sum.state != STATE_ELSEWHERE)
			break;
	}
	sum.number *= figures[figure].factor / (double)(figures[figure].is_amount ? host_count : 1);
	return sum;
}

void cores_view_open(struct cores_view *view, const struct record *rec)
{
	struct record *own = &view->record;

	*view = (struct cores_view){ .record.elapsed_ns = rec->elapsed_ns };
	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *block = &rec->blocks[i];
		int last_cpu = block->row_count ? block->rows[block->row_count - 1].cpu :
						  WHOLE_NODE;

		if (last_cpu == WHOLE_NODE || block_is_of_job(block))
			continue;
		own->blocks = array_reserve(own->blocks, &own->block_capacity, own->block_count + 1,
					    sizeof(*block));
		own->blocks[own->block_count++] = *block;
		if (last_cpu >= view->cpu_limit)
			view->cpu_limit = last_cpu + 1;
	}
}

void cores_view_close(struct cores_view *view)
{
	free(view->record.blocks);
}

void figure_format(struct buffer *out, struct real value)
{
	double size = fabs(value.number);

	if (!state_has_number(value.state))
		buffer_add(out, "-");
	else if (size == 0 || size >= 999.95)
		buffer_printf(out, "%.0f", value.number);
	else if (size < 0.001)
		buffer_printf(out, "%.1e", value.number);
	else
		buffer_printf(out, "%.*f", size < 10 ? 3 : size < 100 ? 2 : 1, value.number);
	buffer_add(out, value.state == STATE_SCALED  ? "~" :
			value.state == STATE_PARTIAL ? "*" :
						       "");
}
