#include "sampler/sources/fs/clients.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "sampler/sources/fs/lustre.h"
#include "sampler/sources/fs/nfs.h"

#define MOUNT_TABLE "/proc/self/mountinfo"
#define NFS_STATS "/proc/self/mountstats"
/* The kernel allows 100,000 mounts by default, and one of NFS has up to 4 KB. */
#define TEXT_MAX_BYTES (512UL << 20)
#define TRIES_WHILE_MOUNTING 3

/* Each has a folder for each instance. Its `stats` are in debugfs from 2.12 on, before in /proc. */
static const char *const lustre_folders[] = { "/sys/kernel/debug/lustre/llite",
					      "/proc/fs/lustre/llite", "/sys/fs/lustre/llite" };
#define FOLDERS_WITH_STATS 2

static bool exists(const char *path)
{
	return file_exists("%s%s", source_root(), path);
}

static bool has_lustre_module(void)
{
	for (size_t i = ARRAY_SIZE(lustre_folders); i--;)
		if (exists(lustre_folders[i]))
			return true;
	return false;
}

bool clients_exist(void)
{
	/* With only automounts, the module is not loaded until the first access. */
	return exists("/proc/fs/nfsfs") || exists("/sbin/mount.nfs") ||
	       exists("/sbin/mount.lustre") || has_lustre_module() ||
	       (source_root()[0] && exists(NFS_STATS));
}

int mounts_watch(void)
{
	return source_open_file(MOUNT_TABLE, O_RDONLY);
}

bool mounts_have_changed(int watch_fd)
{
	/* The plain files of --root give no sign. */
	return source_root()[0] || poll(&(struct pollfd){ watch_fd, POLLPRI, 0 }, 1, 0) != 0;
}

static int read_text(const char *path, struct buffer *out, struct error *problem)
{
	if (file_readf(out, TEXT_MAX_BYTES, "%s%s", source_root(), path) < 0)
		return error_set(problem, NULL, "cannot read %s: %s", path, strerror(errno));
	return 0;
}

static bool has_mount_of(const struct mount_table *table, bool lustre)
{
	for (size_t i = 0; i < table->count; i++)
		if ((table->mounts[i].lustre_name.length > 0) == lustre)
			return true;
	return false;
}

/* Only the table tells the superblocks apart, so both texts must be of the same mounts. */
static int read_mounts(struct clients *clients, struct error *problem)
{
	clients->is_table_current &= !mounts_have_changed(clients->table_fd);
	for (int try = 0; try < TRIES_WHILE_MOUNTING; try++) {
		if (!clients->is_table_current) {
			if (read_text(MOUNT_TABLE, &clients->table_text, problem) < 0)
				return -1;
			mount_table_parse(&clients->table, buffer_span(&clients->table_text));
		}
		buffer_clear(&clients->text);
		if (has_mount_of(&clients->table, false) &&
		    read_text(NFS_STATS, &clients->text, problem) < 0)
			return -1;
		clients->is_table_current = !mounts_have_changed(clients->table_fd);
		if (clients->is_table_current || source_root()[0])
			break;
	}
	return 0;
}

static struct fs_totals *add_reading(struct clients *clients, struct span key, const char *name)
{
	struct superblock_reading *reading =
		ARRAY_APPEND(clients->readings, clients->count, clients->capacity);

	reading->key = key;
	reading->name = name;
	return &reading->totals;
}

/* Both texts list the mounts in one order. One that came or went between them is passed over. */
static void add_nfs(struct clients *clients)
{
	const struct mount *next = clients->table.mounts;
	size_t left = clients->table.count;
	struct span rest = buffer_span(&clients->text), path;

	while (nfs_next_mount(&rest, &path)) {
		size_t i = 0;

		while (i < left &&
		       (next[i].lustre_name.length || !span_equals(next[i].escaped_path, path)))
			i++;
		if (i == left)
			continue;
		if (!next[i].is_repeat)
			nfs_take_totals(&rest, add_reading(clients, next[i].device, next[i].path));
		next += i + 1;
		left -= i + 1;
	}
}

