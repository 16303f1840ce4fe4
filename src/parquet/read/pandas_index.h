#pragma once

#include "parquet/read/footer.h"

namespace calve::parquet {

// pandas stores an index of evenly spaced numbers only as a note in the footer.
struct RangeIndex {
  std::string name;
  int64_t start;
  int64_t step;
};

// Returns the index if it has a name, and so is data and not just the rows' positions.
std::optional<RangeIndex> NamedRangeIndexOf(const Footer& footer);

}  // namespace calve::parquet
