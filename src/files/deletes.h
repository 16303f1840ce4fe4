#pragma once

#include <memory>
#include <vector>

#include "files/file_reader.h"

namespace roaring {
class Roaring64Map;
}

namespace calve::files {

using DeleteFiles = std::vector<std::shared_ptr<const DataFile>>;
// A set of row positions within a file. Include "files/positions.h" for the definition.
using Positions = roaring::Roaring64Map;

constexpr std::string_view kDeletionVectorMagic = "\xD1\xD3\x39\x64";

// Loads position deletes, deletion vectors and equality deletes. It remembers recent ones, as one
// delete file often applies to many data files. Threads may share it.
class DeleteLoader {
 public:
  // The context must outlive the loader.
  explicit DeleteLoader(const ReadContext& context);
  ~DeleteLoader();

  // Makes the request leave out the rows of `data_file` that these files delete.
  void AddDeletes(const DataFile& data_file, const DeleteFiles& deletes, ReadRequest& request);
  // Returns the rows of `data_file` that these position deletes and deletion vectors remove.
  Positions PositionsOf(const DataFile& data_file, const DeleteFiles& deletes);

 private:
  struct Caches;

  const ReadContext& context_;
  std::unique_ptr<Caches> caches_;
};

}  // namespace calve::files
