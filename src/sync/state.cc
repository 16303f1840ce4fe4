#include "sync/state.h"

#include "base/json.h"
#include "table/define/definition.h"

namespace calve::sync {
namespace {

constexpr const char* kStateProperty = "calve.sync.state";
constexpr int kStateVersion = 1;

Strings MarksOf(const std::optional<Table>& table) {
  if (!table || table::IsUnfinished(*table->metadata)) return {};
  return {GetText(table->metadata->properties, kOriginProperty),
          GetText(table->metadata->properties, kStateProperty)};
}

}  // namespace

MirrorState MirrorState::Of(const TableMetadata& table) {
  const Json json = ParseObjectOrEmpty(GetText(table.properties, kStateProperty));
  if (json.empty()) return {};
  return WithParseContext(kStateProperty, [&] {
    if (json.at("version") != kStateVersion) Fail(kUnsupported, "a newer calve has written it");
    MirrorState state{.server = json.at("server"),
                      .shape = json.at("shape"),
                      .forms = ToProperties(json.at("forms")),
                      .dropped = json.at("dropped"),
                      .excluded = ToProperties(json.at("excluded")),
                      .excluded_in = json.at("excluded-in"),
                      .sequence_number = json.at("sequence-number"),
                      .slot = json.at("slot"),
                      .position = json.at("position")};
    if (const Json* checkpoint = Find(json, "checkpoint"))
      state.checkpoint = {checkpoint->at("position"), checkpoint->at("mirrors")};
    return state;
  });
}

void MirrorState::Record(const TableMetadata& table, Commit& commit) const {
  Json json = {{"version", kStateVersion},
               {"server", server},
               {"shape", shape},
               {"forms", forms},
               {"dropped", dropped},
               {"excluded", excluded},
               {"excluded-in", excluded_in},
               {"sequence-number", sequence_number},
               {"slot", slot},
               {"position", position}};
  if (checkpoint.position > 0)
    json["checkpoint"] = {{"position", checkpoint.position}, {"mirrors", checkpoint.mirrors}};
  const std::string text = SerializeJson(json);
  if (text != GetText(table.properties, kStateProperty))
    commit.updates.emplace_back(SetProperties{{{kStateProperty, text}}});
}

// Compaction changes no row, so only its snapshots may follow ours. Ours may have expired, but no
// later one may: it could have been anything.
bool MirrorState::Describes(const TableMetadata& table) const {
  int64_t oldest = 1;
  for (const Snapshot* snapshot : table.Ancestry(table.CurrentSnapshot())) {
    oldest = snapshot->sequence_number;
    if (oldest <= sequence_number) return oldest == sequence_number;
    if (GetText(snapshot->Summary(), "operation") != "replace") return false;
  }
  return oldest == sequence_number + 1;
}

MirrorState MirrorState::Unplaced() const {
  return {.server = server,
          .forms = forms,
          .dropped = dropped,
          .excluded = excluded,
          .excluded_in = excluded_in,
          .sequence_number = sequence_number};
}

std::string ShapeOf(const SourceTable& table) {
  Json shape = {table.id, table.stamp, table.key};
  for (const SourceColumn& column : table.columns)
    shape.push_back({column.name, column.type, column.required});
  return DigestOf(SerializeJson(shape));
}

// The table is loaded again, since upkeep has often committed meanwhile.
std::unique_ptr<table::Transaction> BeginOnState(Catalog& catalog, const TableName& name,
                                                 const std::optional<Table>& loaded) {
  const auto check = [name, expected = MarksOf(loaded)](const std::optional<Table>& base) {
    if (MarksOf(base) != expected)
      Fail(kConflict, "another process has synced or replaced '{}' meanwhile", name.ToString());
  };
  std::optional<Table> base = catalog.FindTable(name);
  check(base);
  return std::make_unique<table::Transaction>(catalog, name, std::move(base), check);
}

Table CommitState(Catalog& catalog, const Table& table, const MirrorState& state) {
  const auto transaction = BeginOnState(catalog, table.name, table);
  transaction->Add(table::OnExisting(catalog, table.name, [&](const Table& base) {
    Commit commit = table::EmptyCommit(*base.metadata);
    state.Record(*base.metadata, commit);
    return table::ChangeBy(std::move(commit), base);
  }));
  return transaction->Commit().table;
}

}  // namespace calve::sync
