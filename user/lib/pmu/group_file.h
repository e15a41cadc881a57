/* Users' group files: where they are, and their text as editors save it. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/pmu/cpu_model.h"

/* LIKWID's folder for the user's own groups, for the caller to free. Under sudo, the caller's. */
char *group_file_folder(const struct cpu_model *model);

/* Reads the file without a BOM, with LF for line ends and plain blanks for other ones. */
int group_file_read(const char *path, struct buffer *text, struct error *err);

/* The file's name without folder and ending, as one word, for the caller to free. */
char *group_file_name(const char *path);
