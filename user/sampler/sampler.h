/* The main job: sample at each interval until told to stop. */
#pragma once

#include "sampler/settings.h"

/* Gives the exit status. */
int sampler_run(const struct settings *settings);
