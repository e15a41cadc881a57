/* The rate of reference cycles, which does not follow the CPU's momentary speed. */
#pragma once

#include <stdint.h>

/* On x86 the TSC's rate, measured. Elsewhere the nominal clock that the firmware states, or 0. */
uint64_t reference_clock_hz(int online_cpu);
