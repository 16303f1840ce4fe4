#pragma once

#include "catalog/rest/client.h"

namespace calve {

// The open-source Unity Catalog lets two clients create one table or namespace at the same moment,
// and can then neither load nor drop it. So calve's writers take turns there: each creates a
// namespace with a name of its own, and goes ahead only if it then sees no other such namespace.
// With any other server this does nothing.
class CreationLock {
 public:
  CreationLock(Catalog& catalog, RestClient& client);
  CreationLock(const CreationLock&) = delete;
  CreationLock& operator=(const CreationLock&) = delete;
  ~CreationLock() { Release(); }

 private:
  bool IsAlone(Catalog& catalog, std::map<Namespace, int64_t>& first_seen_ms);
  void Release() noexcept;

  RestClient& client_;
  Namespace marker_;
};

}  // namespace calve
