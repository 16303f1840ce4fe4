#pragma once

#include <string>
#include <string_view>

#include "net/http.h"

namespace calve::storage {

// The access that a catalog gives to one table's files. Threads may share one.
class Delegation {
 public:
  virtual ~Delegation() = default;

  // The settings and the unexpired credentials for this location.
  virtual Properties For(std::string_view location) = 0;
  // Says that the store has refused these, so that the next ones are fresh.
  virtual void Discard(std::string_view location, const Properties& refused) = 0;
  // Has the catalog sign a request to S3.
  virtual void Sign(net::HttpRequest& request, std::string_view region) = 0;
};

}  // namespace calve::storage
