#include "trace/uprobes/region.h"

/* The start of .eh_frame_hdr as every linker writes it: version 1, and numbers of 4 bytes. */
static const char table_signature[] = { 0x01, 0x1b, 0x03, 0x3b };

#define TABLE_COUNT_AT 8
#define TABLE_ROWS_AT 12
#define ROW_BYTES 8
#define ENTRY_START_AT 8
#define ENTRY_SIZE_AT 12

/* 0 outside the file. */
static uint64_t number_at(const struct binary *binary, uint64_t address)
{
	struct span bytes = binary_bytes_at(binary, address);
	int32_t number = 0;

	if (bytes.length >= sizeof(number))
		memcpy(&number, bytes.data, sizeof(number));
	return (uint64_t)(int64_t)number;
}

static uint64_t find_unwind_table(const struct binary *binary)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(binary->elf, i, &segment); i++) {
		struct span bytes = binary_bytes_at(binary, segment.p_vaddr);

		if (segment.p_type == PT_GNU_EH_FRAME && bytes.length >= TABLE_ROWS_AT &&
		    memcmp(bytes.data, table_signature, sizeof(table_signature)) == 0)
			return segment.p_vaddr;
	}
	return 0;
}

static bool by_unwind_table(const struct binary *binary, uint64_t address, struct region *region)
{
	uint64_t table = find_unwind_table(binary), rows = table + TABLE_ROWS_AT, low = 0, entry;
	uint64_t high = table ? (uint32_t)number_at(binary, table + TABLE_COUNT_AT) : 0;

	if (!high)
		return false;
	while (high - low > 1) {
		uint64_t middle = (low + high) / 2;

		if (table + number_at(binary, rows + middle * ROW_BYTES) <= address)
			low = middle;
		else
			high = middle;
	}
	entry = table + number_at(binary, rows + low * ROW_BYTES + ROW_BYTES / 2);
	region->start = table + number_at(binary, rows + low * ROW_BYTES);
	region->end = region->start + number_at(binary, entry + ENTRY_SIZE_AT);
	/* If the entry agrees on the start, it has the encoding that we took it to have. */
	return entry + ENTRY_START_AT + number_at(binary, entry + ENTRY_START_AT) ==
		       region->start &&
	       address >= region->start && address < region->end;
}

static bool by_symbols(const struct binary *binary, uint64_t address, struct region *region)
{
	for (size_t i = 0; i < binary->symbol_count && binary->symbols[i].address <= address; i++) {
		const struct symbol *symbol = &binary->symbols[i];

		*region = (struct region){ symbol->address, symbol->address + symbol->size_bytes };
		if (symbol->kind == SYMBOL_FUNCTION && address < region->end)
			return true;
	}
	return false;
}

bool region_around(const struct binary *binary, uint64_t address, struct region *region)
{
	return (by_unwind_table(binary, address, region) || by_symbols(binary, address, region)) &&
	       region->end - region->start <= binary_bytes_at(binary, region->start).length;
}
