#include "sampler/sources/ports/inventory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "sampler/sources/source.h"

#define PORT_NUMBER_MAX 255

static int is_driver_counter(const struct dirent *entry)
{
	return driver_file_is_wanted(entry->d_name);
}

static void list_files(struct port_listing *listing)
{
	AUTO_DIRECTORY struct directory standard =
		directory_list(NULL, "%s/counters", listing->directory);

	for (int i = 0; i < standard.count; i++)
		for (size_t id = 0; id < PORT_COUNTERS; id++)
			if (port_counters[id].file &&
			    strcmp(port_counters[id].file, standard.entries[i]->d_name) == 0)
				listing->counter_files |= 1U << id;
	listing->driver_files =
		directory_list(is_driver_counter, "%s/hw_counters", listing->directory);
	listing->driver_file_count = (size_t)MIN(listing->driver_files.count, DRIVER_COUNTERS_MAX);
}

bool port_listing_matches(const struct port_listing *listing, const struct string_list *patterns)
{
	return !patterns->count || string_list_matches(patterns, listing->name) ||
	       string_list_matches(patterns, listing->device);
}

/* False if it is wanted and there is no room. */
static bool add_port(struct index *listings, const struct string_list *patterns,
		     const struct dirent *device, const char *directory, unsigned number)
{
	struct port_listing *listing = xcalloc(1, sizeof(*listing));
	bool is_wanted;

	listing->device = xstrdup(device->d_name);
	listing->name = xasprintf("%s:%u", device->d_name, number);
	listing->directory = xasprintf("%s/ports/%u", directory, number);
	listing->number = number;
	listing->inode = device->d_ino;
	is_wanted = port_listing_matches(listing, patterns);
	if (!is_wanted || listings->count == PORTS_MAX) {
		port_listing_free(listing);
		return !is_wanted;
	}
	listing->driver = driver_of(directory);
	list_files(listing);
	index_entry(listings, span_of(listing->name))->item = listing;
	return true;
}

bool inventory_take(struct index *listings, const struct string_list *patterns)
{
	AUTO_FREE char *adapters = xasprintf("%s" ADAPTERS_DIRECTORY, source_root());
	AUTO_DIRECTORY struct directory devices = directory_list(NULL, "%s", adapters);

	for (int i = 0; i < devices.count; i++) {
		AUTO_FREE char *device = xasprintf("%s/%s", adapters, devices.entries[i]->d_name);
		AUTO_DIRECTORY struct directory ports = directory_list(NULL, "%s/ports", device);
		uint64_t number;

		for (int k = 0; k < ports.count; k++)
			if (span_to_u64(span_of(ports.entries[k]->d_name), &number) &&
			    number <= PORT_NUMBER_MAX &&
			    !add_port(listings, patterns, devices.entries[i], device,
				      (unsigned)number))
				return false;
	}
	return true;
}

uint64_t inventory_fingerprint(void)
{
	AUTO_CLOSE int fd = source_open_file(ADAPTERS_DIRECTORY, O_RDONLY | O_DIRECTORY);
	_Alignas(struct dirent64) char entries[2048];
	const uint64_t prime = 1099511628211;
	uint64_t hash = 0;
	ssize_t length;

	while (fd >= 0 && (length = syscall(SYS_getdents64, fd, entries, sizeof(entries))) > 0) {
		for (ssize_t at = 0; at < length;) {
			const struct dirent64 *entry = (const void *)&entries[at];

			hash = (hash ^ entry->d_ino) * prime;
			for (const char *name = entry->d_name; *name; name++)
				hash = (hash ^ (unsigned char)*name) * prime;
			at += entry->d_reclen;
		}
	}
	return hash;
}

bool port_listing_equal(const struct port_listing *a, const struct port_listing *b)
{
	return a->inode == b->inode && a->counter_files == b->counter_files &&
	       a->driver_file_count == b->driver_file_count;
}

void port_listing_free(void *item)
{
	struct port_listing *listing = item;

	if (!listing)
		return;
	directory_free(&listing->driver_files);
	free(listing->device);
	free(listing->name);
	free(listing->directory);
	free(listing);
}
