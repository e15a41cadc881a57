#pragma once

#include <stdarg.h>
#include <stdio.h>

/* In a printf-like function whose last named parameter is `format`: prints into a char array. */
#define FORMAT_INTO(array, format)                             \
	do {                                                   \
		va_list args;                                  \
		va_start(args, format);                        \
		vsnprintf(array, sizeof(array), format, args); \
		va_end(args);                                  \
	} while (0)
