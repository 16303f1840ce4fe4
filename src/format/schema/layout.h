#pragma once

#include <string>
#include <vector>

#include "format/schema/schema.h"
#include "format/schema/transform.h"

// How a table spreads its rows over files, and orders them within each. All rows of a file have one
// partition: a tuple with a value for each field of the spec that the file was written under. A new
// spec or order holds for new files only, so a table keeps the old ones.
namespace calve::inline format {

constexpr int kFirstPartitionFieldId = 1000;

struct PartitionField {
  int source_id = 0;  // The column that it is made of.
  int id = 0;
  std::string name;
  Transform transform;

  bool operator==(const PartitionField&) const = default;
};

struct PartitionSpec {
  int id = 0;
  std::vector<PartitionField> fields;

  bool IsUnpartitioned() const;
  // Whether both specs group rows alike, ignoring void fields and the names and ids of fields.
  bool IsEquivalentTo(const PartitionSpec& other) const;

  bool operator==(const PartitionSpec&) const = default;
};

struct SortField {
  int source_id = 0;
  Transform transform;
  bool descending = false;
  bool nulls_first = true;

  bool operator==(const SortField&) const = default;
};

struct SortOrder {
  int id = 0;  // 0 is unsorted.
  std::vector<SortField> fields;

  bool operator==(const SortOrder&) const = default;
};

// A partition or sort field as users write it: by its column's name.
struct Term {
  std::string column;
  Transform transform;
  bool descending = false;
  bool nulls_first = false;
  std::string name;  // Of the partition field; made up if empty.
};
using Terms = std::vector<Term>;

// Fails if a new partition spec or sort order has too many terms.
void CheckTermCount(size_t terms);

// The fields of the spec have no ids yet.
PartitionSpec BindSpec(const Terms& terms, const Fields& columns);
SortOrder BindOrder(const Terms& terms, const Fields& columns);

// Formats the fields as an export statement has them: "month(ts), bucket(8, id)".
std::string ToString(const PartitionSpec& spec, const Fields& columns);
std::string ToString(const SortOrder& order, const Fields& columns);

// "ts_month=2024-03/region=north", escaped so that no value can leave the directory.
std::string PartitionPath(const PartitionSpec& spec, const Fields& partition_type,
                          const Values& tuple);

}  // namespace calve::inline format
