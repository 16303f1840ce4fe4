#include "table/define/evolve.h"

#include <algorithm>

#include "base/json.h"
#include "format/schema/schema_json.h"
#include "table/define/definition.h"

namespace calve::table {
namespace {

// The struct, list or map that holds the field with this id, or nullptr.
Type* ParentOf(Type& type, int id) {
  if (std::ranges::count(type.fields, id, &Field::id) > 0) return &type;
  for (Field& field : type.fields) {
    if (Type* parent = ParentOf(field.type, id)) return parent;
  }
  return nullptr;
}

// Parses a default value as type `from`, and returns it in the spec's JSON form for type `to`.
std::string ConvertDefault(const std::string& json, const Type& from, const Type& to) {
  return json.empty() ? json : SerializeJson(ToJson(ValueFromJson(ParseJson(json), from), to));
}

class SchemaEditor {
 public:
  SchemaEditor(const TableMetadata& table, const EvolveOptions& options)
      : table_(table), options_(options) {}

  void Apply(const ColumnEdit& edit) {
    using enum ColumnEdit::Kind;
    if (edit.kind == kAdd) return Add(StructAt(edit.column), edit.field);
    if (edit.kind == kUnionByName) return UnionByName(root_, edit.field.type);
    if (edit.kind == kSetIdentifierFields) {
      identifiers_.clear();
      for (const Field& named : edit.field.type.fields) identifiers_.push_back(Find(named.name).id);
      return;
    }
    Field& column = Find(edit.column);
    Type& parent = *ParentOf(root_, column.id);
    const bool in_struct = parent.id == TypeId::kStruct;
    const bool retypes =
        edit.kind == kWiden || edit.kind == kMakeOptional || edit.kind == kMakeRequired;
    if (!in_struct && !retypes)
      Fail(kInvalid, "'{}' is a part of a list or map that cannot change like that", edit.column);
    switch (edit.kind) {
      case kDrop:
        parent.fields.erase(std::ranges::find(parent.fields, column.id, &Field::id));
        return;
      case kRename:
        column.name = NameIn(parent, edit.text);
        return;
      case kWiden:
        return Widen(column, edit.field.type);
      case kMakeOptional:
        column.required = false;
        return;
      case kMakeRequired:
        if (!column.required && !options_.allows_incompatible)
          Fail(kInvalid, "column '{}' cannot become required, as old rows may have nulls",
               column.name);
        column.required = true;
        return;
      case kDocument:
        column.doc = edit.text;
        return;
      case kSetDefault:
        column.write_default = CheckedDefault(edit.text, column);
        return;
      default:
        return Move(parent, column.id, edit);
    }
  }

  Commit Finish() {
    RefuseEmptied(root_.fields, &table_.CurrentSchema().fields);
    ForEachField(root_.fields, [&](const Field& field, const std::string& path) {
      if (field.type.id == TypeId::kStruct && field.type.fields.empty()) {
        const Field* before = FindField(table_.CurrentSchema().fields, field.id);
        RefuseEmptied({}, before != nullptr ? &before->type.fields : nullptr);
      }
      // The key of a map must not change, since keys that were distinct might become equal.
      if (field.type.id != TypeId::kMap) return;
      const Field* old = FindField(table_.CurrentSchema().fields, field.type.fields[0].id);
      if (old != nullptr && *old != field.type.fields[0])
        Fail(kInvalid, "the keys of the map '{}' cannot change", path);
    });
    return AlterDefinition(
        table_, {.schema = Schema{.fields = root_.fields, .identifier_field_ids = identifiers_}});
  }

 private:
  void RefuseEmptied(const Fields& now, const Fields* before) const {
    if (now.empty() && before != nullptr && !before->empty() && !options_.allows_incompatible)
      Fail(kInvalid, "'{}' is the last of its columns, and cannot go", before->back().name);
  }

  Field& Find(const std::string& name) {
    std::optional<int> id;
    try {
      id = ResolveColumn(table_.CurrentSchema().fields, name, options_.case_sensitive).id;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it may be a name that is new.
    }
    if (!id || ParentOf(root_, *id) == nullptr)
      id = ResolveColumn(root_.fields, name, options_.case_sensitive).id;
    return *std::ranges::find(ParentOf(root_, *id)->fields, *id, &Field::id);
  }

