/* Tells measurements from everything else that lies in a folder, our own reports included. */
#pragma once

#include "report/read/input.h"

/* As input_recognise, but false for a text report, whose tables would pass for LIKWID's. */
bool recognise_measurements(struct input *input);

/* The same for a regular file, as output_file_examine answers. */
int recognise_file(const char *path);
