#pragma once

#include <string>
#include <string_view>

#include "net/http.h"

namespace calve::storage {

// A REST catalog's access delegation (vended credentials or remote signing) for one table's files.
// It is thread-safe.
class Delegation {
 public:
  virtual ~Delegation() = default;

  // Returns the storage properties and unexpired credentials for `location`.
  virtual Properties For(std::string_view location) = 0;
  // Reports that the store refused these credentials, so that For fetches new ones.
  virtual void Discard(std::string_view location, const Properties& refused) = 0;
  // Has the catalog sign a request to S3.
  virtual void Sign(net::HttpRequest& request, std::string_view region) = 0;
};

}  // namespace calve::storage
