#include "sampler/writer/log_name.h"

static void add_host(struct buffer *path, const char *host)
{
	for (; *host; host++)
		buffer_add_char(path, (char)(*host == '/' ? '_' : *host));
}

int log_name_expand(const char *pattern, const char *host, time_t when, struct buffer *path,
		    struct error *err)
{
	struct tm local;

	localtime_r(&when, &local);
	buffer_clear(path);
	for (const char *at = pattern; *at; at++) {
		if (*at != '%' || *++at == '%')
			buffer_add_char(path, *at);
		else if (*at == 'h')
			add_host(path, host);
		else if (*at && strchr("YmdH", *at))
			path->length += strftime(buffer_reserve(path, 16), 16,
						 (char[]){ '%', *at, '\0' }, &local);
		else
			return error_set(err, "use %h, %Y, %m, %d or %H, and %% for a percent sign",
					 "'%%%.1s' in '%s' stands for nothing", at, pattern);
	}
	buffer_string(path);
	return 0;
}

bool log_name_has_changing_folder(const char *pattern)
{
	const char *first = strpbrk(pattern, "%:");

	return first && strchr(first, '/');
}
