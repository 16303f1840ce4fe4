#include "sql/duckdb/columns.h"

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/parser/constraints/not_null_constraint.hpp>
#include <duckdb/parser/constraints/unique_constraint.hpp>
#include <duckdb/parser/expression/cast_expression.hpp>
#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/parsed_data/alter_table_info.hpp>
#include <duckdb/parser/parsed_data/comment_on_column_info.hpp>
#include <duckdb/parser/statement/create_statement.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression_binder/constant_binder.hpp>
#include <duckdb/planner/parsed_data/bound_create_table_info.hpp>

#include "base/json.h"
#include "format/schema/schema_json.h"
#include "sql/duckdb/result.h"
#include "sql/duckdb/vectors.h"
#include "table/define/evolve.h"
#include "table/write/retype.h"

namespace calve::sql {
namespace {

using table::ColumnEdit;

// Returns the default as JSON, or "" for null.
std::string DefaultFor(duck::ClientContext& context, const duck::ParsedExpression& given,
                       const Field& field, int format_version) {
  const auto binder = duck::Binder::CreateBinder(context);
  duck::ConstantBinder constants(*binder, context, "DEFAULT");
  constants.target_type = ToDuckDb(field.type);
  duck::unique_ptr<duck::ParsedExpression> copy = given.Copy();
  const duck::unique_ptr<duck::Expression> bound = constants.Bind(copy);
  if (!bound->IsFoldable() || !bound->IsConsistent())
    Fail(kUnsupported,
         "the default of column '{}' must be a constant, as Iceberg stores only its value",
         field.name);
  const duck::Value value = duck::ExpressionExecutor::EvaluateScalar(context, *bound);
  if (value.IsNull()) return "";
  if (format_version < 3)
    Fail(kInvalid, "column '{}' has a default, which needs the table property 'format-version' = 3",
         field.name);
  if (field.type.IsNested()) Fail(kUnsupported, "only a primitive column can have a default");
  return SerializeJson(ToJson(ToValue(context, value, field), field.type));
}

Field FieldFor(duck::ClientContext& context, const duck::ColumnDefinition& column,
               int format_version) {
  if (column.Generated() || !duck::StringType::GetCollation(column.Type()).empty())
    Fail(kUnsupported, "column '{}' is generated or has a collation, which Iceberg does not have",
         column.Name());
  Field field = ToField(context, column.Name(), column.Type(), format_version);
  if (column.HasDefaultValue())
    field.write_default = DefaultFor(context, column.DefaultValue(), field, format_version);
  return field;
}

class Alterer {
 public:
  Alterer(SessionState& state, const Table& table)
      : state_(state),
        context_(state.database.context()),
        table_(table),
        version_(table.metadata->format_version) {}

  void Comment(duck::AlterInfo& info) {
    if (info.type == duck::AlterType::SET_COLUMN_COMMENT) {
      const auto& comment = info.Cast<duck::SetColumnCommentInfo>();
      return Edit({ColumnEdit::kDocument, comment.column_name,
                   comment.comment_value.IsNull() ? "" : comment.comment_value.ToString()});
    }
    Define([text = info.Cast<duck::SetCommentInfo>().comment_value](const TableMetadata& base) {
      return text.IsNull() ? table::ChangeProperties(base, {}, {"comment"})
                           : table::ChangeProperties(base, {{"comment", text.ToString()}}, {});
    });
  }

  void Alter(duck::AlterTableInfo& info) {
    using enum duck::AlterTableType;
    switch (info.alter_table_type) {
      case ADD_COLUMN: {
        const auto& add = info.Cast<duck::AddColumnInfo>();
        return Add({}, add.new_column, add.if_column_not_exists);
      }
      case ADD_FIELD: {
        const auto& add = info.Cast<duck::AddFieldInfo>();
        return Add(add.column_path, add.new_field, add.if_field_not_exists);
      }
      case REMOVE_COLUMN: {
        const auto& drop = info.Cast<duck::RemoveColumnInfo>();
        return Drop(drop.removed_column, drop.if_column_exists);
      }
      case REMOVE_FIELD: {
        const auto& drop = info.Cast<duck::RemoveFieldInfo>();
        return Drop(Join(drop.column_path, "."), drop.if_column_exists);
      }
      case RENAME_COLUMN: {
        const auto& rename = info.Cast<duck::RenameColumnInfo>();
        return Rename({rename.old_name}, rename.new_name);
      }
      case RENAME_FIELD: {
        const auto& rename = info.Cast<duck::RenameFieldInfo>();
        return Rename(rename.column_path, rename.new_name);
      }
      case ALTER_COLUMN_TYPE:
        return Retype(info.Cast<duck::ChangeColumnTypeInfo>());
      case SET_DEFAULT: {
        const auto& set = info.Cast<duck::SetDefaultInfo>();
        return Edit({ColumnEdit::kSetDefault, set.column_name,
                     set.expression
                         ? DefaultFor(context_, *set.expression, Find(set.column_name), version_)
                         : ""});
      }
      case SET_NOT_NULL:
        return Require(info.Cast<duck::SetNotNullInfo>().column_name);
      case DROP_NOT_NULL:
        return Edit({ColumnEdit::kMakeOptional, info.Cast<duck::DropNotNullInfo>().column_name});
      default:
        Fail(kUnsupported, "an Iceberg table cannot be altered like that");
    }
  }

 private:
  const Field& Find(const std::string& name) const {
    return ResolveColumn(table_.metadata->CurrentSchema().fields, name, false);
  }

  bool Has(const std::string& name) const {
    bool is_found = false;
    catalog::IgnorePermanentErrors([&] { is_found = Find(name).id != 0; });
    return is_found;
  }

