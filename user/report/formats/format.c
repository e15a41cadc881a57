#include "report/formats/format.h"

#include "lib/base/alloc.h"

static const struct format *const formats[] = {
	&text_format, &line_format,   &csv_format,  &json_format,
	&wide_format, &influx_format, &prom_format, &html_format,
};

int option_format(void *target, const char *text, struct error *err)
{
	AUTO_BUFFER struct buffer cure = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (span_is_any_case(span_of(text), formats[i]->name)) {
			*(const struct format **)target = formats[i];
			return 0;
		}
		buffer_printf(&cure, "%s%s", i ? ", " : "choose from ", formats[i]->name);
	}
	return error_set(err, buffer_string(&cure), "there is no format '%s'", text);
}
