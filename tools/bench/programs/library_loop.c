/* library_loop LIBRARY FUNCTION COUNT: prints the ns that a call of a library's function takes. */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"

static const char text[] = "3.14159265358979";

static void call(const char *name, void *function)
{
	char room[sizeof(text)];

	if (strcmp(name, "crc32") == 0 || strcmp(name, "adler32") == 0)
		((long (*)(long, const char *, unsigned))function)(1, text, sizeof(text));
	else if (strstr(name, "Hash_bytes"))
		((size_t(*)(const char *, size_t, size_t))function)(text, sizeof(text), 1);
	else if (strcmp(name, "malloc") == 0 || strcmp(name, "_Znwm") == 0) /* operator new */
		free(((void *(*)(size_t))function)(sizeof(text)));
	else if (strcmp(name, "snprintf") == 0)
		((int (*)(char *, size_t, const char *, ...))function)(room, sizeof(room), "%d", 1);
	else if (strcmp(name, "strtod") == 0)
		((double (*)(const char *, char **))function)(text, NULL);
	else
		((double (*)(double))function)(2.5);
}

int main(int argc, char **argv)
{
	void *library = argc == 4 ? dlopen(argv[1], RTLD_NOW) : NULL;
	void *function = library ? dlsym(library, argv[2]) : NULL;
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	long count;

	if (!function)
		errx(EXIT_FAILURE, "wrong usage, or no such function");
	count = strtol(argv[3], NULL, 10);
	for (long i = 0; i < count; i++)
		call(argv[2], function);
	printf("%.1f\n", (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / (double)count);
	return 0;
}
