#include "trace/mpi/library.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "trace/mpi/recording.h"

#define WORLD_SYMBOL "ompi_mpi_comm_world_addr"
#define SELF_SYMBOL "ompi_mpi_comm_self_addr"

/* Predefined types of Open MPI. The file has their sizes. */
static const struct witness {
	const char *symbol;
	uint64_t bytes;
} witnesses[] = {
	{ "ompi_mpi_char", 1 },
	{ "ompi_mpi_short", 2 },
	{ "ompi_mpi_int", 4 },
	{ "ompi_mpi_double", 8 },
};

static bool confirms_layout(const struct binary *binary, const struct witness *witness)
{
	const struct symbol *symbol = binary_find(binary, witness->symbol);
	struct span bytes;

	if (!symbol)
		return false;
	bytes = binary_bytes_at(binary, symbol->address + OPEN_MPI_TYPE_SIZE_OFFSET);
	return bytes.length >= sizeof(witness->bytes) &&
	       memcmp(bytes.data, &witness->bytes, sizeof(witness->bytes)) == 0;
}

static enum mpi_family identify(const struct binary *binary, const char *name, struct error *doubt)
{
	const char *cure = "use MPICH or Open MPI 4";

	/* MPI_DUP_FN in MPICH's mpi.h, so every library with its ABI has it. */
	if (binary_find(binary, "MPIR_Dup_fn"))
		return FAMILY_MPICH;
	if (!binary_find(binary, WORLD_SYMBOL) || !binary_find(binary, SELF_SYMBOL)) {
		error_format(doubt, cure, "MPI_Init: %s is neither MPICH nor Open MPI", name);
		return FAMILY_UNKNOWN;
	}
	for (size_t i = 0; i < ARRAY_SIZE(witnesses); i++) {
		if (!confirms_layout(binary, &witnesses[i])) {
			error_format(doubt, cure,
				     "MPI_Init: cannot confirm where %s keeps a datatype's size",
				     name);
			return FAMILY_UNKNOWN;
		}
	}
	return FAMILY_OPEN_MPI;
}

/* The communicators themselves may have been copied into the program, so follow the pointers. */
static void locate_variable(struct signature *signature, enum role role,
			    const struct binary *binary, const char *name,
			    uint64_t function_address)
{
	if (signature->copy_of[role] >= 0)
		signature->plan.copies[signature->copy_of[role]].offset =
			(int64_t)(binary_find(binary, name)->address - function_address);
}

/* MPI_X is an alias of PMPI_X, or a tool's wrapper that calls it. PMPIX_ marks extensions. */
static bool describe(const struct library *library, const struct symbol *symbol,
		     struct library_function *function)
{
	struct span name = span_of(symbol->name);

	if (symbol->kind != SYMBOL_FUNCTION || !symbol->offset ||
	    !(span_starts(name, "PMPI_") || span_starts(name, "PMPIX_")))
		return false;
	span_take_until(&name, '_');
	/* Not a compiler's fragment such as PMPI_Send.cold, nor Fortran's PMPI_SEND or PMPI_Send_f.
	 */
	if (name.length >= sizeof(((struct function_total *)NULL)->name) ||
	    strchr(name.data, '.') || !strpbrk(name.data, "aeiouy") ||
	    fnmatch("*_f?(08)", name.data, FNM_EXTMATCH) == 0 ||
	    !signature_init(&function->signature, name.data, library->family))
		return false;
	function->address = symbol->address;
	function->offset = symbol->offset;
	locate_variable(&function->signature, WORLD_HANDLE, &library->binary, WORLD_SYMBOL,
			symbol->address);
	locate_variable(&function->signature, SELF_HANDLE, &library->binary, SELF_SYMBOL,
			symbol->address);
	return true;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct library_function *)a)->signature.name,
		      ((const struct library_function *)b)->signature.name);
}

bool library_take(struct library *library, struct binary *file)
{
	const struct binary *binary = &library->binary;
	struct library_function function;
	AUTO_FREE char *name = NULL;
	uint64_t last_offset = 0;
	size_t capacity = 0;

	if (!binary_find(file, "PMPI_Init"))
		return false;
	*library = (struct library){ .binary = *file };
	*file = (struct binary){ 0 };
	name = realpath(binary->path, NULL);
	library->family = identify(binary, name ? name : "the library", &library->doubt);
	for (size_t i = 0; i < binary->symbol_count; i++) {
		if (binary->symbols[i].offset == last_offset ||
		    !describe(library, &binary->symbols[i], &function))
			continue;
		*ARRAY_APPEND(library->functions, library->function_count, capacity) = function;
		last_offset = function.offset;
	}
	if (library->functions)
		qsort(library->functions, library->function_count, sizeof(function), compare_names);
	return true;
}

void library_close(struct library *library)
{
	binary_close(&library->binary);
	free(library->functions);
}
