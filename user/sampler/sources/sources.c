#include "sampler/sources/sources.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/alloc.h"

/* Traffic stands next to /proc/net/dev, so that both are of nearly one moment. */
static const struct source_ops *const table[] = {
	&counters_source, &traffic_source,  &verbatim_source, &memory_source,
	&disks_source,	  &pressure_source, &ports_source,    &own_cost_source,
};

struct open_source {
	const struct source_ops *ops;
	void *state;
};

struct sources {
	struct open_source items[ARRAY_SIZE(table) + 1]; /* ends with a zero entry */
};

#define for_each_source(source, sources) \
	for (const struct open_source *(source) = (sources)->items; (source)->ops; (source)++)

int notify_when_readable(int fd)
{
	/* SIGIO lets the sampler sleep in one call that watches no descriptors. */
	if (fcntl(fd, F_SETOWN, getpid()) < 0)
		return -1;
	return fcntl(fd, F_SETFL, O_NONBLOCK | O_ASYNC);
}

struct sources *sources_open(const struct source_config *cfg, struct run *run,
			     struct checklist *problems, struct error *err)
{
	struct sources *sources = xcalloc(1, sizeof(*sources));
	size_t count = 0;

	err->cause[0] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		struct open_source source = { table[i], NULL };
		struct error failure;

		if (source.ops->open(cfg, run, &source.state, &failure) == 0) {
			if (source.state)
				sources->items[count++] = source;
			continue;
		}
		*err = failure;
		if (source.state)
			source.ops->close(source.state);
		if (!problems) {
			sources_close(sources);
			return NULL;
		}
		problems->add(problems, source.ops->name, "", err);
	}
	return sources;
}

void sources_close(struct sources *sources)
{
	if (!sources)
		return;
	for_each_source (source, sources)
		source->ops->close(source->state);
	free(sources);
}

void sources_announce(struct sources *sources)
{
	for_each_source (source, sources)
		if (source->ops->announce)
			source->ops->announce(source->state);
}

void sources_sample(struct sources *sources, struct sampling *sample)
{
	for_each_source (source, sources)
		if (source->ops->request)
			source->ops->request(source->state, sample);
	for_each_source (source, sources)
		source->ops->sample(source->state, sample);
}

void sources_notified(struct sources *sources)
{
	for_each_source (source, sources)
		if (source->ops->notified)
			source->ops->notified(source->state);
}

void sources_set_phase(struct sources *sources, uint64_t boundary_ns)
{
	for_each_source (source, sources)
		if (source->ops->set_phase)
			source->ops->set_phase(source->state, boundary_ns);
}

struct phase sources_phase(struct sources *sources)
{
	struct phase all = { 0 };

	for_each_source (source, sources) {
		struct phase phase = source->ops->phase ? source->ops->phase(source->state) : all;

		all.wanted |= phase.wanted;
		all.spread_ns = MAX(all.spread_ns, phase.spread_ns);
	}
	return all;
}

void sources_check(struct sources *sources, struct checklist *list)
{
	for_each_source (source, sources)
		if (source->ops->check)
			source->ops->check(source->state, list);
}