  Type& StructAt(const std::string& name) {
    if (name.empty()) return root_;
    Type* type = &Find(name).type;
    if (type->id == TypeId::kList || type->id == TypeId::kMap) type = &type->fields.back().type;
    if (type->id != TypeId::kStruct)
      Fail(kInvalid, "'{}' is no struct, so it takes no fields", name);
    return *type;
  }

  std::string NameIn(const Type& parent, const std::string& name) const {
    if (name.empty()) Fail(kInvalid, "a column needs a name");
    return &parent == &root_ && options_.escapes_reserved_names ? EscapeReserved(name) : name;
  }

  std::string CheckedDefault(const std::string& json, const Field& column) const {
    if (json.empty() || ParseJson(json).is_null()) return "";
    if (table_.format_version < 3)
      Fail(kInvalid, "column '{}' has a default, which needs format version 3", column.name);
    if (column.type.IsNested()) Fail(kUnsupported, "only a primitive column can have a default");
    return ConvertDefault(json, column.type, column.type);
  }

  void Add(Type& parent, Field column) {
    column.name = NameIn(parent, column.name);
    if (std::ranges::count(parent.fields, column.name, &Field::name) > 0)
      Fail(kInvalid, "there is a column '{}' already", column.name);
    column.initial_default = CheckedDefault(column.initial_default, column);
    column.write_default = CheckedDefault(column.write_default, column);
    if (column.required && column.initial_default.empty() && !options_.allows_incompatible) {
      Fail(kInvalid,
           "the new column '{}' cannot be required without a default, as old rows lack it",
           column.name);
    }
    Fields added = {std::move(column)};
    AssignIds(added, last_id_);
    parent.fields.push_back(std::move(added[0]));
  }

  void UnionByName(Type& own, const Type& other) {
    for (const Field& field : other.fields) {
      const auto found = std::ranges::find_if(own.fields, [&](const Field& column) {
        const auto is = [&](const std::string& name) {
          return options_.case_sensitive ? column.name == name
                                         : EqualsIgnoringCase(column.name, name);
        };
        return is(field.name) || (&own == &root_ && is(EscapeReserved(field.name)));
      });
      if (found == own.fields.end()) {
        Field added = field;
        added.required = added.required && !added.initial_default.empty();
        Add(own, added);
        continue;
      }
      found->required = found->required && field.required;
      if (!field.doc.empty()) found->doc = field.doc;
      if (found->type.IsNested() && found->type.id == field.type.id) {
        UnionByName(found->type, field.type);
      } else if (!Promotes(field.type, found->type)) {
        Widen(*found, field.type);
      }
    }
  }

  static void Widen(Field& column, const Type& type) {
    const bool had_no_values = column.type.id == TypeId::kUnknown && !type.IsNested();
    if (!had_no_values && (column.type.IsNested() || !Promotes(column.type, type))) {
      Fail(kInvalid,
           "column '{}' cannot change from {} to {}; only int to long, float to double, and a "
           "decimal to more digits need no rewrite, and calve alter --retype does the others",
           column.name, ToString(column.type), ToString(type));
    }
    // A float's default is parsed as a float, so that the double gets exactly the same value.
    column.initial_default = ConvertDefault(column.initial_default, column.type, type);
    column.write_default = ConvertDefault(column.write_default, column.type, type);
    column.type = type;
  }

  void Move(Type& parent, int id, const ColumnEdit& edit) {
    Fields& fields = parent.fields;
    std::optional<int> other;
    if (edit.kind != ColumnEdit::kMoveFirst) other = Find(edit.text).id;
    if (other && (other == id || ParentOf(root_, *other) != &parent))
      Fail(kInvalid, "'{}' can only move beside another field of its own struct", edit.column);
    const auto old = std::ranges::find(fields, id, &Field::id);
    Field moved = std::move(*old);
    fields.erase(old);
    const auto place = other ? std::ranges::find(fields, *other, &Field::id) : fields.begin();
    fields.insert(place + (edit.kind == ColumnEdit::kMoveAfter ? 1 : 0), std::move(moved));
  }

