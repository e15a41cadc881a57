#define WITH_JUMPS
#include "known_calls.c" /* NOLINT(bugprone-suspicious-include) */
