#include "base/tokens.h"
#include "catalog/open.h"
#include "cli/commands.h"
#include "maintain/maintain.h"
#include "rows/column_list.h"
#include "sql/statement.h"
#include "table/evolve.h"
#include "table/refs.h"
#include "table/reports.h"

namespace calve::cli {
namespace {

using Definer = std::function<Commit(const TableMetadata&)>;

void CommitAll(const Arguments& arguments, const std::vector<Definer>& steps) {
  const auto [catalog, name] = ChoiceOf(arguments).AddressOf(arguments.table);
  Transaction transaction(*catalog, name, std::nullopt);
  for (const Definer& step : steps) transaction.Add(Redefining(*catalog, name, step));
  transaction.Commit();
}

// "address.zip string [default 'none']", or several columns of the table itself.
void ParseColumns(ColumnEdit::Kind kind, const std::string& text, std::vector<ColumnEdit>& edits) {
  TokenReader in(text);
  Strings path = in.Path();
  std::string_view rest = std::string_view(text).substr(in.Peek().begin);
  std::string value;
  const std::vector<Token> tokens = Tokenize(rest);
  for (size_t i = 1; i + 2 < tokens.size(); ++i) {
    if (!tokens[i].Is("default")) continue;
    const Token& literal = tokens[i + 1];
    if (literal.kind == Token::kString && i + 3 == tokens.size())
      value = QuoteJson(literal.text);
    else
      value = Lower(rest.substr(literal.begin));
    rest = rest.substr(0, tokens[i].begin);
    break;
  }
  Fields fields = ParseColumnList(Format("{} {}", Quote(path.back(), '"'), rest));
  if (path.size() > 1) fields[0].name = path.back();
  path.pop_back();
  fields.back().initial_default = fields.back().write_default = value;
  for (const Field& field : fields) {
    if (kind != ColumnEdit::kAdd) path.push_back(field.name);
    edits.push_back({.kind = kind, .column = Join(std::exchange(path, {}), "."), .field = field});
  }
}

std::vector<ColumnEdit> ColumnEditsOf(const Arguments::Alterations& wanted) {
  using enum ColumnEdit::Kind;
  std::vector<ColumnEdit> edits;
  for (const std::string& column : wanted.drop) edits.push_back({kDrop, column});
  for (const auto& [column, name] : ParsePairs(wanted.rename, "--rename takes OLD=NEW"))
    edits.push_back({kRename, column, name});
  for (const std::string& columns : wanted.add) ParseColumns(kAdd, columns, edits);
  for (const std::string& columns : wanted.widen) ParseColumns(kWiden, columns, edits);
  for (const std::string& column : wanted.make_optional) edits.push_back({kMakeOptional, column});
  return edits;
}

int64_t SnapshotChosen(const TableMetadata& table, const Arguments& arguments) {
  if (arguments.as_of) return AncestorAt(table, ParseTime(*arguments.as_of));
  const Snapshot* snapshot =
      ChooseSnapshot(table, {.snapshot_id = arguments.snapshot, .ref = arguments.ref});
  if (snapshot == nullptr) Fail(kInvalid, "the table has no snapshot yet");
  return snapshot->id;
}

}  // namespace

void Delete(const Arguments& arguments) {
  const Filter filter = ParseFilter(arguments.filter.value_or(""));
  const auto [catalog, name] = ChoiceOf(arguments).AddressOf(arguments.table);
  const CommitResult result =
      CommitChange(*catalog, name, PlanDelete(*catalog, name, filter, false, arguments.branch),
                   {.snapshot = {.write_key = WriteKeyOf(arguments), .branch = arguments.branch}});
  Print(RowsOf(ColumnsOf({{"Rows Deleted", TypeId::kLong}}), {{result.counts.deleted}}),
        arguments.output);
}

void RollBackTable(const Arguments& arguments) {
  if (!arguments.snapshot && !arguments.as_of && !arguments.ref)
    Fail(kUsage,
         "say where to with --snapshot, --as-of or --ref; calve history lists the snapshots");
  CommitAll(arguments, {[&](const TableMetadata& table) {
              return SetCurrent(table, SnapshotChosen(table, arguments));
            }});
}

void Drop(const Arguments& arguments) {
  const auto [catalog, name] = ChoiceOf(arguments).AddressOf(arguments.table);
  if (arguments.purge)
    PurgeTable(*catalog, catalog->LoadTable(name));
  else
    catalog->DropTable(name);
}

void Alter(const Arguments& arguments) {
  const Arguments::Alterations& wanted = arguments.alter;
  std::vector<Definer> steps;
  const auto add = [&](auto change, const auto&... values) {
    steps.emplace_back([=](const TableMetadata& table) { return change(table, values...); });
  };
  Properties properties = ParsePairs(wanted.properties, "--property takes KEY=VALUE");
  if (wanted.format_version) properties["format-version"] = std::to_string(*wanted.format_version);
  if (!properties.empty() || !wanted.unset.empty()) add(ChangeProperties, properties, wanted.unset);
  // A column may come for the new layout's sake, or go once the layout has no use for it.
  std::vector<ColumnEdit> edits = ColumnEditsOf(wanted);
  std::vector<ColumnEdit> drops;
  if (wanted.partition_by || wanted.order_by) {
    drops.assign(edits.begin(), edits.begin() + std::ssize(wanted.drop));
    edits.erase(edits.begin(), edits.begin() + std::ssize(drops));
  }
  if (!edits.empty()) add(EvolveSchema, edits, EvolveOptions{});
  if (wanted.partition_by) add(Repartition, ParseTerms(*wanted.partition_by, false));
  if (wanted.order_by) add(Reorder, ParseTerms(*wanted.order_by, true));
  if (!drops.empty()) add(EvolveSchema, drops, EvolveOptions{});

  for (const std::string& name : wanted.drop_refs) add(RemoveRef, name, std::nullopt);
  const auto set_ref = [&](const TableMetadata& table, const std::string& name, bool is_branch) {
    SnapshotRef ref = table.refs.contains(name) ? table.refs.at(name) : SnapshotRef{};
    ref.snapshot_id = SnapshotChosen(table, arguments);
    ref.is_branch = is_branch;
    return SetRef(table, name, ref);
  };
  for (const std::string& name : wanted.tags) add(set_ref, name, false);
  for (const std::string& name : wanted.branches) add(set_ref, name, true);
  if (steps.empty()) Fail(kUsage, "name something to alter; see --help");
  CommitAll(arguments, steps);
}

void MaintainTable(const Arguments& arguments) {
  MaintainOptions options{.retention = {.keep_snapshots = arguments.keep_snapshots},
                          .dry_run = arguments.dry_run};
  if (arguments.older_than)
    options.retention.older_than_ms = ParseAge(*arguments.older_than, "--older-than");
  if (arguments.orphans_older_than)
    options.orphan_age_ms = ParseAge(*arguments.orphans_older_than, "--orphans-older-than");
  const auto [catalog, name] = ChoiceOf(arguments).AddressOf(arguments.table);
  Print(Maintain(*catalog, name, options), arguments.output);
}

}  // namespace calve::cli
