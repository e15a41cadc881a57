/* Runs the real report and compare commands on a target's text, and checks what they print. */
#pragma once

#include "harness.h"
#include "report/read/input.h"

/* Takes the choice of a command line off the input. */
const char *take_command(struct span *input);

/* `other` is the second file of the commands that take two. */
void run_reader(const char *command, struct span content, struct span other);

/* The whole target for a kind of text. A form feed in it starts the second file. */
void fuzz_kind(const struct input_kind *kind, struct span input);
