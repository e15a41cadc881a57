#include "report/formats/busiest.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/log/box.h"
#include "report/formats/readable.h"

#define ROWS_MAX 15
#define COLUMNS_MAX 7

bool busiest_shows(const struct block *block)
{
	return block->schema->traits->ranked_by && block->row_count == 1;
}

double busiest_weight(const struct block *block)
{
	return busiest_shows(block) ? block_real(block, block->schema->traits->ranked_by).number :
				      0;
}

static int compare_weights(const void *left, const void *right)
{
	const struct block *a = *(const void *const *)left, *b = *(const void *const *)right;
	double x = busiest_weight(a), y = busiest_weight(b);

	return (x < y) - (x > y) ?: (a > b) - (a < b);
}

static void draw(const struct scope *scope, const struct block **blocks, size_t count,
		 struct buffer *out)
{
	const char *const *columns = scope->panel[0] ? scope->panel : &scope->ranked_by;
	size_t width = 1;
	struct box box = { 0 };

	while (width < COLUMNS_MAX && scope->panel[width])
		width++;
	buffer_add(out, scope->title);
	if (count > ROWS_MAX)
		buffer_printf(out, ": the busiest %d of %zu; --format csv has all", ROWS_MAX,
			      count);
	buffer_add_char(out, '\n');
	box_start(&box, 1 + width);
	box_add_text(&box, scope->name);
	for (size_t i = 0; i < width; i++)
		box_add_text(&box, columns[i]);
	for (size_t row = 0; row < count && row < ROWS_MAX; row++) {
		const struct schema *schema = blocks[row]->schema;

		box_add_text(&box, blocks[row]->name);
		for (size_t i = 0; i < width; i++) {
			int field = schema_find_field(schema, columns[i]);

			readable_field(&box.text, field < 0 ? NULL : &schema->fields[field],
				       block_real(blocks[row], columns[i]), false);
			box_end_number(&box);
		}
	}
	box_draw(&box, out);
	box_free(&box);
}

void busiest_add(struct buffer *out, const struct record *rec)
{
	AUTO_FREE const struct block **blocks = xcalloc(rec->block_count + 1, sizeof(void *));

	for (const struct scope *scope = scopes; scope->name; scope++) {
		size_t count = 0;

		for (size_t i = 0; scope->ranked_by && i < rec->block_count; i++)
			if (rec->blocks[i].schema->traits == scope &&
			    busiest_shows(&rec->blocks[i]))
				blocks[count++] = &rec->blocks[i];
		qsort(blocks, count, sizeof(void *), compare_weights);
		if (count)
			draw(scope, blocks, count, out);
	}
}