static int is_instance(const struct dirent *entry)
{
	return lustre_name_of_instance(span_of(entry->d_name)).length > 0;
}

/* Only an ioctl on the mount point, which can block, would tell two mounts of one name apart. */
static const char *name_instance(const struct clients *clients, const char *instance)
{
	struct span name = lustre_name_of_instance(span_of(instance));
	size_t mounts = 0, instances = 0;
	const char *path = NULL;

	for (size_t i = 0; i < clients->table.count; i++) {
		const struct mount *mount = &clients->table.mounts[i];

		if (!mount->is_repeat && span_equals(mount->lustre_name, name) && !mounts++)
			path = mount->path;
	}
	for (int i = 0; i < clients->instances.count; i++)
		instances += span_equals(
			lustre_name_of_instance(span_of(clients->instances.entries[i]->d_name)),
			name);
	return mounts == 1 && instances == 1 ? path : instance;
}

/* The file is not kept open: that would keep the module from being unloaded. Gives an errno. */
static int read_instance(const char *instance, struct buffer *out)
{
	int code = ENOENT;

	for (size_t i = 0; i < FOLDERS_WITH_STATS; i++) {
		if (file_readf(out, TEXT_MAX_BYTES, "%s%s/%s/stats", source_root(),
			       lustre_folders[i], instance) == 0)
			return 0;
		if (errno != ENOENT)
			code = errno;
	}
	buffer_clear(out);
	return code;
}

static const char *lustre_cure(int code)
{
	if (code == EPERM)
		return "kernel lockdown, as under Secure Boot, refuses this file of debugfs";
	return code == EACCES ? "only root may read debugfs" :
				"mount -t debugfs none /sys/kernel/debug";
}

static enum read_outcome add_lustre(struct clients *clients, struct error *problem)
{
	enum read_outcome outcome = READ_COMPLETE;

	for (size_t i = 0; i < ARRAY_SIZE(lustre_folders); i++) {
		directory_free(&clients->instances);
		clients->instances =
			directory_list(is_instance, "%s%s", source_root(), lustre_folders[i]);
		if (clients->instances.count)
			break;
	}
	for (int i = 0; i < clients->instances.count; i++) {
		const char *instance = clients->instances.entries[i]->d_name;
		int code = read_instance(instance, &clients->text);

		lustre_parse_totals(buffer_span(&clients->text),
				    add_reading(clients, span_of(instance),
						name_instance(clients, instance)));
		if (code) {
			error_format(problem, lustre_cure(code), "cannot read %s/%s/stats: %s",
				     lustre_folders[0], instance, strerror(code));
			outcome = READ_INCOMPLETE;
		}
	}
	return outcome;
}

static enum read_outcome read_clients(void *context, struct error *problem)
{
	struct clients *clients = context;
	bool had_table = clients->is_table_current;

	clients->count = 0;
	if (read_mounts(clients, problem) < 0) {
		clients->is_table_current = false;
		return READ_FAILED;
	}
	add_nfs(clients);
	if (!had_table || clients->has_lustre || has_mount_of(&clients->table, true))
		clients->has_lustre = has_lustre_module();
	return clients->has_lustre ? add_lustre(clients, problem) : READ_COMPLETE;
}

struct clients *clients_new(void)
{
	struct clients *clients = xcalloc(1, sizeof(*clients));

	clients->table_fd = mounts_watch();
	return clients;
}

static void clients_free(void *context)
{
	struct clients *clients = context;

	fd_close(&clients->table_fd);
	mount_table_free(&clients->table);
	buffer_free(&clients->table_text);
	buffer_free(&clients->text);
	directory_free(&clients->instances);
	free(clients->readings);
	free(clients);
}

const struct worker_ops clients_worker_ops = {
	.thread_name = "fs",
	.timeout_cure = "see whether a mount or unmount hangs, or choose a longer interval",
	.read = read_clients,
	.release = clients_free,
};
