#include "sampler/node/smbios.h"

#include "lib/base/alloc.h"

#define HEADER_BYTES 4

enum { MEMORY_DEVICE = 17, END_OF_TABLE = 127 };

/* Offsets in a memory device. Older firmware has shorter structures. */
enum {
	SIZE = 0x0c,
	TYPE = 0x12,
	SPEED = 0x15,
	MAKER = 0x17,
	PART = 0x1a,
	ATTRIBUTES = 0x1b,
	EXTENDED_SIZE = 0x1c,
	CONFIGURED_SPEED = 0x20,
	EXTENDED_SPEED = 0x54,
	EXTENDED_CONFIGURED_SPEED = 0x58,
};

/* ROM, flash and the EPROMs: some boards list the chip that holds the firmware. */
enum { FIRST_ROM_TYPE = 0x08, LAST_ROM_TYPE = 0x0c };

static const char *const type_names[] = {
	[0x03] = "DRAM",   [0x07] = "RAM",
	[0x0f] = "SDRAM",  [0x12] = "DDR",
	[0x13] = "DDR2",   [0x18] = "DDR3",
	[0x1a] = "DDR4",   [0x1d] = "LPDDR3",
	[0x1e] = "LPDDR4", [0x1f] = "Logical non-volatile device",
	[0x20] = "HBM",	   [0x21] = "HBM2",
	[0x22] = "DDR5",   [0x23] = "LPDDR5",
	[0x24] = "HBM3",
};

struct structure {
	struct span fields;
	struct span strings; /* with a NUL between them */
};

static bool take_structure(struct span *table, struct structure *taken)
{
	size_t length = table->length >= HEADER_BYTES ? (uint8_t)table->data[1] : 0;
	const char *strings, *end;

	if (length < HEADER_BYTES || length > table->length)
		return false;
	strings = table->data + length;
	end = memmem(strings, table->length - length, "\0\0", 2);
	if (!end)
		return false;
	taken->fields = (struct span){ table->data, length };
	taken->strings = (struct span){ strings, (size_t)(end - strings) };
	*table = span_after(*table, length + taken->strings.length + 2);
	return true;
}

/* Little-endian; 0 if the structure ends before the field does. */
static uint64_t number_at(const struct structure *structure, size_t offset, size_t bytes)
{
	uint64_t number = 0;

	if (offset + bytes > structure->fields.length)
		return 0;
	while (bytes--)
		number = number << 8 | (uint8_t)structure->fields.data[offset + bytes];
	return number;
}

static struct span string_at(const struct structure *structure, size_t offset)
{
	struct span rest = structure->strings, text = span_of("");

	for (uint64_t index = number_at(structure, offset, 1); index; index--)
		text = span_take_until(&rest, '\0');
	return text;
}

static uint64_t size_bytes(const struct structure *device)
{
	uint64_t size = number_at(device, SIZE, 2);

	if (size == 0xffff)
		return 0;
	if (size == 0x7fff)
		return (number_at(device, EXTENDED_SIZE, 4) & 0x7fffffff) << 20;
	return size & 0x8000 ? (size & 0x7fff) << 10 : size << 20;
}

static uint64_t speed_mt_per_s(const struct structure *device, size_t offset, size_t extended)
{
	uint64_t speed = number_at(device, offset, 2);

	return speed == 0xffff ? number_at(device, extended, 4) & 0x7fffffff : speed;
}

static struct item *describe_module(const struct structure *device)
{
	uint64_t type = number_at(device, TYPE, 1);
	struct item *module = item_new();

	item_add_span(module, "maker", string_at(device, MAKER));
	item_add_span(module, "part", string_at(device, PART));
	if (type < ARRAY_SIZE(type_names) && type_names[type])
		item_add_text(module, "type", type_names[type]);
	item_add_nonzero(module, "size_bytes", size_bytes(device));
	item_add_nonzero(module, "ranks", number_at(device, ATTRIBUTES, 1) & 0x0f);
	item_add_nonzero(module, "rated_mt_per_s", speed_mt_per_s(device, SPEED, EXTENDED_SPEED));
	item_add_nonzero(module, "configured_mt_per_s",
			 speed_mt_per_s(device, CONFIGURED_SPEED, EXTENDED_CONFIGURED_SPEED));
	return module;
}

void smbios_describe_modules(struct span table, struct item *memory)
{
	uint64_t slots = 0, empty_slots = 0;
	struct structure next;

	while (take_structure(&table, &next) && number_at(&next, 0, 1) != END_OF_TABLE) {
		uint64_t type = number_at(&next, TYPE, 1);

		if (number_at(&next, 0, 1) != MEMORY_DEVICE || next.fields.length <= TYPE ||
		    (type >= FIRST_ROM_TYPE && type <= LAST_ROM_TYPE))
			continue;
		slots++;
		if (number_at(&next, SIZE, 2))
			item_tally(item_list(memory, "modules"), describe_module(&next));
		else
			empty_slots++;
	}
	if (slots)
		item_add_number(memory, "empty_slots", empty_slots);
}
