/* A comparison as text, CSV or JSON Lines. */
#pragma once

#include "lib/base/row_writer.h"
#include "report/compare/match.h"
#include "report/formats/output.h"

void compare_print(const struct matching *matching, enum row_format format, struct output *out);
