#include "report/diagnosis/quantity.h"

#include <math.h>

#include "lib/base/alloc.h"
#include "lib/model/gpu.h"
#include "lib/model/job.h"
#include "lib/model/profile.h"

#define QUANTITY_NAME(id, name) name,

const char *const quantity_names[QUANTITIES] = { QUANTITY_LIST(QUANTITY_NAME) };

struct view view_of(struct index *schemas, const struct block *block)
{
	struct index_entry *entry = index_entry(schemas, ADDRESS_KEY(block->schema));
	short *fields = entry->item;

	if (!fields) {
		fields = entry->item = xcalloc(QUANTITIES, sizeof(*fields));
		for (size_t i = 0; i < QUANTITIES; i++)
			fields[i] = (short)schema_find_field(block->schema, quantity_names[i]);
	}
	return (struct view){ block, fields };
}

double view_at(struct view view, size_t row, enum quantity quantity)
{
	struct value value;

	if (!view_has(view, quantity) || row >= view.block->row_count)
		return NAN;
	value = block_values(view.block, row)[view.fields[quantity]];
	if (!state_has_number(value.state))
		return NAN;
	return field_number(&view.block->schema->fields[view.fields[quantity]], value);
}
