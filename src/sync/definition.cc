#include "sync/definition.h"

#include <algorithm>

#include "files/retyped_columns.h"
#include "sql/statement.h"
#include "sync/state.h"

namespace calve::sync {
namespace {

// Returns the column with the id of `old` if that one's files can be read as it, or else a new id.
Field Evolved(Field column, const Field* old, int& last_id) {
  Fields one = {std::move(column)};
  int last_if_kept = last_id;
  if (old != nullptr) AssignIds(one, last_if_kept, {*old});
  if (old == nullptr || last_if_kept != last_id) AssignIds(one, last_id);
  return one[0];
}

// Iceberg allows no floating or nested identifier fields.
Strings IdentifiersOf(const Strings& key, const Fields& columns) {
  Strings names;
  for (const std::string& name : key) {
    const Field& column = *MirroredColumn(columns, name);
    if (!column.required || !column.type.IsScalar() || column.type.IsFloating()) return {};
    names.push_back(column.name);
  }
  return names;
}

// A dropped column makes way for a new one of its name. Most engines ignore the case of a name.
Fields WithRoomFor(const Fields& given, Fields columns, const Strings& was_dropped) {
  const auto has = [](const Fields& all, const std::string& name) {
    return std::ranges::any_of(all,
                               [&](const Field& f) { return EqualsIgnoringCase(f.name, name); });
  };
  for (Field& column : columns) {
    const bool is_dropped = std::ranges::count(was_dropped, column.name) > 0 ||
                            std::ranges::count(given, column.name, &Field::name) == 0;
    if (!is_dropped || !has(given, column.name)) continue;
    std::string name = column.name + "_dropped";
    while (has(given, name) || has(columns, name)) name += '_';
    column.name = name;
  }
  return columns;
}

// Keeps the terms that a retyped column still allows. A name would tie a term to the old column.
Terms Rebound(Terms terms, const Fields& columns) {
  std::erase_if(terms, [&](const Term& term) {
    return !term.transform.Accepts(ResolveColumn(columns, term.column, true).type);
  });
  for (Term& term : terms) term.name.clear();
  return terms;
}

table::Alteration AlterationFor(const TableMetadata& table, const Blueprint& blueprint,
                                const Fields& old, const Fields& columns) {
  Schema schema{.fields = columns};
  for (const std::string& name : IdentifiersOf(blueprint.source.key, columns))
    schema.identifier_field_ids.push_back(MirroredColumn(columns, name)->id);
  const std::vector<int>& identifiers = table.CurrentSchema().identifier_field_ids;
  if (std::ranges::is_permutation(identifiers, schema.identifier_field_ids))
    schema.identifier_field_ids = identifiers;
  const SyncOptions& options = blueprint.options;
  Terms order = Rebound(table::TermsOf(table.DefaultOrder(), old), columns);
  if (blueprint.log_key && order.empty()) {
    for (const std::string& name : IdentifiersOf(*blueprint.log_key, columns))
      order.push_back({.column = name});
  }
  const auto terms = options.partition_by.find(blueprint.source.name);
  return {.format_version = std::max(table.format_version, options.format_version.value_or(2)),
          .schema = std::move(schema),
          .partition_by = terms != options.partition_by.end()
                              ? sql::ParseTerms(terms->second, false)
                              : Rebound(table::TermsOf(table.DefaultSpec(), old), columns),
          .order_by = std::move(order)};
}

void UpdateProperties(const Properties& now, const Blueprint& blueprint, Commit& commit) {
  const SourceTable& source = blueprint.source;
  Properties wanted = {{kOriginProperty, source.origin}};
  if (!source.comment.empty()) wanted["comment"] = source.comment;
  if (blueprint.log_key && !now.contains("write.merge.mode"))
    wanted["write.merge.mode"] = "merge-on-read";
  std::erase_if(wanted, [&](const auto& each) { return GetText(now, each.first) == each.second; });
  if (!wanted.empty()) commit.updates.emplace_back(SetProperties{wanted});
  if (source.comment.empty() && now.contains("comment"))
    commit.updates.emplace_back(RemoveProperties{{"comment"}});
}

size_t CountFields(const Field& column) {
  size_t count = 0;
  ForEachField(column.type.fields, [&](const Field&, const std::string&) { ++count; });
  return count;
}

}  // namespace

const Field* MirroredColumn(const Fields& columns, const std::string& source_name) {
  const auto found = std::ranges::find(columns, EscapeReserved(source_name), &Field::name);
  return found != columns.end() ? &*found : nullptr;
}

Fields Blueprint::Columns() const {
  Fields columns;
  for (size_t i = 0; const SourceColumn& column : source.columns) {
    columns.push_back({.name = EscapeReserved(column.name),
                       .type = types.at(i++).type,
                       .required = column.required,
                       .doc = column.comment});
  }
  return columns;
}

table::Definition Blueprint::ForNewTable() const {
  return {.partition_by = sql::ParseTerms(GetText(options.partition_by, source.name), false),
          .format_version = options.format_version,
          .properties = {{kOriginProperty, source.origin}},
          .identifier_columns = IdentifiersOf(source.key, Columns())};
}

Redefinition::Redefinition(const Table& mirror, const Blueprint& blueprint,
                           const Strings& was_dropped) {
  const TableMetadata& table = *mirror.metadata;
  const Fields given = blueprint.Columns();
  const Fields old = WithRoomFor(given, table.CurrentSchema().fields, was_dropped);
  // A column that the source no longer has stays, but new rows lack it.
  Fields all = old;
  for (Field& column : all) column.required = false;
  Fields continued;
  bool loses_fields = false;
  for (int last_id = table.last_column_id; const Field& wanted : given) {
    const Field* own = MirroredColumn(old, wanted.name);
    const Field& column = columns.emplace_back(Evolved(wanted, own, last_id));
    (own != nullptr ? all[own - old.data()] : all.emplace_back()) = column;
    needs_rewrite |=
        own == nullptr ? column.required : own->id != column.id || own->required < column.required;
    if (own == nullptr || own->id != column.id ||
        (!column.type.IsNested() && own->type != column.type))
      notes.push_back(Format("{} {} {}", column.name, own == nullptr ? "is added as" : "becomes",
                             ToString(column.type)));
    if (own == nullptr) continue;
    continued.push_back(column);
    loses_fields |= column.type.IsNested() && CountFields(column) < CountFields(*own);
  }
  dropped = NamesOf(old);
  for (const Field& column : columns) std::erase(dropped, column.name);
  const bool inherits = !dropped.empty();
  for (const SourceColumn& column : blueprint.source.excluded)
    std::erase(dropped, EscapeReserved(column.name));

  // Without a key that the stored rows have, a row is known by all the values that it had before.
  match_by = Named(blueprint.source.key);
  const auto is_in = [](const Fields& fields) {
    return [&fields](const Field& column) { return FindField(fields, column.id) != nullptr; };
  };
  if (match_by.empty() || !std::ranges::all_of(match_by, is_in(continued))) match_by = continued;

  commit = table::AlterDefinition(table, AlterationFor(table, blueprint, old, all));
  files::RetypedColumns::Record(table, continued, commit);
  UpdateProperties(table.properties, blueprint, commit);
  // The source may have converted a retyped key in its own way, so that rows find no match. Their
  // values in dropped columns, and a struct's dropped fields, must then outlive snapshot expiry.
  const Snapshot* head = table.CurrentSnapshot();
  if ((loses_fields || (inherits && !std::ranges::all_of(match_by, is_in(old)))) &&
      head != nullptr && !mirror.restrictions.has_only_main) {
    commit.updates.emplace_back(SetSnapshotRef{Format("{}{}", kRetypeTag, head->sequence_number),
                                               {.snapshot_id = head->id, .is_branch = false}});
  }
}

Fields Redefinition::Named(const Strings& names) const {
  Fields fields;
  for (const std::string& name : names) fields.push_back(*MirroredColumn(columns, name));
  return fields;
}

}  // namespace calve::sync
