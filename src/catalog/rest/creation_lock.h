#pragma once

#include "catalog/rest/client.h"

namespace calve::catalog {

// The open-source Unity Catalog lets two clients create one table or namespace at the same moment,
// and can then neither load nor drop it. So calve's writers take turns there: each creates a
// namespace with a name of its own, and goes ahead only if it then sees no other such namespace.
// With any other server this does nothing.
class CreationLock {
 public:
  // Returns the top-level namespaces, including markers.
  using Lister = std::function<std::vector<Namespace>()>;

  static bool IsMarker(const Namespace& space);

  CreationLock(RestClient& client, const Lister& list);
  CreationLock(const CreationLock&) = delete;
  CreationLock& operator=(const CreationLock&) = delete;
  ~CreationLock() { Release(); }

 private:
  bool IsAlone(const std::vector<Namespace>& spaces);
  void Release() noexcept;

  RestClient& client_;
  Namespace marker_;
};

}  // namespace calve::catalog
