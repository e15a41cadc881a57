/* A comparison as text, CSV or JSON Lines. */
#pragma once

#include "report/compare/match.h"
#include "report/formats/output.h"

void compare_print_text(const struct matching *matching, struct output *out);
void compare_print_csv(const struct matching *matching, struct output *out);
void compare_print_json(const struct matching *matching, struct output *out);
