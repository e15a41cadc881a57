/* The meaning of fields whose inputs do not state it: logs of 0.2.0 and other tools' files. */
#pragma once

#include "lib/model/schema.h"

/* Fills in the properties that the field has left zero. The strings are static. */
void known_field_complete(const char *scope, struct field *field);
