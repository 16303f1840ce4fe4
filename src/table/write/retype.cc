#include "table/write/retype.h"

#include <algorithm>

#include "base/json.h"
#include "columns/typing/conform.h"
#include "files/data_writer.h"
#include "format/schema/schema_json.h"
#include "table/define/definition.h"
#include "table/define/refs.h"
#include "table/read/manifests.h"
#include "table/read/scan.h"
#include "table/write/file_rewriter.h"

namespace calve::table {
namespace {

using columns::Shape;
using enum TypeId;
using Types = std::map<int, Type>;  // By field id.

constexpr int64_t kMostRewrittenBytes = 256 * kMiB;
// Small files are rewritten together, up to this size.
constexpr int64_t kGroupBytes = 32 * kMiB;

// Returns the field that gets a new id when field `id` is retyped: itself, or the outermost list or
// map around it. Engines do not expect the id of an element to change alone.
const Field& FieldToRenumber(const Fields& fields, int id) {
  const Field& holder = *std::ranges::find_if(fields, [&](const Field& field) {
    return field.id == id || FindField(field.type.fields, id) != nullptr;
  });
  return holder.id != id && holder.type.id == kStruct ? FieldToRenumber(holder.type.fields, id)
                                                      : holder;
}

// Main comes first.
Strings BranchesOf(const TableMetadata& table) {
  Strings branches = {std::string(kMainBranch)};
  for (const auto& [name, ref] : table.refs) {
    if (ref.is_branch && name != kMainBranch) branches.push_back(name);
  }
  return branches;
}

// Calls `take` with the files of the branch, and whether each may have values in one of the fields,
// until it returns false.
void ForEachFile(const Table& table, const std::string& branch, const std::set<int>& ids,
                 const std::function<bool(ScanTask, bool has_values)>& take) {
  const Snapshot* head = table.metadata->SnapshotAt(branch);
  if (head == nullptr) return;
  const Fields& columns = table.metadata->CurrentSchema().fields;
  const files::ReadContext context(table.metadata, columns, table.storage);
  for (const TaskStream next = PlanFiles(table, *head, expr::Constant(true)); auto task = next();) {
    const bool has_values = std::ranges::any_of(ids, [&](int id) {
      if (!FindField(columns, id)->initial_default.empty()) return true;
      const ColumnStats* stats = task->file.StatsOf(id);
      if (stats != nullptr && stats->nulls) return stats->nulls != task->file.rows;
      return files::FileReader(context, task->file, task->sequence_number).Stores(id);
    });
    task->file.stats = {};
    if (!take(std::move(*task), has_values)) return;
  }
}

// Returns the files of all branches with values in the field, or nothing if over `most_bytes`.
std::optional<std::vector<ScanTask>> FilesWithValues(const Table& table, int id,
                                                     int64_t most_bytes) {
  std::map<std::string, ScanTask> found;
  int64_t left = most_bytes;
  for (const std::string& branch : BranchesOf(*table.metadata)) {
    ForEachFile(table, branch, {id}, [&](ScanTask task, bool has_values) {
      if (has_values && found.emplace(IdentityOf(task), task).second) left -= task.file.bytes;
      return left >= 0;
    });
  }
  if (left < 0) return std::nullopt;
  std::vector<ScanTask> tasks;
  for (auto& [identity, task] : found) tasks.push_back(std::move(task));
  return tasks;
}

// Reads only this field, nested in its parents.
RowStream ReadField(const Table& table, int id, std::vector<ScanTask> tasks) {
  const Fields& columns = table.metadata->CurrentSchema().fields;
  return ReadTasks(table, columns, Project(columns, {id}), StreamOf(std::move(tasks)));
}

// Infers a type with all its nested fields, for a column that has had only nulls until now.
Type TypeOfAll(const Shape& values, bool nanos) {
  Type type = columns::TypeOf(values, nanos);
  if (type.id == kList) type.fields[0].type = TypeOfAll(values.items.at(0), nanos);
  if (type.id != kStruct) return type;
  for (const Shape& member : values.members) {
    if (!member.name.empty() && MatchField(type.fields, member.name) == nullptr)
      type.fields.push_back({.name = member.name, .type = TypeOfAll(member, nanos)});
  }
  return type.fields.empty() ? Primitive(kString) : type;
}

// Calls `visit` for each primitive field, with the values that the rows have for it.
void MatchValues(const Fields& fields, const Shape& object,
                 const std::function<void(const Field&, const Shape&)>& visit) {
  const columns::FieldMatcher matcher(fields);
  std::map<const Field*, Shape> matched;
  for (const Shape& member : object.members) {
    if (const Field* field = matcher.Match(member.name)) matched[field].Merge(member);
  }
  for (const auto& [column, held] : matched) {
    const Field* field = column;
    const Shape* values = &held;
    for (; field->type.id == kList && !values->items.empty(); values = values->items.data())
      field = field->type.fields.data();
    if (field->type.id == kStruct) MatchValues(field->type.fields, *values, visit);
    if (field->type.IsScalar()) visit(*field, *values);
  }
}

void SetTypes(Fields& fields, const Types& types) {
  for (Field& field : fields) {
    SetTypes(field.type.fields, types);
    if (!types.contains(field.id)) continue;
    const Type& type = types.at(field.id);
    for (std::string* json : {&field.initial_default, &field.write_default}) {
      if (json->empty()) continue;
      const Value value =
          field.type.IsScalar()
              ? columns::Coerce(ValueFromJson(ParseJson(*json), field.type), field.type, type)
              : Value{};
      if (IsNull(value))
        Fail(kInvalid, "the default of column '{}' is no {}", field.name, ToString(type));
      *json = SerializeJson(ToJson(value, type));
    }
    field.type = type;
  }
}

void Renumber(Fields& fields, const std::set<int>& ids, int& last_id) {
  for (Field& field : fields) {
    if (!ids.contains(field.id)) {
      Renumber(field.type.fields, ids, last_id);
      continue;
    }
    Fields alone = {std::move(field)};
    AssignIds(alone, last_id);
    field = std::move(alone[0]);
  }
}

// The commit that gives fields new types and ids. The constructor fails if the table forbids that.
struct Retyping {
  Retyping(const TableMetadata& table, const Types& types) {
    const Schema& current = table.CurrentSchema();
    for (const auto& [id, type] : types) old_ids.insert(FieldToRenumber(current.fields, id).id);
    proposed = current.fields;
    SetTypes(proposed, types);
    Fields columns = WithTextForNulls(proposed, [](const FieldPath&) { return true; });
    int last_id = table.last_column_id;
    Renumber(columns, old_ids, last_id);
    for (const PartitionSpec& spec : table.specs) {
      for (const PartitionField& field : spec.fields) {
        // Trino and DuckDB fail on a table that was partitioned by an id that it no longer has.
        if (FindField(columns, field.source_id) != nullptr ||
            FindField(current.fields, field.source_id) == nullptr)
          continue;
        Fail(kInvalid,
             "the table is or was partitioned by '{}', so that cannot be retyped; export the rows "
             "to a new table",
             PathOf(current.fields, field.source_id));
      }
    }
    Schema schema{.fields = std::move(columns)};
    for (const int id : current.identifier_field_ids) {
      schema.identifier_field_ids.push_back(
          ResolveColumn(schema.fields, PathOf(current.fields, id), true).id);
    }
    definition = AlterDefinition(
        table, {.schema = schema, .order_by = TermsOf(table.DefaultOrder(), current.fields)});
    files::RetypedColumns::Record(table, schema.fields, definition);
  }

