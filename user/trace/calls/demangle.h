/* C++ names as they were written. */
#pragma once

#include <stdbool.h>

/* Other names come back as they are. The caller frees it. */
char *demangle(const char *name, bool with_parameters);
