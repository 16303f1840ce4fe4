#pragma once

#include <string>
#include <utility>

#include "format/manifest/avro.h"
#include "format/manifest/manifest.h"
#include "format/metadata.h"

namespace calve::inline format {

// Encodes the entries of one partition spec, in the table's format version.
class ManifestWriter {
 public:
  // `manifest` gives the path, the spec, the kind of content and the snapshot.
  ManifestWriter(const TableMetadata& table, ManifestFile manifest);

  void Add(const ManifestEntry& entry);
  size_t size() const { return writer_.size(); }
  // The file's bytes, and its record for the manifest list.
  std::pair<std::string, ManifestFile> Finish();

 private:
  void Summarize(const ManifestEntry& entry);

  int format_version_;
  ManifestFile manifest_;
  Fields partition_type_;
  Values lowest_;
  Values highest_;
  avro::Writer writer_;
};

std::string SerializeManifestList(const ManifestFiles& manifests, const Snapshot& snapshot,
                                  const TableMetadata& table);

}  // namespace calve::inline format
