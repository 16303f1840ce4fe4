#include "base/json.h"
#include "format/commit_json.h"
#include "format/manifest/manifest_reader.h"
#include "format/manifest/manifest_writer.h"
#include "format/metadata_json.h"
#include "support/core.h"

namespace calve::test {
namespace {

TableMetadata NewTable(const Fields& columns, const table::Definition& definition) {
  return Apply(nullptr,
               table::DefineNewTable(columns, definition, "9c12d441-03fe-4693-9a96-a0705ddf69c1"),
               1);
}

const Fields kOneColumn = {{.name = "n", .type = Primitive(TypeId::kLong)}};

// Adds a snapshot on top of `parent`, and makes it the current one.
void AddTo(TableMetadata& table, int64_t id, std::optional<int64_t> parent,
           const std::string& key) {
  const SnapshotPtr snapshot = FinishSnapshot({.id = id,
                                               .parent_id = parent,
                                               .sequence_number = id,
                                               .manifest_list = "list",
                                               .write_key = key},
                                              {});
  table =
      Apply(&table,
            {.updates = {AddSnapshot{snapshot}, SetSnapshotRef{"main", {.snapshot_id = id}}}}, id);
}

void Expire(TableMetadata& table, int64_t id) {
  std::erase_if(table.snapshots, [&](const SnapshotPtr& snapshot) { return snapshot->id == id; });
}

TEST(Metadata, KeepsWhatItDoesNotKnow) {
  TableMetadata table = NewTable(kOneColumn, {});
  AddTo(table, 1, {}, "");
  Json theirs = ParseJson(SerializeMetadata(table));
  theirs["statistics"] = {{{"snapshot-id", 1}, {"statistics-path", "s.puffin"}}};
  theirs["schemas"][0]["fields"][0]["vendor-hint"] = 3;
  theirs["snapshots"][0]["vendor-note"] = {"a", "b"};

  table = ParseMetadata(theirs.dump(2));
  AddTo(table, 2, 1, "");
  const Json ours = ParseJson(SerializeMetadata(table));
  EXPECT_EQ(ours["statistics"], theirs["statistics"]);
  EXPECT_EQ(ours["schemas"], theirs["schemas"]);
  EXPECT_EQ(ours["snapshots"][0], theirs["snapshots"][0]);
}

TEST(Metadata, ReadsEverySpellingOfNoSnapshot) {
  Json json = ParseJson(SerializeMetadata(NewTable(kOneColumn, {})));
  EXPECT_EQ(json["current-snapshot-id"], -1);
  EXPECT_EQ(ParseMetadata(json.dump()).CurrentSnapshot(), nullptr);
  json["current-snapshot-id"] = nullptr;
  EXPECT_EQ(ParseMetadata(json.dump()).CurrentSnapshot(), nullptr);
  json.erase("current-snapshot-id");
  EXPECT_EQ(ParseMetadata(json.dump()).CurrentSnapshot(), nullptr);
}

TEST(Json, RefusesANumberBeyondDoublesWithOurOwnError) {
  EXPECT_THROW(ParseJson(R"({"expires_in": 1e999})"), Error);
  EXPECT_EQ(ParseObjectOrEmpty(R"({"expires_in": -1e999})"), Json::object());
}

TEST(CommitJson, WritesBackEveryRequirementAndUpdate) {
  const Json json = ParseJson(R"({"requirements": [
      {"type": "assert-create"},
      {"type": "assert-table-uuid", "uuid": "u"},
      {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": null},
      {"type": "assert-last-assigned-field-id", "last-assigned-field-id": 1},
      {"type": "assert-current-schema-id", "current-schema-id": 2},
      {"type": "assert-last-assigned-partition-id", "last-assigned-partition-id": 3},
      {"type": "assert-default-spec-id", "default-spec-id": 4},
      {"type": "assert-default-sort-order-id", "default-sort-order-id": 5}
    ], "updates": [
      {"action": "assign-uuid", "uuid": "u"},
      {"action": "upgrade-format-version", "format-version": 3},
      {"action": "set-location", "location": "/t"},
      {"action": "add-schema", "schema": {"type": "struct", "schema-id": 1, "fields": []},
       "last-column-id": 5},
      {"action": "set-current-schema", "schema-id": 1},
      {"action": "remove-schemas", "schema-ids": [0]},
      {"action": "add-spec", "spec": {"spec-id": 2, "fields": []}},
      {"action": "set-default-spec", "spec-id": 2},
      {"action": "remove-partition-specs", "spec-ids": [0, 1]},
      {"action": "add-sort-order", "sort-order": {"order-id": 0, "fields": []}},
      {"action": "set-default-sort-order", "sort-order-id": -1},
      {"action": "set-properties", "updates": {"a": "b"}},
      {"action": "remove-properties", "removals": ["a", "b"]},
      {"action": "add-snapshot",
       "snapshot": {"snapshot-id": 7, "timestamp-ms": 8, "manifest-list": "l"}},
      {"action": "set-snapshot-ref", "ref-name": "t", "type": "tag", "snapshot-id": 7},
      {"action": "remove-snapshots", "snapshot-ids": [6]},
      {"action": "remove-snapshot-ref", "ref-name": "t"},
      {"action": "set-statistics", "statistics": {"snapshot-id": 7}},
      {"action": "remove-partition-statistics", "snapshot-id": 6},
      {"action": "add-encryption-key", "encryption-key": {"key-id": "k"}}
    ]})");
  EXPECT_EQ(ToJson(CommitFromJson(json), 5), json);
}

TEST(WriteKey, IsForgottenByARollbackButNotByExpiryInBetween) {
  TableMetadata table = NewTable(kOneColumn, {});
  AddTo(table, 1, {}, "first");
  AddTo(table, 2, 1, "second");
  AddTo(table, 3, 2, "undone");
  AddTo(table, 4, 2, "after");
  EXPECT_NE(table.FindWrite("second"), nullptr);
  EXPECT_EQ(table.FindWrite("undone"), nullptr);
  Expire(table, 2);
  EXPECT_NE(table.FindWrite("first"), nullptr);
  EXPECT_EQ(table.FindWrite("second"), nullptr);
  EXPECT_EQ(table.FindWrite("undone"), nullptr);
  EXPECT_NE(table.FindWrite("after"), nullptr);
}

TEST(Avro, EscapesNamesAsJavaDoes) {
  EXPECT_EQ(avro::EscapeName("#row"), "_x23row");
  EXPECT_EQ(avro::EscapeName("1a"), "_1a");
  EXPECT_EQ(avro::EscapeName("a.b"), "a_x2Eb");
  EXPECT_EQ(avro::EscapeName("😎"), "_xD83D_xDE0E");
}

TEST(Manifest, ReadsBackEveryTypeOfPartitionInEveryVersion) {
  const std::vector<std::pair<std::string, std::string>> examples = {
      {"boolean", "true"},
      {"int", "0"},
      {"long", "-9223372036854775808"},
      {"float", "-0.0"},
      {"double", "1e300"},
      {"decimal(9,2)", "-0.01"},
      {"decimal(38,0)", "-1"},
      {"date", "1969-12-31"},
      {"time", "23:59:59.999999"},
      {"timestamptz", "2026-01-01T00:00:00Z"},
      {"string", ""},
      {"uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7"},
      {"fixed[2]", "00ff"},
      {"binary", "ff"}};
  Fields columns;
  Terms terms;
  DataFile file{.path = "a.parquet",
                .rows = 3,
                .bytes = 9,
                .stats = {{.id = 2, .values = 3, .nulls = 0, .lower = "abcd"}},
                .split_offsets = {4}};
  for (const auto& [type, text] : examples) {
    columns.push_back({.name = type, .type = ParsePrimitive(type)});
    terms.push_back({.column = type});
    file.partition.push_back(FromText(text, columns.back().type));
  }
  for (const int version : {1, 2, 3}) {
    const TableMetadata table =
        NewTable(columns, {.partition_by = terms, .format_version = version});
    DataFiles written = {file, file};
    written[1].partition = Values(columns.size());
    ManifestWriter writer(table, {.path = "m.avro", .added_snapshot_id = 5});
    for (const DataFile& one : written) writer.Add({.file = one});
    const auto [bytes, manifest] = writer.Finish();
    const ManifestFiles listed =
        ParseManifestList(SerializeManifestList({manifest}, {.id = 5}, table));
    DataFiles read;
    ParseManifest(bytes, listed.at(0), table, {},
                  [&](ManifestEntry&& entry) { read.push_back(std::move(entry.file)); });
    EXPECT_EQ(read, written) << version;
  }
}

}  // namespace
}  // namespace calve::test
