/* What the fuzz targets share. An input starts with bytes that make choices; the rest is text. */
#pragma once

#include <stdint.h>

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"

/* Called by libFuzzer for each input. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each target defines this. */
void fuzz(struct span input);

/* Takes a byte off the input, as a number below `count`. The byte '0' gives 0. */
size_t take_choice(struct span *input, size_t count);

/* A finding that no sanitizer would see. */
#define require(condition) ((condition) ? (void)0 : broken(#condition, __FILE__, __LINE__))
void broken(const char *condition, const char *file, int line) __attribute__((noreturn));

/* A file that is only in memory. */
struct memory_file {
	int fd;
	char path[32];
};

#define AUTO_MEMORY_FILE __attribute__((cleanup(memory_file_close)))

struct memory_file memory_file_of(struct span content);
void memory_file_close(struct memory_file *file);
