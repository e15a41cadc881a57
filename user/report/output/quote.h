/* Names as text that stays text. Bytes that are not UTF-8 become U+FFFD. */
#pragma once

#include "base/buffer.h"

/* One cell. What a spreadsheet would take for a formula gets a ' in front. */
void quote_csv(struct buffer *out, const char *text);

/* A string with its quotes. It is also safe inside an HTML script element. */
void quote_json(struct buffer *out, const char *text);

/* The value of a label, with its quotes. */
void quote_prom(struct buffer *out, const char *text);

/* A measurement, tag or field key. The protocol has no way to write \ or a control character. */
void quote_influx(struct buffer *out, const char *text);
