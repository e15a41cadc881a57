/* Finding the file that a program's or library's name stands for. Nothing is executed. */
#pragma once

#include <sys/types.h>

/* The path of a program, by PATH unless the name has a '/'; NULL if none. The caller frees it. */
char *locate_program(const char *name);

/*
 * The path of a library named as in "libm.so.6", "libm" or "m"; NULL if none. The caller frees it.
 * Looks among the files that `pid` has mapped (unless 0), then as the dynamic linker would for
 * `program` (a path, or NULL): its RPATH, LD_LIBRARY_PATH, its RUNPATH and the system's folders.
 */
char *locate_library(const char *name, pid_t pid, const char *program);
