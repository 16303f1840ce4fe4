#pragma once

#include <map>
#include <memory>

#include "files/metrics.h"
#include "format/metadata.h"
#include "format/schema/schema_json.h"
#include "storage/storage.h"

// To *adopt* a Parquet file that another program wrote is to make it a data file as it is. That is
// safe only if every engine will read each of its values unchanged, and under the right column.
namespace calve::files {

struct AdoptedFile {
  DataFile file;
  // Set if the file has no field ids, and spells a name in a way that the name mapping lacks: the
  // table's columns under the file's names.
  std::optional<Fields> spelling;
};

// Checks files against one version of a table, and describes them. Threads may share one.
class Adopter {
 public:
  explicit Adopter(std::shared_ptr<const TableMetadata> table);
  Adopter(const Adopter&) = delete;
  Adopter& operator=(const Adopter&) = delete;

  // The table's name mapping, extended by its current columns.
  const std::string& mapping_json() const { return mapping_json_; }

  // `in_path` has values that the file's location gives to columns, by field id. They count for the
  // columns that the file lacks. All of its rows must be in one partition.
  AdoptedFile Adopt(const std::shared_ptr<storage::InputFile>& input,
                    const std::map<int, Value>& in_path) const;
  // Gives the counts and bounds alone, for a writer who knows the partition.
  DataFile Measure(storage::InputFile& input) const;

 private:
  class Inspection;

  const std::shared_ptr<const TableMetadata> table_;
  const Fields& columns_ = table_->CurrentSchema().fields;
  const std::vector<parquet::Leaf> leaves_ = parquet::LeavesOf(columns_);
  const Metrics metrics_{leaves_, table_->properties};
  const std::string mapping_json_;
  const NameMapping mapping_ = ParseNameMapping(mapping_json_);
};

}  // namespace calve::files