  std::set<int> old_ids;
  Fields proposed;  // With the new types, and still the old ids.
  Commit definition;
};

// Records a retyped field as inferred under its new id, if it was under its old id or is new.
void CopyInferredToNewIds(const Fields& proposed, const Fields& created,
                          InferredColumns& inferred) {
  for (size_t i = 0; i < proposed.size(); ++i) {
    const int old_id = proposed[i].id;
    if (old_id == 0 || inferred.all.contains(old_id)) inferred.all.insert(created[i].id);
    if (inferred.only_null.contains(old_id) || proposed[i].type.id != created[i].type.id)
      inferred.only_null.insert(created[i].id);
    CopyInferredToNewIds(proposed[i].type.fields, created[i].type.fields, inferred);
  }
}

void MarkUnknown(Fields& fields, const std::function<bool(int id)>& has_only_nulls) {
  for (Field& field : fields) {
    if (field.type.id == kString && has_only_nulls(field.id)) field.type = Primitive(kUnknown);
    MarkUnknown(field.type.fields, has_only_nulls);
  }
}

}  // namespace

std::optional<Type> Retyper::WiderType(const Table& table, const Field& field, const Shape& values,
                                       bool was_only_null) {
  const Fields& columns = table.metadata->CurrentSchema().fields;
  const bool nanos = table.metadata->format_version >= 3;
  if (was_only_null ? TypeOfAll(values, nanos).id == kString
                    : columns::HoldsRelatedValues(field.type, values, nanos))
    return std::nullopt;
  auto tasks = FilesWithValues(
      table, FieldToRenumber(columns, field.id).id,
      GetInteger(table.metadata->properties, "calve.retype.max-bytes", kMostRewrittenBytes));
  if (!tasks) return std::nullopt;

  auto& [seen, stored] = stored_[field.id];
  std::erase_if(*tasks, [&](const ScanTask& task) { return seen.contains(IdentityOf(task)); });
  const Field column = Project(columns, {field.id})[0];
  for (const RowStream rows = ReadField(table, field.id, *tasks); const auto batch = rows.next();)
    stored.AddColumn(batch->columns[0], column.type);
  for (const ScanTask& task : *tasks) seen.insert(IdentityOf(task));
  Shape all;
  stored.name = column.name;
  MatchValues({column}, {.members = {stored}}, [&](const Field&, const Shape& own) { all = own; });
  if (was_only_null) return all.kinds == 0 ? std::optional(TypeOfAll(values, nanos)) : std::nullopt;

  // Values of unrelated kinds widen nothing. A decimal stays exact, and a timestamp a timestamp.
  all.MergeValues(
      {.kinds = values.kinds & columns::RelatedKinds(field.type), .digits = values.digits});
  if (field.type.id == kDecimal) {
    all.kinds |= columns::kLongFractions;
    all.digits.shown_places = std::max(all.digits.shown_places, field.type.scale);
  }
  if (field.type.id == kTimestamp) all.kinds |= columns::kWallClockTimes;
  const Type type = columns::TypeOf(all, nanos);
  return columns::RelatedKinds(type) != 0 && type != field.type ? std::optional(type)
                                                                : std::nullopt;
}

Table Retyper::Widen(const Table& table, const Shape& values, InferredColumns& inferred,
                     StepContext& context) {
  const TableMetadata& metadata = *table.metadata;
  Types types;
  const auto widen = [&](const Field& field, const Shape& some) {
    if (some.kinds == 0 || !inferred.all.contains(field.id)) return;
    const bool was_only_null = inferred.only_null.erase(field.id) > 0;
    try {
      const std::optional<Type> type = WiderType(table, field, some, was_only_null);
      if (!type) return;
      const Retyping is_possible(metadata, {{field.id, *type}});
      types[field.id] = *type;
    } catch (const Error& error) {
      // The column stays as it is, and the write deals with the values that do not fit.
      if (error.kind() != kInvalid && error.kind() != kUnsupported) throw;
    }
  };
  MatchValues(metadata.CurrentSchema().fields, values, widen);
  if (types.empty()) return table;
  const Retyping retyping(metadata, types);
  Table widened = Apply(table, retyping.definition, retyping.old_ids, context);
  CopyInferredToNewIds(retyping.proposed, widened.metadata->CurrentSchema().fields, inferred);
  return widened;
}

Table Retyper::Retype(const Table& table, const std::string& column, const Type& type,
                      StepContext& context) {
  const Fields& columns = table.metadata->CurrentSchema().fields;
  const Field& field = ResolveColumn(columns, column, false);
  const Retyping retyping(*table.metadata, {{field.id, type}});
  const int id = *retyping.old_ids.begin();
  const RowStream rows = ReadField(table, id, FilesWithValues(table, id, INT64_MAX).value());
  try {
    const columns::Conformer check =
        columns::MakeConformer(*rows.schema, Project(retyping.proposed, {id}), true);
    while (const std::optional<Batch> batch = rows.next()) check(*batch);
  } catch (const Error& error) {
    if (error.kind() != kInvalid) throw;
    // The advice at the end is for a write.
    const std::string_view finding = error.what();
    Fail(kInvalid, "'{}' is not retyped, as a value would change: {}", column,
         finding.substr(0, finding.rfind("; ")));
  }
  return Apply(table, retyping.definition, retyping.old_ids, context);
}

Table Retyper::Apply(const Table& table, const Commit& definition, const std::set<int>& old_ids,
                     StepContext& context) {
  Table staged = table;
  for (const std::string& branch : BranchesOf(*table.metadata)) {
    const bool is_first = branch == kMainBranch;
    Change change = ChangeBy(is_first ? definition : EmptyCommit(*staged.metadata), staged);
    RewriteBranch(table, branch, old_ids, change);
    // Main gets a snapshot even if no file changes, since a rollback needs that summary.
    if (is_first) {
      change.compacts = table.metadata->CurrentSnapshot() != nullptr;
      change.summary = SummarizeDefinitionChange(*table.metadata, *change.staged.metadata);
    }
    staged = context.stage(change, branch);
  }
  return staged;
}

Table Retyper::RewriteMovedBranch(const Table& table, const std::string& branch,
                                  StepContext& context) {
  const TableMetadata& metadata = *table.metadata;
  const auto own =
      std::ranges::find(metadata.schemas, metadata.SnapshotAt(branch)->schema_id, &Schema::id);
  const files::RetypedColumns retyped(metadata.properties);
  if (own == metadata.schemas.end() || retyped.empty()) return table;
  const auto is_own = [&](int id) { return FindField(own->fields, id) != nullptr; };
  std::set<int> ids;
  ForEachField(metadata.CurrentSchema().fields, [&](const Field& field, const std::string&) {
    if (std::ranges::any_of(retyped.OtherIdsOf(field.id), is_own)) ids.insert(field.id);
  });
  if (ids.empty()) return table;
  Change change = ChangeBy(EmptyCommit(metadata), table);
  RewriteBranch(table, branch, ids, change);
  return context.stage(change, branch);
}

void Retyper::RewriteBranch(const Table& table, const std::string& branch, const std::set<int>& ids,
                            Change& change) {
  std::vector<ScanTask> tasks;
  FileSet removed;
  FileSet deletes_in_use;
  ForEachFile(table, branch, ids, [&](ScanTask task, bool has_values) {
    for (const auto& deletes : task.deletes)
      (has_values ? removed : deletes_in_use).insert(IdentityOf(*deletes));
    if (has_values) removed.insert(IdentityOf(tasks.emplace_back(std::move(task)).file));
    return true;
  });
  for (const std::string& deletes : deletes_in_use) removed.erase(deletes);
  change.removed = std::make_shared<FileSet>(std::move(removed));
  change.compacts = !tasks.empty();
  change.added = std::make_shared<DataFiles>(Rewrite(change.staged, std::move(tasks)));
}

DataFiles Retyper::Rewrite(const Table& table, std::vector<ScanTask> tasks) {
  if (!rewritten_for_ || !files::FilesFit(*rewritten_for_, *table.metadata)) rewritten_.clear();
  rewritten_for_ = table.metadata;
  std::map<std::string, ScanTask*> due;
  for (ScanTask& task : tasks) due.emplace(IdentityOf(task), &task);
  DataFiles files;
  for (const Rewritten& done : rewritten_) {
    if (!std::ranges::all_of(done.inputs, [&](const auto& input) { return due.contains(input); }))
      continue;
    for (const std::string& input : done.inputs) due.erase(input);
    std::ranges::copy(done.files, std::back_inserter(files));
  }

  std::vector<std::vector<ScanTask>> groups;
  std::vector<Rewritten> results;
  std::map<std::string, std::pair<size_t, int64_t>> open;  // By partition: a group, and its room.
  for (ScanTask& task : tasks) {
    const std::string identity = IdentityOf(task);
    if (!due.contains(identity)) continue;
    auto& [group, room] = open[Format("{} {}", task.file.spec_id, KeyOf(task.file.partition))];
    if (room < task.file.bytes || room == 0) {
      std::tie(group, room) = std::pair(groups.size(), kGroupBytes);
      groups.emplace_back();
      results.emplace_back();
    }
    room -= task.file.bytes;
    results[group].inputs.insert(identity);
    groups[group].push_back(std::move(task));
  }
  FileRewriter rewriter(table);
  rewriter.ForEach(groups.size(),
                   [&](size_t i) { results[i].files = rewriter.Rewrite(std::move(groups[i])); });
  for (Rewritten& result : results) {
    std::ranges::copy(result.files, std::back_inserter(files));
    rewritten_.push_back(std::move(result));
  }
  return files;
}

ChangePlanner PlanRetype(Catalog& catalog, TableName name, std::string column, Type type) {
  return [&catalog, name = std::move(name), column = std::move(column), type = std::move(type),
          retyper = std::make_shared<Retyper>()](const Table* base, StepContext& context) {
    const Table& before = RequireWritable(catalog, name, base);
    const Fields& columns = before.metadata->CurrentSchema().fields;
    const Field& field = ResolveColumn(columns, column, false);
    const bool promotes = Promotes(field.type, type);
    const Table table = promotes ? before : retyper->Retype(before, column, type, context);
    const TableMetadata& metadata = *table.metadata;
    Schema schema = metadata.CurrentSchema();
    schema.source.clear();
    if (promotes) SetTypes(schema.fields, {{field.id, type}});
    Commit commit = AlterDefinition(metadata, {.schema = std::move(schema)});
    // From now on the type is a declared one.
    InferredColumns inferred(metadata.properties);
    inferred.only_null.erase(field.id);
    if (promotes) inferred.all.erase(field.id);
    inferred.Record(metadata.properties, commit);
    return ChangeBy(std::move(commit), table);
  };
}

ChangePlanner PlanMetadataChange(Catalog& catalog, TableName name,
                                 std::function<Commit(const TableMetadata&)> define) {
  return [&catalog, name = std::move(name), define = std::move(define),
          retyper = std::make_shared<Retyper>()](const Table* base, StepContext& context) {
    const Table& before = RequireWritable(catalog, name, base);
    Change change = ChangeBy(define(*before.metadata), before);
    for (const Update& update : change.metadata_update.updates) {
      const auto* moved = std::get_if<SetSnapshotRef>(&update);
      if (moved == nullptr || !moved->ref.is_branch) continue;
      const Table table =
          retyper->RewriteMovedBranch(context.stage(change, moved->name), moved->name, context);
      return ChangeBy(EmptyCommit(*table.metadata), table);
    }
    return change;
  };
}

Fields ColumnsWithUnknownForNulls(const Table& table) {
  Fields columns = table.metadata->CurrentSchema().fields;
  const InferredColumns inferred(table.metadata->properties);
  // The files are checked too, since another engine may have written values to such a column.
  MarkUnknown(columns, [&](int id) {
    const Fields& own = table.metadata->CurrentSchema().fields;
    return inferred.only_null.contains(id) &&
           (FieldToRenumber(own, id).id != id || FilesWithValues(table, id, 0).has_value());
  });
  return columns;
}

}  // namespace calve::table
