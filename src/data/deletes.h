#pragma once

#include <memory>
#include <vector>

#include "data/file_reader.h"

namespace calve {

using DeleteFiles = std::vector<std::shared_ptr<const DataFile>>;

// Loads position deletes, deletion vectors and equality deletes. It remembers recent ones, as one
// delete file often applies to many data files. Threads may share it.
class DeleteLoader {
 public:
  // The context must outlive the loader.
  explicit DeleteLoader(const ReadContext& context);
  ~DeleteLoader();

  // Makes the request leave out the rows of `data_file` that these files delete.
  void AddDeletes(const DataFile& data_file, const DeleteFiles& deletes, ReadRequest& request);

 private:
  struct Caches;

  const ReadContext& context_;
  std::unique_ptr<Caches> caches_;
};

}  // namespace calve