  // To SQL, a name in another letter case is the same name.
  void RequireFree(Strings path, const std::string& name, const Field* renamed) const {
    path.push_back(name);
    if (Has(Join(path, ".")) && &Find(Join(path, ".")) != renamed)
      Fail(kInvalid, "there is a column '{}' already", name);
  }

  void Define(std::function<Commit(const TableMetadata&)> define) const {
    const catalog::TableAddress target = state_.AddressOf(table_.name);
    state_.options.transaction.Add(
        target, table::PlanMetadataChange(*target.catalog, target.name, std::move(define)));
  }

  void Edit(const ColumnEdit& edit, table::EvolveOptions options = {}) const {
    Define([=](const TableMetadata& base) { return table::EvolveSchema(base, {edit}, options); });
  }

  void Add(Strings parent, const duck::ColumnDefinition& column, bool is_optional) const {
    const std::string parent_name = Join(parent, ".");
    if (is_optional && Has(parent_name + (parent.empty() ? "" : ".") + column.Name())) return;
    RequireFree(std::move(parent), column.Name(), nullptr);
    Field field = FieldFor(context_, column, version_);
    field.name = column.Name();
    field.initial_default = field.write_default;
    Edit({.kind = ColumnEdit::kAdd, .column = parent_name, .field = field});
  }

  void Drop(const std::string& name, bool is_optional) const {
    if (is_optional && !Has(name)) return;
    if (std::ranges::count(table_.metadata->CurrentSchema().identifier_field_ids, Find(name).id) >
        0)
      Fail(kInvalid, "column '{}' is part of the primary key, so it cannot be dropped", name);
    Edit({ColumnEdit::kDrop, name});
  }

  void Rename(const Strings& path, const std::string& name) const {
    RequireFree({path.begin(), path.end() - 1}, name, &Find(Join(path, ".")));
    Edit({ColumnEdit::kRename, Join(path, "."), name});
  }

  void Retype(const duck::ChangeColumnTypeInfo& change) const {
    const std::string& name = change.column_name;
    // Without USING, the parser puts a plain cast there.
    const duck::ParsedExpression& value = *change.expression;
    if (value.type != duck::ExpressionType::OPERATOR_CAST ||
        value.Cast<duck::CastExpression>().try_cast ||
        !value.Cast<duck::CastExpression>().child->Equals(duck::ColumnRefExpression(name)))
      Fail(kUnsupported,
           "ALTER TYPE takes no USING; add a column, UPDATE it, and drop the old one");
    const Field field = ToField(context_, name, change.target_type, version_);
    if (ToDuckDb(Find(name).type) == ToDuckDb(field.type)) return;
    if (!field.type.IsNested() && Promotes(Find(name).type, field.type))
      return Edit({.kind = ColumnEdit::kWiden, .column = name, .field = field});
    const catalog::TableAddress target = state_.AddressOf(table_.name);
    state_.options.transaction.Add(
        target, table::PlanRetype(*target.catalog, target.name, name, field.type));
  }

  void Require(const std::string& name) const {
    const Field& column = Find(name);
    state_.options.transaction.RecordRead(
        table_, column.type.IsScalar() ? expr::Predicate(expr::Op::kIsNull, column.id, column.type)
                                       : expr::Constant(true));
    const table::Scan nulls(table_,
                            {.filter = {.op = expr::Op::kIsNull, .column = name}, .limit = 1});
    if (nulls.Count() > 0)
      Fail(kInvalid, "column '{}' has nulls, so it cannot become NOT NULL", name);
    Edit({ColumnEdit::kMakeRequired, name}, {.allows_incompatible = true});
  }

  SessionState& state_;
  duck::ClientContext& context_;
  const Table& table_;
  const int version_;
};

}  // namespace

Fields ParseColumns(Database& database, const std::string& list, int format_version, Strings& key) {
  Fields fields;
  const auto parsed = database.Parse("CREATE TEMP TABLE t " + list);
  database.InTransaction([&] {
    duck::ClientContext& context = database.context();
    const auto bound = duck::Binder::CreateBinder(context)->BindCreateTableInfo(
        std::move(parsed.at(0)->Cast<duck::CreateStatement>().info));
    const duck::CreateTableInfo& table = bound->Base();
    for (const duck::ColumnDefinition& column : table.columns.Logical())
      fields.push_back(FieldFor(context, column, format_version));
    for (const auto& constraint : table.constraints) {
      const bool is_unique = constraint->type == duck::ConstraintType::UNIQUE;
      if (constraint->type == duck::ConstraintType::NOT_NULL) {
        fields[constraint->Cast<duck::NotNullConstraint>().index.index].required = true;
      } else if (is_unique && constraint->Cast<duck::UniqueConstraint>().IsPrimaryKey()) {
        for (const duck::LogicalIndex column :
             constraint->Cast<duck::UniqueConstraint>().GetLogicalIndexes(table.columns)) {
          fields[column.index].required = true;
          key.push_back(fields[column.index].name);
        }
      } else {
        Fail(kUnsupported,
             "an Iceberg table cannot keep to {}; it takes only NOT NULL and PRIMARY KEY",
             constraint->ToString());
      }
    }
  });
  return fields;
}

void AlterColumns(SessionState& state, const Table& table, duck::AlterInfo& info) {
  Alterer alterer(state, table);
  info.type == duck::AlterType::ALTER_TABLE ? alterer.Alter(info.Cast<duck::AlterTableInfo>())
                                            : alterer.Comment(info);
}

}  // namespace calve::sql
