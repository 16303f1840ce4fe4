#pragma once

#include <set>

#include "catalog/catalog.h"
#include "world.h"

namespace calve::sim {

// What writers have been told about their rows, each of which has an id of its own.
class Promises {
 public:
  using Ids = std::vector<int64_t>;
  enum Fate { kEither, kPresent, kAbsent };

  explicit Promises(World& world) : world_(world) {}

  Ids NewRows(int64_t count);
  // A killed process tells nobody, so for it these two do nothing.
  void Promise(const Ids& rows, Fate fate);
  void PromiseIn(const Snapshot& snapshot, const Ids& rows);

  // Reads every snapshot of the table, if there is one, and reports each broken promise.
  void Check(const std::optional<Table>& table) const;
  // Where the table has no column for the values, each row is in its rejects, once for each key.
  void CheckRejects(const Table& table, const std::optional<Table>& rejects) const;

  // Some are whole, and some not.
  static double ValueOf(int64_t row);

 private:
  std::set<int64_t> Read(const Table& table, const Snapshot& snapshot) const;

  World& world_;
  std::vector<Fate> fates_;
  std::map<int64_t, Ids> by_snapshot_;
};

}  // namespace calve::sim
