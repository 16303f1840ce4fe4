#include "distribute/distribute.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/json.h"
#include "base/threads/interrupt.h"
#include "catalog/open.h"
#include "format/manifest/manifest_reader.h"
#include "format/manifest/manifest_writer.h"
#include "format/metadata_json.h"
#include "storage/location.h"

namespace calve::distribute {
namespace {

template <class T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json HexOrNull(const std::optional<std::string>& bytes) {
  return bytes ? Json(ToHex(*bytes)) : Json();
}

std::optional<std::string> OptionalBytes(const Json& object, std::string_view key) {
  const auto hex = Optional<std::string>(object, key);
  return hex ? FromHex(*hex) : std::nullopt;
}

Json StatsToJson(const ColumnStats& stats) {
  return {{"id", stats.id},
          {"bytes", OrNull(stats.bytes)},
          {"values", OrNull(stats.values)},
          {"nulls", OrNull(stats.nulls)},
          {"nans", OrNull(stats.nans)},
          {"lower", HexOrNull(stats.lower)},
          {"upper", HexOrNull(stats.upper)}};
}

ColumnStats StatsFromJson(const Json& json) {
  return {.id = json.at("id"),
          .bytes = Optional<int64_t>(json, "bytes"),
          .values = Optional<int64_t>(json, "values"),
          .nulls = Optional<int64_t>(json, "nulls"),
          .nans = Optional<int64_t>(json, "nans"),
          .lower = OptionalBytes(json, "lower"),
          .upper = OptionalBytes(json, "upper")};
}

Json FileToJson(const DataFile& file, const TableMetadata& table) {
  Json json = {{"content", static_cast<int>(file.content)},
               {"path", file.path},
               {"format", file.format},
               {"spec-id", file.spec_id},
               {"partition", Json::array()},
               {"rows", file.rows},
               {"bytes", file.bytes},
               {"stats", Json::array()},
               {"key-metadata", HexOrNull(file.key_metadata)},
               {"split-offsets", file.split_offsets},
               {"equality-ids", file.equality_ids},
               {"sort-order-id", OrNull(file.sort_order_id)},
               {"first-row-id", OrNull(file.first_row_id)},
               {"referenced-data-file", OrNull(file.referenced_data_file)},
               {"content-offset", OrNull(file.content_offset)},
               {"content-size", OrNull(file.content_size)}};
  const Fields tuple = table.PartitionType(table.SpecById(file.spec_id));
  for (size_t i = 0; i < file.partition.size(); ++i) {
    const Value& value = file.partition[i];
    const Type& type = tuple.at(i).type;
    json["partition"].push_back(
        {{"type", ToString(type)},
         {"value", IsNull(value) ? Json() : HexOrNull(ToBytes(value, type))}});
  }
  for (const ColumnStats& stats : file.stats) json["stats"].push_back(StatsToJson(stats));
  return json;
}

// Members that are null or empty may be left out.
DataFile FileFromJson(const Json& json) {
  DataFile file{.content = static_cast<Content>(json.at("content").get<int>()),
                .path = json.at("path"),
                .format = json.at("format"),
                .spec_id = json.at("spec-id"),
                .rows = json.at("rows"),
                .bytes = json.at("bytes"),
                .key_metadata = OptionalBytes(json, "key-metadata"),
                .split_offsets = json.value("split-offsets", std::vector<int64_t>()),
                .equality_ids = json.value("equality-ids", std::vector<int64_t>()),
                .sort_order_id = Optional<int64_t>(json, "sort-order-id"),
                .first_row_id = Optional<int64_t>(json, "first-row-id"),
                .referenced_data_file = Optional<std::string>(json, "referenced-data-file"),
                .content_offset = Optional<int64_t>(json, "content-offset"),
                .content_size = Optional<int64_t>(json, "content-size")};
  for (const Json& field : Items(json, "partition")) {
    const auto bytes = OptionalBytes(field, "value");
    const Type type = ParsePrimitive(field.at("type").get<std::string>());
    file.partition.push_back(bytes ? FromBytes(*bytes, type) : Value());
  }
  for (const Json& stats : Items(json, "stats")) file.stats.push_back(StatsFromJson(stats));
  return file;
}

Json TableToJson(const Table& table, const Properties& storage_properties) {
  TableMetadata metadata = *table.metadata;
  metadata.snapshots.clear();
  metadata.refs.clear();
  metadata.snapshot_log.clear();
  metadata.metadata_log.clear();
  return {{"metadata", SerializeMetadata(metadata)},
          {"metadata-location", table.metadata_location},
          {"namespace", table.name.space},
          {"name", table.name.name},
          {"properties", storage_properties}};
}

Table TableFromJson(const Json& json, const Environment& environment) {
  return {.metadata_location = json.at("metadata-location"),
          .metadata = std::make_shared<const TableMetadata>(ParseMetadata(json.at("metadata"))),
          .storage = catalog::StorageOfTable({json.at("namespace"), json.at("name")},
                                             ToProperties(json.at("properties")), environment),
          .runtime = environment.runtime};
}

// Statistics are most of a file's entry, and a reader looks only at those of filtered columns.
Json TrimmedFileJson(DataFile file, const std::set<int>& filtered, const TableMetadata& table) {
  std::erase_if(file.stats, [&](const ColumnStats& stats) { return !filtered.contains(stats.id); });
  Json json = FileToJson(file, table);
  std::erase_if(json.get_ref<Json::object_t&>(),
                [](const auto& member) { return member.second.empty(); });
  return json;
}

std::vector<table::ScanTask> ParseTasks(std::string_view text) {
  const Json group = ParseJson(text);
  std::unordered_map<std::string, std::shared_ptr<const DataFile>> deletes;
  std::vector<table::ScanTask> tasks;
  for (const Json& json : group.at("tasks")) {
    const Json& common = json.at(1);
    table::ScanTask task{
        .file = FileFromJson(json.at(0)),
        .sequence_number = json.at(0).at("sequence-number"),
        .residual = expr::ExprFromJson(group.at("common").at(SerializeJson(common.at(0))))};
    for (size_t i = 1; i < common.size(); ++i) {
      const std::string key = SerializeJson(common[i]);
      std::shared_ptr<const DataFile>& file = deletes[key];
      if (!file) file = std::make_shared<const DataFile>(FileFromJson(group.at("common").at(key)));
      task.deletes.push_back(file);
    }
    tasks.push_back(std::move(task));
  }
  return tasks;
}

// A worker on another machine may have written to a disk of its own under the same path.
void CheckVisibleToDriver(const DataFile& file, Storage& storage) {
  if (!storage::IsLocal(file.path)) return;
  try {
    storage.Open(file.path, 0)->Size();
  } catch (const Error& error) {
    if (error.kind() != kNoSuchFile) throw;
    Fail(kInvalid, "a worker wrote {}, which is not here; all machines must share the table's disk",
         file.path);
  }
}

DataFiles FilesInManifests(Strings manifests, const Table& table) {
  DataFiles files;
  for (std::string& manifest : manifests) {
    CheckInterrupt();
    ParseManifest(std::exchange(manifest, {}), {.spec_id = table.metadata->DefaultSpec().id},
                  *table.metadata, {}, [&](ManifestEntry&& entry) {
                    CheckVisibleToDriver(entry.file, *table.storage);
                    entry.file.stats.shrink_to_fit();
                    files.push_back(std::move(entry.file));
                  });
  }
  return files;
}

}  // namespace

std::string SerializeScan(const table::Scan& scan, const Properties& storage_properties,
                          bool moved) {
  Json json = TableToJson(scan.table(), storage_properties);
  json["schema-id"] = scan.schema().id;
  json["columns"] = ToJson(Schema{.fields = scan.columns()});
  json["moved"] = moved;
  return SerializeJson(json);
}

ScanPlan::ScanPlan(const table::Scan& scan) {
  const TableMetadata& table = *scan.table().metadata;
  std::unordered_map<std::string, uint32_t> residuals;
  std::unordered_map<std::shared_ptr<const DataFile>, uint32_t> deletes;
  for (const table::TaskStream next = scan.Plan(); std::optional<table::ScanTask> task = next();) {
    const auto [residual, is_new] =
        residuals.try_emplace(SerializeJson(expr::ToJson(task->residual)), common_.size());
    if (is_new) common_.push_back(residual->first);
    Task kept{.stored_bytes = std::max<int64_t>(task->file.bytes, 0), .common = {residual->second}};
    for (const auto& file : task->deletes) {
      const auto [known, is_first] = deletes.try_emplace(file, common_.size());
      if (is_first) common_.push_back(SerializeJson(TrimmedFileJson(*file, {}, table)));
      kept.common.push_back(known->second);
    }
    Json json = TrimmedFileJson(std::move(task->file), expr::FieldIdsOf(task->residual), table);
    json["sequence-number"] = task->sequence_number;
    kept.json = SerializeJson(json);
    kept.json.shrink_to_fit();
    stored_bytes_ += kept.stored_bytes;
    tasks_.push_back(std::move(kept));
  }
}

std::vector<TaskGroup> ScanPlan::Split(size_t count) const {
  std::vector<TaskGroup> groups(std::max<size_t>(1, std::min(count, tasks_.size())));
  size_t next = 0;
  size_t groups_left = groups.size();
  int64_t bytes_left = stored_bytes_;
  for (TaskGroup& group : groups) {
    const int64_t target_bytes = bytes_left / static_cast<int64_t>(groups_left--);
    std::set<uint32_t> used;
    Strings tasks;
    for (; next + groups_left < tasks_.size(); ++next) {
      const Task& task = tasks_[next];
      if (groups_left > 0 && !tasks.empty() &&
          group.stored_bytes + (task.stored_bytes / 2) >= target_bytes)
        break;
      tasks.push_back(Format("[{},{}]", task.json, SerializeJson(Json(task.common))));
      used.insert(task.common.begin(), task.common.end());
      group.stored_bytes += task.stored_bytes;
    }
    Strings common;
    for (const uint32_t position : used)
      common.push_back(Format(R"("{}":{})", position, common_[position]));
    group.tasks =
        Format(R"({{"common":{{{}}},"tasks":[{}]}})", Join(common, ","), Join(tasks, ","));
    bytes_left -= group.stored_bytes;
  }
  return groups;
}

RowStream ReadTaskGroup(std::string_view scan, std::string_view tasks,
                        const Environment& environment) {
  const Json json = ParseJson(scan);
  Table table = TableFromJson(json, environment);
  if (json.at("moved").get<bool>()) table = catalog::AsMoved(std::move(table));
  return table::ReadTasks(table, table.metadata->SchemaById(json.at("schema-id")).fields,
                          SchemaFromJson(json.at("columns")).fields,
                          table::StreamOf(ParseTasks(tasks)));
}

table::ChangePlanner PlanDistributedWrite(Catalog& catalog, TableName name,
                                          Properties storage_properties, RunWorkers run_workers,
                                          table::WriteOptions options) {
  const auto write_files = [properties = std::move(storage_properties),
                            run_workers = std::move(run_workers)](const Table& table) {
    return FilesInManifests(run_workers(SerializeJson(TableToJson(table, properties))), table);
  };
  return table::PlanWriteOfFiles(catalog, std::move(name), write_files, std::move(options));
}

std::string WriteOnWorker(std::string_view job, const RowStream& rows,
                          const Environment& environment) {
  const Table table = TableFromJson(ParseJson(job), environment);
  ManifestWriter manifest(*table.metadata, {.spec_id = table.metadata->DefaultSpec().id});
  Strings paths;
  for (DataFile& file :
       files::WriteDataFiles(rows, *table.metadata, *table.storage, *table.runtime, {})) {
    paths.push_back(file.path);
    manifest.Add({.file = std::move(file)});
  }
  table.storage->SyncNames(paths);
  return manifest.Finish().first;
}

}  // namespace calve::distribute
