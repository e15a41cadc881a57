#include "trace/mpi/spool.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"

#define FLUSH_BYTES (1 << 18)

static void create_file(struct spool *spool, const struct spool_place *place)
{
	unsigned long long number;

	/* Tracers on many nodes may share the folder. */
	while (getrandom(&number, sizeof(number), 0) < 0 && errno == EINTR)
		continue;
	spool->name = xasprintf("%016llx" RECORDING_SUFFIX, number);
	spool->fd = folder_create(place->folder, spool->name, &spool->failure);
	if (!place->keeps_files)
		unlinkat(place->folder->fd, spool->name, 0);
}

/* Gives the space back, which the job's own output may need. */
static void fail(struct spool *spool, const struct spool_place *place)
{
	folder_write_error(place->folder, spool->name, errno, &spool->failure);
	if (ftruncate(spool->fd, 0) == 0)
		lseek(spool->fd, 0, SEEK_SET);
}

static void flush(struct spool *spool, const struct spool_place *place)
{
	if (!spool->name)
		create_file(spool, place);
	if (!spool->failure.cause[0] && fd_write_all(spool->fd, buffer_span(&spool->unwritten)) < 0)
		fail(spool, place);
	buffer_clear(&spool->unwritten);
}

void spool_add(struct spool *spool, const struct spool_place *place, struct span record)
{
	buffer_add_span(&spool->unwritten, record);
	if (spool->unwritten.length >= FLUSH_BYTES)
		flush(spool, place);
}

void spool_finish(struct spool *spool, const struct spool_place *place, struct recording *recording)
{
	flush(spool, place);
	recording_fail(recording, &spool->failure);
	if (place->keeps_files ? recording_finish_file(recording, spool->fd) < 0 :
				 file_map(spool->fd, &recording->mapping) < 0) {
		fail(spool, place);
		recording_fail(recording, &spool->failure);
	}
	recording->records = recording->mapping;
}

void spool_free(struct spool *spool)
{
	if (spool->name)
		fd_close(&spool->fd);
	free(spool->name);
	buffer_free(&spool->unwritten);
}