  const TableMetadata& table_;
  const EvolveOptions options_;
  Type root_ = StructOf(table_.CurrentSchema().fields);
  std::vector<int> identifiers_ = table_.CurrentSchema().identifier_field_ids;
  int last_id_ = table_.last_column_id;
};

// A partition field that the table has had before gets its name back.
std::string NameFor(const Term& term, const TableMetadata& table) {
  const Transform& transform = term.transform;
  const int source_id = ResolveColumn(table.CurrentSchema().fields, term.column, true).id;
  for (const PartitionSpec& spec : table.specs) {
    for (const PartitionField& old : spec.fields) {
      if (table.format_version > 1 && old.source_id == source_id && old.transform == transform)
        return old.name;
    }
  }
  // A column that was dropped and added again needs a made-up name for its new field.
  return transform.kind == Transform::kIdentity ? "" : PartitionFieldName(term.column, transform);
}

}  // namespace

Commit EvolveSchema(const TableMetadata& table, const std::vector<ColumnEdit>& edits,
                    const EvolveOptions& options) {
  SchemaEditor editor(table, options);
  for (const ColumnEdit& edit : edits) editor.Apply(edit);
  return editor.Finish();
}

std::function<void(const ColumnEdit&)> CheckColumnEdits(std::shared_ptr<const TableMetadata> table,
                                                        const EvolveOptions& options) {
  const auto editor = std::make_shared<SchemaEditor>(*table, options);
  return [table = std::move(table), editor](const ColumnEdit& edit) { editor->Apply(edit); };
}

std::string PartitionFieldName(const std::string& column, const Transform& transform) {
  if (transform.kind == Transform::kIdentity) return column;
  if (transform.kind == Transform::kVoid) return column + "_null";
  if (transform.parameter == 0) return Format("{}_{}", column, ToString(transform));
  return Format("{}_{}_{}", column, transform.kind == Transform::kBucket ? "bucket" : "trunc",
                transform.parameter);
}

Commit EvolveSpec(const TableMetadata& table, const Strings& removals, const Properties& renames,
                  const Terms& additions) {
  const auto& fields = table.DefaultSpec().fields;
  Strings names;
  for (const PartitionField& field : fields) names.push_back(field.name);
  Strings named = removals;
  for (const auto& [name, new_name] : renames) named.push_back(name);
  for (const std::string& name : named) {
    if (std::ranges::count(names, name) == 0)
      Fail(kInvalid, "there is no partition field '{}'{}", name, Suggestion(name, names));
    if (renames.contains(name) && std::ranges::count(removals, name) > 0)
      Fail(kInvalid, "the partition field '{}' cannot be both renamed and removed", name);
  }
  // One change that adds two time transforms of a column is a slip, whatever they are called.
  Terms unnamed = additions;
  for (Term& term : unnamed) term.name.clear();
  BindSpec(unnamed, table.CurrentSchema().fields);
  Terms terms = TermsOf(table.DefaultSpec(), table.CurrentSchema().fields);
  std::erase_if(terms, [&](const Term& term) {
    // Version 1 keeps its void fields anyway, and renames one whose name is wanted.
    const bool is_dropped = table.format_version == 1 && term.transform.kind == Transform::kVoid;
    return std::ranges::count(removals, term.name) > 0 || is_dropped;
  });
  for (Term& term : terms) term.name = GetText(renames, term.name, term.name);
  for (Term term : additions) {
    if (term.name.empty()) term.name = NameFor(term, table);
    terms.push_back(std::move(term));
  }
  return AlterDefinition(table, {.partition_by = terms});
}

Commit ChangeProperties(const TableMetadata& table, Properties updates, const Strings& removals) {
  const auto version =
      static_cast<int>(GetInteger(updates, "format-version", table.format_version));
  updates.erase("format-version");
  // Commits read these properties, so no later commit could mend a malformed value. Check them now.
  for (const char* flag : {"gc.enabled", "write.metadata.delete-after-commit.enabled"})
    GetFlag(updates, flag, false);
  GetInteger(updates, "commit.retry.total-timeout-ms", 0);
  Commit commit = AlterDefinition(table, {.format_version = version});
  if (!updates.empty()) commit.updates.emplace_back(SetProperties{std::move(updates)});
  if (!removals.empty()) commit.updates.emplace_back(RemoveProperties{removals});
  return commit;
}

}  // namespace calve::table
