/* A program or library on disk, and the symbols of its .symtab and .dynsym. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "lib/base/error.h"
#include "lib/base/span.h"

enum symbol_kind {
	SYMBOL_FUNCTION,
	SYMBOL_RESOLVER, /* an IFUNC: it only picks the function, as for memcpy */
	SYMBOL_DATA,
	SYMBOL_IMPORT, /* defined in another file */
};

struct symbol {
	const char *name; /* mangled; lasts until binary_close */
	enum symbol_kind kind;
	uint64_t address; /* as linked */
	uint64_t offset; /* in the file, where a probe goes; 0 if the file holds no bytes for it */
	uint64_t size_bytes;
};

struct binary {
	char *path;
	int fd;
	Elf *elf;
	struct symbol *symbols; /* by address, then name; aliases are kept, repeats are not */
	size_t symbol_count;
};

/* Fails unless it is a 64-bit program or library for this machine. Leaves nothing open then. */
int binary_open(struct binary *binary, const char *path, struct error *err);

/* Takes a binary that is all zero, too. */
void binary_close(struct binary *binary);

/* The symbol that the file defines under this name, or NULL. */
const struct symbol *binary_find(const struct binary *binary, const char *name);

bool binary_has_symbol_at(const struct binary *binary, uint64_t address);

/* The file's bytes from an address to the end of its segment; empty if there are none. */
struct span binary_bytes_at(const struct binary *binary, uint64_t address);

/* The place in the file of an address, or 0. */
uint64_t binary_offset_of(const struct binary *binary, uint64_t address);

/* The function of this file that a slot of its PLT is meant for, as an address; or 0. */
uint64_t binary_slot_target(const struct binary *binary, uint64_t slot_address);

bool binary_has_section(const struct binary *binary, const char *name);

/* String number `index` with a tag such as DT_NEEDED in the dynamic section, or NULL. */
const char *binary_dynamic_string(const struct binary *binary, int64_t tag, size_t index);
