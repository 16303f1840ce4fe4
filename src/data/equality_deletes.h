#pragma once

#include <memory>
#include <vector>

#include "data/deletes.h"

namespace calve {

// The keys in the equality delete files of one partition that go by the same columns. Each data
// file has its own choice of these files, but each file is read once. Threads may share it.
class EqualityDeletes {
 public:
  // For each file that has been loaded, whether it applies.
  using Selection = std::vector<bool>;

  explicit EqualityDeletes(const std::vector<int64_t>& field_ids);
  EqualityDeletes(EqualityDeletes&&) noexcept;
  ~EqualityDeletes();

  Selection Load(const DeleteFiles& files, const ReadContext& context);
  // Clears the mask for each row whose key is in a selected file.
  void Apply(const Selection& files, const ColumnLookup& lookup, Mask& mask) const;
  int64_t Memory() const;

 private:
  struct Index;
  std::unique_ptr<Index> index_;
};

}  // namespace calve
