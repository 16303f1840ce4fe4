#include "api/alter.h"

#include <algorithm>

#include "base/tokens.h"
#include "input/column_list.h"
#include "maintain/cleanup.h"
#include "maintain/sharing.h"
#include "sql/statement.h"
#include "table/define/definition.h"
#include "table/define/evolve.h"
#include "table/define/refs.h"
#include "table/read/scan.h"
#include "table/write/retype.h"

namespace calve::api {
namespace {

// Takes "default VALUE" off the end of a column's type, and returns that value as JSON.
std::string TakeDefault(std::string_view& type) {
  const std::vector<Token> tokens = Tokenize(type);
  for (size_t i = 1; i + 2 < tokens.size(); ++i) {
    if (!tokens[i].Is("default")) continue;
    const Token& literal = tokens[i + 1];
    type = type.substr(0, tokens[i].begin);
    const bool is_signed = literal.Is("-") || literal.Is("+");
    if (i + (is_signed ? 4 : 3) != tokens.size())
      Fail(kInvalid, "a default is one value, in quotes unless it is a number, and comes last");
    if (literal.kind == Token::kWord) return Lower(literal.text);
    // A number is passed as a string too, since a JSON number would be rounded.
    return QuoteJson(is_signed ? literal.text + tokens[i + 2].text : literal.text);
  }
  return "";
}

void ParseColumns(table::ColumnEdit::Kind kind, const std::string& text,
                  std::vector<table::ColumnEdit>& edits) {
  TokenReader in(text);
  Strings path = in.Path();
  std::string_view rest = std::string_view(text).substr(in.Peek().begin);
  const std::string value = TakeDefault(rest);
  Fields fields = input::ParseColumnList(Format("{} {}", Quote(path.back(), '"'), rest));
  if (path.size() > 1) fields[0].name = path.back();
  path.pop_back();
  fields.back().initial_default = fields.back().write_default = value;
  for (const Field& field : fields) {
    if (kind != table::ColumnEdit::kAdd) path.push_back(field.name);
    edits.push_back({.kind = kind, .column = Join(std::exchange(path, {}), "."), .field = field});
  }
}

int64_t ChosenSnapshotId(const TableMetadata& table, const ScanSettings& chosen) {
  const Snapshot* snapshot = table::ChooseSnapshot(
      table, {.snapshot_id = chosen.snapshot, .as_of_ms = chosen.as_of_ms, .ref = chosen.ref});
  if (snapshot == nullptr) Fail(kInvalid, "the table has no snapshot yet");
  return snapshot->id;
}

// Whether `chosen` names the current snapshot or one of its ancestors, other than by a branch.
bool IsRollback(const TableMetadata& table, const ScanSettings& chosen) {
  const auto ref = table.refs.find(chosen.ref.value_or(""));
  return (ref == table.refs.end() || !ref->second.is_branch) &&
         std::ranges::count(table.Ancestry(table.CurrentSnapshot()),
                            ChosenSnapshotId(table, chosen), &Snapshot::id) > 0;
}

}  // namespace

void AlterTable(const catalog::TableAddress& table, const Alterations& wanted,
                const ScanSettings& chosen) {
  std::vector<table::ChangePlanner> steps;
  const auto add = [&](auto change, const auto&... values) {
    steps.push_back(table::PlanMetadataChange(
        *table.catalog, table.name,
        [=](const TableMetadata& base) { return change(base, values...); }));
  };
  if (!wanted.properties.empty() || !wanted.unset.empty())
    add(table::ChangeProperties, wanted.properties, wanted.unset);

  using enum table::ColumnEdit::Kind;
  std::vector<table::ColumnEdit> edits;
  // A new partition spec or sort order may use an added column, or release a dropped one. So
  // columns are added before those change, and dropped afterwards.
  std::vector<table::ColumnEdit> last_edits;
  std::vector<table::ColumnEdit>& drops =
      wanted.partition_by || wanted.order_by ? last_edits : edits;
  for (const std::string& column : wanted.drop) drops.push_back({kDrop, column});
  for (const auto& [column, name] : wanted.rename) edits.push_back({kRename, column, name});
  for (const std::string& columns : wanted.add) ParseColumns(kAdd, columns, edits);
  for (const std::string& columns : wanted.widen) ParseColumns(kWiden, columns, edits);
  for (const std::string& column : wanted.make_optional) edits.push_back({kMakeOptional, column});
  if (!edits.empty()) add(table::EvolveSchema, edits, table::EvolveOptions{});
  std::vector<table::ColumnEdit> retypings;
  for (const std::string& columns : wanted.retype) ParseColumns(kWiden, columns, retypings);
  for (const table::ColumnEdit& edit : retypings)
    steps.push_back(table::PlanRetype(*table.catalog, table.name, edit.column, edit.field.type));
  const auto alter = [&](const table::Alteration& part) { add(table::AlterDefinition, part); };
  if (wanted.partition_by) alter({.partition_by = sql::ParseTerms(*wanted.partition_by, false)});
  if (wanted.order_by) alter({.order_by = sql::ParseTerms(*wanted.order_by, true)});
  if (!last_edits.empty()) add(table::EvolveSchema, last_edits, table::EvolveOptions{});

  for (const std::string& name : wanted.drop_refs) add(table::RemoveRef, name, std::nullopt);
  const auto set_ref = [&](const TableMetadata& base, const std::string& name, bool is_branch) {
    SnapshotRef ref = base.refs.contains(name) ? base.refs.at(name) : SnapshotRef{};
    ref.snapshot_id = ChosenSnapshotId(base, chosen);
    ref.is_branch = is_branch;
    if (name != kMainBranch || !is_branch) return table::SetRef(base, name, ref);
    if (!wanted.force && !IsRollback(base, chosen))
      table::CheckFastForward(base, ref.snapshot_id, "add --force");
    return table::SetCurrent(base, ref.snapshot_id);
  };
  for (const std::string& name : wanted.tags) add(set_ref, name, false);
  for (const std::string& name : wanted.branches) add(set_ref, name, true);
  if (steps.empty()) Fail(kUsage, "name something to alter; see --help");
  table::Transaction transaction(*table.catalog, table.name, std::nullopt);
  for (const table::ChangePlanner& step : steps) transaction.Add(step);
  transaction.Commit();
}

void RegisterFile(Catalog& catalog, const TableName& name, const std::string& metadata_location,
                  bool owns_files) {
  // Nessie gives its own address as that of a metadata file.
  if (!maintain::IsMetadataFile(metadata_location) && !metadata_location.starts_with("http")) {
    Fail(kInvalid, "{} is no metadata file; name the newest that ends in .metadata.json",
         metadata_location);
  }
  try {
    maintain::RegisterTable(catalog, name, metadata_location, owns_files);
  } catch (const Error& error) {
    if (error.kind() != kNoSuchNamespace) throw;
    catalog.EnsureNamespace(name.space);
    maintain::RegisterTable(catalog, name, metadata_location, owns_files);
  }
}

void RenameTable(Catalog& catalog, const TableName& from, Strings to) {
  TableName target{.space = from.space, .name = to.back()};
  to.pop_back();
  if (!to.empty()) target.space = std::move(to);
  catalog.RenameTable(from, target);
}

int64_t RollBackTo(const catalog::TableAddress& table, const ScanSettings& chosen) {
  int64_t id = 0;
  const auto move = [&](const TableMetadata& base) {
    id = ChosenSnapshotId(base, chosen);
    return table::SetCurrent(base, id);
  };
  const auto& [catalog, name] = table;
  table::CommitChange(*catalog, name, table::PlanMetadataChange(*catalog, name, move), {});
  return id;
}

}  // namespace calve::api
