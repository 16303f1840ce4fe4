#pragma once

#include "base/threads/interrupt.h"
#include "catalog/rest/client.h"

namespace calve::catalog {

// The open-source Unity Catalog lets two clients create one table or namespace at the same moment,
// and can then neither load nor drop it. So calve's writers take turns there: each creates a
// namespace with a name of its own, and goes ahead only if it then sees no other such namespace.
// With any other server this does nothing. The turn lasts as long as the result. `list` returns
// the top-level namespaces, including the markers.
std::unique_ptr<Cleanup> LockCreation(RestClient& client,
                                      const std::function<std::vector<Namespace>()>& list);

bool IsCreationMarker(const Namespace& space);

}  // namespace calve::catalog
