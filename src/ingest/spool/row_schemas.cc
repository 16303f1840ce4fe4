#include "ingest/spool/row_schemas.h"

#include "base/json.h"
#include "format/schema/schema_json.h"
#include "ingest/spool/spool_directory.h"
#include "net/auth/crypto.h"
#include "storage/location.h"

namespace calve::ingest {
namespace {

std::string IdOf(const std::string& text) { return ToHex(net::Sha256(text).substr(0, 8)); }

}  // namespace

RowSchemas::RowSchemas(const std::string& route_directory)
    : directory_(storage::Child(route_directory, "schemas")) {}

std::string RowSchemas::Add(const RowSchema& schema) {
  Schema numbered{.fields = schema.columns};
  int last_id = 0;
  AssignIds(numbered.fields, last_id);
  const std::string text = SerializeJson({{"schema", ToJson(numbered)}, {"key", schema.key}});
  std::string id = IdOf(text);
  MakeDirectory(directory_);
  // A file that is there already may not have been synced, but saves a write on a full disk.
  const std::string path = storage::Child(directory_, id);
  ContentsOf(path) == text ? SyncDirectory(directory_) : WriteWhole(path, text);
  return id;
}

const RowSchema& RowSchemas::Get(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = known_.find(id); found != known_.end()) return found->second;
  const std::string path = storage::Child(directory_, id);
  const std::string text = ContentsOf(path);
  if (IdOf(text) != id) Fail(kCorrupt, "the rows' schema {} is missing or damaged", path);
  const Json json = ParseJson(text);
  return known_[id] = {SchemaFromJson(json.at("schema")).fields, json.at("key")};
}

}  // namespace calve::ingest
