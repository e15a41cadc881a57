#include "report/selection.h"

bool selection_has_metric(const struct selection *selection, const char *name)
{
	return !selection->metrics.count || string_list_matches(&selection->metrics, name);
}
