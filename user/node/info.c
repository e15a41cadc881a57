#include <stdlib.h>

#include "base/error.h"
#include "node/node.h"

int info_command(int argc, char **argv)
{
	notice("info is not implemented yet");
	return EXIT_FAILURE;
}
