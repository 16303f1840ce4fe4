#pragma once

#include <map>
#include <mutex>

#include "format/schema/schema.h"

namespace calve::ingest {

// What a payload knows about its rows, beyond their values.
struct RowSchema {
  Fields columns;  // The rows may have others too.
  Strings key;
};

// The schemas of a route's fragments, each in a file that is named by its digest. So a fragment
// holds only that id, and can be delivered while the schema's registry is down. Threads may share
// it.
class RowSchemas {
 public:
  explicit RowSchemas(const std::string& route_directory);

  // Returns the id, once the schema is durable.
  std::string Add(const RowSchema& schema);
  const RowSchema& Get(const std::string& id);

 private:
  const std::string directory_;
  std::mutex mutex_;
  std::map<std::string, RowSchema> known_;
};

}  // namespace calve::ingest
