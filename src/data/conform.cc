#include "data/conform.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/array_run_end.h>
#include <arrow/array/util.h>
#include <arrow/extension_type.h>

#include <algorithm>
#include <numeric>

#include "base/arrow_status.h"
#include "data/arrow_types.h"
#include "data/column.h"
#include "data/widen.h"

namespace calve {
namespace {

using Arrow = arrow::Type;

// Plans the columns of a batch or struct.
Conformer PlanFields(const arrow::FieldVector& source, const Fields& table,
                     const std::string& prefix);
ColumnConverter Plan(const ArrowType& source, const Type& target, const std::string& path);

Column Decode(const Column& column) {
  if (column->type->id() == Arrow::EXTENSION) {
    return Relabel(column, static_cast<const arrow::ExtensionType&>(*column->type).storage_type());
  }
  std::vector<int32_t> rows;
  if (column->type->id() == Arrow::RUN_END_ENCODED) {
    const Column ends = Cast(column->child_data[0], arrow::int64());
    const auto* first = ends->GetValues<int64_t>(1);
    for (int64_t row = column->offset; row < column->offset + column->length; ++row) {
      rows.push_back(
          static_cast<int32_t>(std::upper_bound(first, first + ends->length, row) - first));
    }
    return Take(column->child_data[1], rows);
  }
  // Arrow cannot take from string views, which Polars' categories are.
  const auto& type = static_cast<const arrow::DictionaryType&>(*column->type);
  if (type.value_type()->id() != Arrow::STRING_VIEW) return Cast(column, type.value_type());
  const Column plain = Relabel(column, arrow::dictionary(type.index_type(), arrow::utf8()));
  plain->dictionary = Cast(column->dictionary, arrow::utf8());
  return Cast(Cast(plain, arrow::utf8()), type.value_type());
}

ArrowType Decoded(const arrow::DataType& type) {
  if (type.id() == Arrow::EXTENSION)
    return static_cast<const arrow::ExtensionType&>(type).storage_type();
  if (type.id() == Arrow::DICTIONARY)
    return static_cast<const arrow::DictionaryType&>(type).value_type();
  return type.field(1)->type();
}

Batch FieldsOf(const arrow::ArrayData& structs) {
  Batch fields{.rows = structs.length};
  for (const Column& child : structs.child_data)
    fields.columns.push_back(child->Slice(structs.offset, structs.length));
  return fields;
}

// The type follows the children, whose decimals may be narrow.
Column MakeStruct(const Batch& fields, const Fields& names, BufferPtr validity) {
  arrow::FieldVector types;
  for (size_t i = 0; i < names.size(); ++i) {
    types.push_back(arrow::field(names[i].name, fields.columns[i]->type, !names[i].required));
  }
  return arrow::ArrayData::Make(arrow::struct_(types), fields.rows, {std::move(validity)},
                                fields.columns);
}

// The 32-bit offsets, from 0, of any kind of list, and the items that they count.
template <class List>
std::pair<BufferPtr, Column> Flatten(const Column& column) {
  const List list(column);
  std::vector<int32_t> offsets = {0};
  std::vector<Column> runs;
  int64_t begin = 0;
  int64_t end = 0;
  for (int64_t row = 0; row < list.length(); ++row) {
    const int64_t length = list.IsValid(row) ? list.value_length(row) : 0;
    if (length > 0 && list.value_offset(row) != end) {
      if (end > begin) runs.push_back(column->child_data[0]->Slice(begin, end - begin));
      begin = end = list.value_offset(row);
    }
    end += length;
    if (length > INT32_MAX - offsets.back()) Fail(kInvalid, "a list has more than 2^31 items");
    offsets.push_back(static_cast<int32_t>(offsets.back() + length));
  }
  runs.push_back(column->child_data[0]->Slice(begin, end - begin));
  return {arrow::Buffer::FromVector(std::move(offsets)),
          runs.size() == 1 ? runs[0] : Concatenate(runs)};
}

std::pair<BufferPtr, Column> FlattenAny(const Column& column) {
  switch (column->type->id()) {
    case Arrow::MAP:
      return Flatten<arrow::MapArray>(column);
    case Arrow::LARGE_LIST:
      return Flatten<arrow::LargeListArray>(column);
    case Arrow::FIXED_SIZE_LIST:
      return Flatten<arrow::FixedSizeListArray>(column);
    case Arrow::LIST_VIEW:
      return Flatten<arrow::ListViewArray>(column);
    case Arrow::LARGE_LIST_VIEW:
      return Flatten<arrow::LargeListViewArray>(column);
    default:
      return Flatten<arrow::ListArray>(column);
  }
}

ColumnConverter PlanNested(const arrow::FieldVector& source, const Type& target,
                           const std::string& path) {
  const Fields& fields = target.fields;
  if (target.id == TypeId::kStruct) {
    return [conform = PlanFields(source, fields, path + "."), fields](const Column& column) {
      return MakeStruct(conform(FieldsOf(*column)), fields, ValidityOf(*column));
    };
  }
  std::vector<ColumnConverter> parts;
  for (size_t i = 0; i < fields.size(); ++i)
    parts.push_back(Plan(source[i]->type(), fields[i].type, path + "." + fields[i].name));
  return [parts, fields](const Column& column) {
    auto [offsets, items] = FlattenAny(column);
    ArrowType type;
    if (parts.size() == 1) {
      items = parts[0](items);
      type = arrow::list(items->type);
    } else {
      Batch entries = FieldsOf(*items);
      entries.columns = {parts[0](entries.columns[0]), parts[1](entries.columns[1])};
      items = MakeStruct(entries, fields, nullptr);
      type = std::make_shared<arrow::MapType>(arrow::field("entries", items->type, false));
    }
    return arrow::ArrayData::Make(type, column->length, {ValidityOf(*column), offsets}, {items});
  };
}

ColumnConverter Plan(const ArrowType& source, const Type& target, const std::string& path) {
  if (source->id() == Arrow::NA) {
    return [type = ToArrow(target)](const Column& column) {
      return ColumnOfNulls(type, column->length);
    };
  }
  if (PlainType(source) != source) {
    return [next = Plan(Decoded(*source), target, path)](const Column& column) {
      return next(Decode(column));
    };
  }
  if (NestedKindOf(*source) == target.id) return PlanNested(ChildrenOf(*source), target, path);
  if (ColumnConverter widen = PlanWidening(*source, target, path)) return widen;
  Fail(kInvalid, "column '{}' is {} in the table but {} in the new rows; cast it to {}", path,
       ToString(target), Describe(*source), SqlTypeOf(target));
}

Conformer PlanFields(const arrow::FieldVector& source, const Fields& table,
                     const std::string& prefix) {
  std::vector<std::function<Column(const Batch&)>> steps(table.size());
  for (size_t s = 0; s < source.size(); ++s) {
    const std::string& name = source[s]->name();
    const Field* field = MatchField(table, name);
    if (field == nullptr)
      Fail(kInvalid, "the table has no column '{}{}'{}", prefix, name,
           Suggestion(name, NamesOf(table)));
    auto& step = steps[field - table.data()];
    if (step)
      Fail(kInvalid, "two columns of the new rows are called '{}{}'; rename one with AS", prefix,
           field->name);
    step = [s, convert = Plan(source[s]->type(), field->type, prefix + field->name)](
               const Batch& batch) { return convert(batch.columns[s]); };
  }
  for (size_t t = 0; t < table.size(); ++t) {
    if (steps[t]) continue;
    if (table[t].required && table[t].write_default.empty()) {
      Fail(kInvalid, "the table requires column '{}{}', which the new rows lack", prefix,
           table[t].name);
    }
    steps[t] = [value = DefaultOf(table[t], &Field::write_default)](const Batch& batch) {
      return Repeat(value, batch.rows);
    };
  }
  return [steps](const Batch& batch) {
    Batch conformed{.rows = batch.rows};
    for (const auto& step : steps) conformed.columns.push_back(step(batch));
    return conformed;
  };
}

}  // namespace

Conformer MakeConformer(const arrow::Schema& source, const Fields& table) {
  return PlanFields(source.fields(), table, "");
}

}  // namespace calve
