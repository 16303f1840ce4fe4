#include "format/metadata_json.h"

#include <simdjson.h>

#include <algorithm>

#include "base/compression.h"
#include "base/json.h"
#include "format/schema/schema_json.h"

namespace calve::inline format {
namespace {

// Snapshots and their log grow with every commit, so they are read with simdjson and written by
// joining text. The rest is small and goes through Json.
namespace fast = simdjson::ondemand;

// Some writers have produced unsigned ids, which their manifests hold wrapped around.
int64_t ReadId(fast::value value) {
  if (value.is_negative()) return value.get_int64();
  return static_cast<int64_t>(uint64_t(value.get_uint64()));
}

std::string ReadText(fast::value value) {
  return std::string(std::string_view(value.get_string()));
}

void ReadSnapshotMember(std::string_view key, fast::value value, Snapshot& snapshot) {
  if (key == "snapshot-id") snapshot.id = ReadId(value);
  if (key == "parent-snapshot-id") snapshot.parent_id = ReadId(value);
  if (key == "sequence-number") snapshot.sequence_number = value.get_int64();
  if (key == "timestamp-ms") snapshot.timestamp_ms = value.get_int64();
  if (key == "manifest-list") snapshot.manifest_list = ReadText(value);
  if (key == "schema-id") snapshot.schema_id = static_cast<int>(value.get_int64());
  if (key == "first-row-id") snapshot.first_row_id = value.get_int64();
  if (key == "added-rows") snapshot.added_rows = value.get_int64();
  if (key == "manifests") {
    for (auto path : value.get_array()) snapshot.manifests.push_back(ReadText(path.value()));
  }
  if (key == "summary") {
    for (fast::field member : value.get_object()) {
      if (member.escaped_key() == kWriteKeyProperty) snapshot.write_key = ReadText(member.value());
    }
  }
}

SnapshotPtr ReadSnapshot(fast::object object, simdjson::dom::parser& validator) {
  auto snapshot = std::make_shared<Snapshot>();
  snapshot->source = Trim(object.raw_json());
  // simdjson does not validate the members that are skipped below, yet the next commit copies them.
  validator.parse(snapshot->source).value();
  object.reset().value();
  for (fast::field member : object) {
    if (!member.value().is_null())
      ReadSnapshotMember(member.escaped_key(), member.value(), *snapshot);
  }
  // A snapshot with neither "manifest-list" nor "manifests" would read as an empty table.
  if (snapshot->manifest_list.empty() &&
      Find(ParseJson(snapshot->source), "manifests") == nullptr) {
    Fail(kCorrupt, "snapshot {} has no manifest list", snapshot->id);
  }
  return snapshot;
}

// Calls read(key, value) for each member of an object, and returns the members that it declines.
template <class Read>
Json ReadMembers(fast::document& document, const Read& read) {
  Json rest = Json::object();
  for (fast::field member : document.get_object()) {
    const std::string key(std::string_view(member.unescaped_key()));
    fast::value value = member.value();
    if (!read(key, value)) rest[key] = ParseJson(std::string_view(value.raw_json()));
  }
  return rest;
}

// Reads the members that grow into `metadata`, and returns the others that are not null.
Json ReadLargeMembers(std::string& text, TableMetadata& metadata) {
  fast::parser parser;
  fast::document document = parser.iterate(text);
  Json rest = ReadMembers(document, [&](const std::string& key, fast::value& value) {
    if (value.is_null()) return true;
    if (key == "snapshots") {
      simdjson::dom::parser validator;
      for (auto snapshot : value.get_array())
        metadata.snapshots.push_back(ReadSnapshot(snapshot, validator));
      return true;
    }
    if (key != "snapshot-log") return false;
    for (fast::object entry : value.get_array()) {
      metadata.snapshot_log.push_back(
          {.timestamp_ms = entry["timestamp-ms"], .snapshot_id = ReadId(entry["snapshot-id"])});
    }
    return true;
  });
  if (!document.at_end()) Fail(kCorrupt, "there is text after its end");
  return rest;
}

// Members are taken out as they are read, which leaves those that calve does not know.
Json Take(Json& json, const char* key) {
  Json member = std::move(json.at(key));
  json.erase(key);
  return member;
}

template <class T = Json>
T TakeOptional(Json& json, const char* key, T fallback = T()) {
  if (!json.contains(key)) return fallback;
  return Take(json, key);
}

// Version 1 may have one "schema" and one "partition-spec" instead of the lists, and no counters.
void TakeDefinition(Json& json, TableMetadata& metadata) {
  for (const Json& schema : TakeOptional(json, "schemas"))
    metadata.schemas.push_back(SchemaFromJson(schema));
  for (const Json& spec : TakeOptional(json, "partition-specs"))
    metadata.specs.push_back(SpecFromJson(spec));
  for (const Json& order : TakeOptional(json, "sort-orders"))
    metadata.sort_orders.push_back(OrderFromJson(order));
  if (metadata.schemas.empty()) metadata.schemas = {SchemaFromJson(json.at("schema"))};
  if (metadata.specs.empty())
    metadata.specs = {SpecFromJson({{"fields", Items(json, "partition-spec")}})};
  if (metadata.sort_orders.empty()) metadata.sort_orders.emplace_back();
  json.erase("schema");
  json.erase("partition-spec");

  metadata.current_schema_id = TakeOptional(json, "current-schema-id", metadata.schemas.back().id);
  metadata.default_spec_id = TakeOptional(json, "default-spec-id", metadata.specs.back().id);
  metadata.default_sort_order_id = TakeOptional(json, "default-sort-order-id", 0);
  metadata.last_column_id =
      std::max(TakeOptional(json, "last-column-id", 0), HighestId(metadata.CurrentSchema().fields));
  metadata.last_partition_id = TakeOptional(json, "last-partition-id", metadata.last_partition_id);
  for (const PartitionSpec& spec : metadata.specs) {
    for (const PartitionField& field : spec.fields) {
      metadata.last_partition_id = std::max(metadata.last_partition_id, field.id);
    }
  }
}

// "current-snapshot-id" is older than refs, and means the same as the branch "main".
void TakeRefs(Json& json, TableMetadata& metadata) {
  const Json refs = TakeOptional(json, "refs");
  for (const auto& [name, ref] : refs.items()) metadata.refs[name] = RefFromJson(ref);
  const auto current = TakeOptional<int64_t>(json, "current-snapshot-id", -1);
  if (current != -1) metadata.refs[std::string(kMainBranch)].snapshot_id = current;
  if (metadata.refs.contains(kMainBranch) && metadata.CurrentSnapshot() == nullptr)
    Fail(kCorrupt, "its current snapshot is missing");
}

template <class T>
void SetIfPresent(Json& json, const char* key, const std::optional<T>& value) {
  if (value) json[key] = *value;
}

template <class T>
Json ToJsonList(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(ToJson(item));
  return list;
}

// Whether `text` can go into a JSON string without escapes.
bool IsPlainAscii(std::string_view text) {
  const auto is_special = [](uint8_t c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; };
  return std::ranges::count_if(text, is_special) == 0;
}

Json SmallMembers(const TableMetadata& metadata) {
  Json json = {{"format-version", metadata.format_version},
               {"location", metadata.location},
               {"last-updated-ms", metadata.last_updated_ms},
               {"last-column-id", metadata.last_column_id},
               {"last-partition-id", metadata.last_partition_id},
               {"current-schema-id", metadata.current_schema_id},
               {"default-spec-id", metadata.default_spec_id},
               {"default-sort-order-id", metadata.default_sort_order_id},
               {"schemas", ToJsonList(metadata.schemas)},
               {"partition-specs", ToJsonList(metadata.specs)},
               {"sort-orders", ToJsonList(metadata.sort_orders)},
               {"properties", metadata.properties},
               {"refs", Json::object()}};
  if (!metadata.uuid.empty()) json["table-uuid"] = metadata.uuid;
  if (metadata.format_version == 1) {
    json["schema"] = ToJson(metadata.CurrentSchema());
    json["partition-spec"] = ToJson(metadata.DefaultSpec())["fields"];
  } else {
    json["last-sequence-number"] = metadata.last_sequence_number;
  }
  if (metadata.format_version >= 3) json["next-row-id"] = metadata.next_row_id;
  // Athena needs -1 for "none"; version 3 forbids it.
  json["current-snapshot-id"] = metadata.format_version >= 3 ? Json() : Json(-1);
  if (const Snapshot* current = metadata.CurrentSnapshot())
    json["current-snapshot-id"] = current->id;
  for (const auto& [name, ref] : metadata.refs) json["refs"][name] = ToJson(ref);
  for (const auto& [key, text] : metadata.other_members) json[key] = ParseJson(text);
  return json;
}

}  // namespace

Properties Snapshot::Summary() const { return ToProperties(Items(ParseJson(source), "summary")); }

TableMetadata ParseMetadata(std::string bytes) {
  if (bytes.starts_with("\x1F\x8B")) bytes = Gunzip(bytes);
  bytes.erase(0, bytes.size() - WithoutByteOrderMark(bytes).size());
  TableMetadata metadata;
  Json json = ReadLargeMembers(bytes, metadata);
  if (!json.contains("format-version")) Fail(kCorrupt, "it is not Iceberg table metadata");
  metadata.format_version = Take(json, "format-version");
  if (metadata.format_version < 1 || metadata.format_version > kNewestFormatVersion) {
    Fail(kUnsupported, "Iceberg format version {} is not supported, only 1 to {}",
         metadata.format_version, kNewestFormatVersion);
  }
  metadata.uuid = TakeOptional<std::string>(json, "table-uuid");
  metadata.location = Take(json, "location");
  metadata.last_sequence_number = TakeOptional<int64_t>(json, "last-sequence-number");
  metadata.last_updated_ms = Take(json, "last-updated-ms");
  metadata.next_row_id = TakeOptional<int64_t>(json, "next-row-id");
  metadata.properties = ToProperties(TakeOptional(json, "properties"));
  TakeDefinition(json, metadata);
  TakeRefs(json, metadata);
  for (const Json& entry : TakeOptional(json, "metadata-log")) {
    metadata.metadata_log.push_back(
        {.timestamp_ms = entry.at("timestamp-ms"), .location = entry.at("metadata-file")});
  }
  for (const auto& [key, member] : json.items())
    metadata.other_members[key] = SerializeJson(member);
  return metadata;
}

std::string SerializeMetadata(const TableMetadata& metadata) {
  std::string text = SerializeJson(SmallMembers(metadata));
  const auto end_list = [&](std::string_view ending) {
    if (text.back() == ',') text.pop_back();
    text += ending;
  };
  text.pop_back();
  text += R"(,"metadata-log":[)";
  for (const MetadataLogEntry& entry : metadata.metadata_log) {
    text.append(R"({"timestamp-ms":)").append(std::to_string(entry.timestamp_ms));
    text.append(R"(,"metadata-file":)")
        .append(IsPlainAscii(entry.location) ? '"' + entry.location + '"'
                                             : SerializeJson(Json(entry.location)))
        .append("},");
  }
  end_list(R"(],"snapshots":[)");
  for (const SnapshotPtr& snapshot : metadata.snapshots) text.append(snapshot->source).append(",");
  end_list(R"(],"snapshot-log":[)");
  for (const SnapshotLogEntry& entry : metadata.snapshot_log) {
    text +=
        Format(R"({{"timestamp-ms":{},"snapshot-id":{}}},)", entry.timestamp_ms, entry.snapshot_id);
  }
  end_list("]}");
  return text;
}

SnapshotPtr FinishSnapshot(Snapshot snapshot, const Properties& summary) {
  Json json = {{"snapshot-id", snapshot.id},
               {"timestamp-ms", snapshot.timestamp_ms},
               {"manifest-list", snapshot.manifest_list},
               {"summary", summary}};
  if (snapshot.sequence_number > 0) json["sequence-number"] = snapshot.sequence_number;
  if (!snapshot.write_key.empty()) json["summary"][kWriteKeyProperty] = snapshot.write_key;
  SetIfPresent(json, "parent-snapshot-id", snapshot.parent_id);
  SetIfPresent(json, "schema-id", snapshot.schema_id);
  SetIfPresent(json, "first-row-id", snapshot.first_row_id);
  SetIfPresent(json, "added-rows", snapshot.added_rows);
  snapshot.source = SerializeJson(json);
  return std::make_shared<const Snapshot>(std::move(snapshot));
}

SnapshotPtr ParseSnapshot(std::string text) {
  fast::parser parser;
  fast::document document = parser.iterate(text);
  simdjson::dom::parser validator;
  return ReadSnapshot(document.get_object(), validator);
}

Json SplitOffMetadata(std::string text, std::string& metadata) {
  fast::parser parser;
  fast::document document = parser.iterate(text);
  return ReadMembers(document, [&](const std::string& key, fast::value& value) {
    if (key != "metadata") return false;
    metadata = std::string_view(value.raw_json());
    return true;
  });
}

SnapshotRef RefFromJson(const Json& json) {
  const std::string type = Lower(json.at("type").get<std::string>());
  if (type != "branch" && type != "tag") Fail(kInvalid, "a ref is a branch or a tag");
  return {.snapshot_id = json.at("snapshot-id"),
          .is_branch = type == "branch",
          .min_snapshots_to_keep = Optional<int>(json, "min-snapshots-to-keep"),
          .max_snapshot_age_ms = Optional<int64_t>(json, "max-snapshot-age-ms"),
          .max_ref_age_ms = Optional<int64_t>(json, "max-ref-age-ms")};
}

Json ToJson(const SnapshotRef& ref) {
  Json json = {{"snapshot-id", ref.snapshot_id}, {"type", ref.is_branch ? "branch" : "tag"}};
  SetIfPresent(json, "min-snapshots-to-keep", ref.min_snapshots_to_keep);
  SetIfPresent(json, "max-snapshot-age-ms", ref.max_snapshot_age_ms);
  SetIfPresent(json, "max-ref-age-ms", ref.max_ref_age_ms);
  return json;
}

}  // namespace calve::inline format
