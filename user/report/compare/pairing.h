/* Which entry of one side stands for the same as which of the other. */
#pragma once

#include "report/compare/flatten.h"

/* Sets the partners. A entry that repeats another of its side is absorbed by that. */
void entries_pair(struct entries sides[2], bool is_by_host);
