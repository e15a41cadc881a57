#include "trace/uprobes/binary.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"

#ifdef __aarch64__
#define OUR_MACHINE EM_AARCH64
#else
#define OUR_MACHINE EM_X86_64
#endif

struct span binary_bytes_at(const struct binary *binary, uint64_t address)
{
	size_t file_bytes = 0;
	const char *file = elf_rawfile(binary->elf, &file_bytes);
	GElf_Phdr segment;

	for (int i = 0; file && gelf_getphdr(binary->elf, i, &segment); i++) {
		uint64_t skipped = address - segment.p_vaddr;

		if (segment.p_type == PT_LOAD && skipped < segment.p_filesz &&
		    segment.p_offset <= file_bytes &&
		    segment.p_filesz <= file_bytes - segment.p_offset)
			return (struct span){ file + segment.p_offset + skipped,
					      segment.p_filesz - skipped };
	}
	return span_of("");
}

uint64_t binary_offset_of(const struct binary *binary, uint64_t address)
{
	struct span bytes = binary_bytes_at(binary, address);

	return bytes.length ? (uint64_t)(bytes.data - elf_rawfile(binary->elf, NULL)) : 0;
}

static bool classify(const GElf_Sym *entry, enum symbol_kind *kind)
{
	if (entry->st_shndx == SHN_UNDEF)
		*kind = SYMBOL_IMPORT;
	else if (GELF_ST_TYPE(entry->st_info) == STT_FUNC)
		*kind = SYMBOL_FUNCTION;
	else if (GELF_ST_TYPE(entry->st_info) == STT_GNU_IFUNC)
		*kind = SYMBOL_RESOLVER;
	else if (GELF_ST_TYPE(entry->st_info) == STT_OBJECT)
		*kind = SYMBOL_DATA;
	else
		return false;
	return true;
}

static void read_table(struct binary *binary, Elf_Scn *section, size_t names, size_t *capacity)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym entry;

	for (int i = 0; gelf_getsym(data, i, &entry); i++) {
		struct symbol symbol = { .name = elf_strptr(binary->elf, names, entry.st_name) };

		if (!symbol.name || !symbol.name[0] || !classify(&entry, &symbol.kind))
			continue;
		if (symbol.kind != SYMBOL_IMPORT) {
			symbol.address = entry.st_value;
			symbol.offset = binary_offset_of(binary, entry.st_value);
			symbol.size_bytes = entry.st_size;
		}
		*ARRAY_APPEND(binary->symbols, binary->symbol_count, *capacity) = symbol;
	}
}

static int compare_addresses(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return a->address == b->address ? strcmp(a->name, b->name) : compare_addresses(a, b);
}

static void read_symbols(struct binary *binary)
{
	size_t capacity = 0, kept = 1;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));)
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
			read_table(binary, section, header.sh_link, &capacity);
	if (!binary->symbols)
		return;
	qsort(binary->symbols, binary->symbol_count, sizeof(struct symbol), compare_symbols);
	for (size_t i = 1; i < binary->symbol_count; i++)
		if (compare_symbols(&binary->symbols[kept - 1], &binary->symbols[i]))
			binary->symbols[kept++] = binary->symbols[i];
	binary->symbol_count = kept;
}

int binary_open(struct binary *binary, const char *path, struct error *err)
{
	/* Without O_NONBLOCK a named pipe would hold us for ever. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	GElf_Ehdr header;

	*binary = (struct binary){ 0 };
	if (fd < 0)
		return error_set(err, "check the path", "cannot open %s: %s", path,
				 strerror(errno));
	elf_version(EV_CURRENT);
	*binary = (struct binary){ .path = xstrdup(path),
				   .fd = fd,
				   .elf = elf_begin(fd, ELF_C_READ_MMAP, NULL) };
	if (!gelf_getehdr(binary->elf, &header) || header.e_machine != OUR_MACHINE ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    (header.e_type != ET_EXEC && header.e_type != ET_DYN)) {
		binary_close(binary);
		return error_set(err, "name the compiled file that holds the functions",
				 "%s is not a 64-bit program or shared library for this machine",
				 path);
	}
	read_symbols(binary);
	return 0;
}

void binary_close(struct binary *binary)
{
	if (!binary->path)
		return;
	elf_end(binary->elf);
	fd_close(&binary->fd);
	free(binary->symbols);
	free(binary->path);
	*binary = (struct binary){ 0 };
}

const struct symbol *binary_find(const struct binary *binary, const char *name)
{
	for (size_t i = 0; i < binary->symbol_count; i++)
		if (binary->symbols[i].kind != SYMBOL_IMPORT &&
		    strcmp(binary->symbols[i].name, name) == 0)
			return &binary->symbols[i];
	return NULL;
}

bool binary_has_symbol_at(const struct binary *binary, uint64_t address)
{
	return binary->symbols &&
	       bsearch(&(struct symbol){ .address = address }, binary->symbols,
		       binary->symbol_count, sizeof(struct symbol), compare_addresses);
}

static Elf_Scn *find_section(const struct binary *binary, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(binary->elf, &names) < 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
		const char *found = gelf_getshdr(section, header) ?
					    elf_strptr(binary->elf, names, header->sh_name) :
					    NULL;

		if (found && strcmp(found, name) == 0)
			return section;
	}
	return NULL;
}

bool binary_has_section(const struct binary *binary, const char *name)
{
	GElf_Shdr header;

	return find_section(binary, name, &header);
}

uint64_t binary_slot_target(const struct binary *binary, uint64_t slot_address)
{
	GElf_Shdr header;
	Elf_Scn *section = find_section(binary, ".rela.plt", &header);
	Elf_Data *symbols = section ? elf_getdata(elf_getscn(binary->elf, header.sh_link), NULL) :
				      NULL;
	GElf_Rela slot;
	GElf_Sym symbol;

	for (int i = 0; symbols && gelf_getrela(elf_getdata(section, NULL), i, &slot); i++)
		if (slot.r_offset == slot_address &&
		    gelf_getsym(symbols, (int)GELF_R_SYM(slot.r_info), &symbol) &&
		    symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
			return symbol.st_value;
	return 0;
}

const char *binary_dynamic_string(const struct binary *binary, int64_t tag, size_t index)
{
	GElf_Shdr header;
	Elf_Scn *section = find_section(binary, ".dynamic", &header);
	GElf_Dyn entry;

	for (int i = 0; section && gelf_getdyn(elf_getdata(section, NULL), i, &entry); i++)
		if (entry.d_tag == tag && index-- == 0)
			return elf_strptr(binary->elf, header.sh_link, entry.d_un.d_val);
	return NULL;
}
