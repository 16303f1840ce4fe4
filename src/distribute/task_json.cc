#include "distribute/task_json.h"

#include "base/json.h"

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

}  // namespace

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

std::string SerializeTask(const table::ScanTask& task, const TableMetadata& table) {
  Json json = {{"file", FileToJson(task.file, table)},
               {"sequence-number", task.sequence_number},
               {"deletes", Json::array()},
               {"residual", expr::ToJson(task.residual)}};
  for (const auto& file : task.deletes) json["deletes"].push_back(FileToJson(*file, table));
  return SerializeJson(json);
}

}  // namespace calve::distribute
