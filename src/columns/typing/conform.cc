#include "columns/typing/conform.h"

#include <arrow/array/array_nested.h>
#include <arrow/extension_type.h>

#include <algorithm>

#include "base/threads/interrupt.h"
#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/encoded_types.h"
#include "columns/typing/encoding.h"
#include "format/metadata.h"

namespace calve::columns {
namespace {

using enum TypeId;
using Arrow = arrow::Type;

// The reasons why rows do not fit a table, so that one error can list them all.
using Faults = std::vector<ConversionError>;

// Fails if there are any faults. The error lists them, and then each remedy once.
void Refuse(const Faults& faults) {
  if (faults.empty()) return;
  Strings parts;
  for (const ConversionError& fault : faults) parts.emplace_back(fault.what());
  for (const ConversionError& fault : faults) {
    if (*fault.remedy != 0 && std::ranges::count(parts, fault.remedy) == 0)
      parts.emplace_back(fault.remedy);
  }
  throw Error(kInvalid, Join(parts, "; "));
}

// Makes one of the table's columns from a batch of the source.
struct Step {
  std::function<Column(const Batch&)> make;
  // Whether the types leave it open that a value will not fit.
  bool may_fail = false;
};

// Takes off one extension, dictionary or run-end encoding.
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

// Returns a struct's fields, null wherever the struct is, since a null struct may hide any values.
Batch FieldsOf(const Column& structs) {
  Batch fields{.rows = structs->length};
  for (int i = 0; i < structs->type->num_fields(); ++i) {
    const Column& child = structs->child_data[i];
    const bool inherits =
        structs->GetNullCount() > 0 && StorageType(*child->type).id() != Arrow::RUN_END_ENCODED;
    fields.columns.push_back(inherits ? Descend(structs, {&i, 1})
                                      : child->Slice(structs->offset, structs->length));
  }
  return fields;
}

// The struct's type is taken from the columns, because their decimals may be narrow.
Column MakeStruct(const Batch& fields, const Fields& names, BufferPtr validity) {
  arrow::FieldVector types;
  for (size_t i = 0; i < names.size(); ++i) {
    types.push_back(arrow::field(names[i].name, fields.columns[i]->type, !names[i].required));
  }
  return arrow::ArrayData::Make(arrow::struct_(types), fields.rows, {std::move(validity)},
                                fields.columns);
}

// Normalizes any kind of list to 32-bit offsets that start at 0, and the items that they index.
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
  const Arrow::type id = column->type->id();
  if (id == Arrow::MAP) return Flatten<arrow::MapArray>(column);
  if (id == Arrow::LARGE_LIST) return Flatten<arrow::LargeListArray>(column);
  if (id == Arrow::FIXED_SIZE_LIST) return Flatten<arrow::FixedSizeListArray>(column);
  if (id == Arrow::LIST_VIEW) return Flatten<arrow::ListViewArray>(column);
  if (id == Arrow::LARGE_LIST_VIEW) return Flatten<arrow::LargeListViewArray>(column);
  return Flatten<arrow::ListArray>(column);
}

struct Planner {
  const bool coerces = false;
  Faults faults;
  int fallible_conversions = 0;

  // Plans the columns of a batch or struct. Mismatches that the schemas alone show go to `faults`.
  std::vector<Step> PlanFields(const arrow::FieldVector& source, const Fields& table,
                               const std::string& prefix) {
    std::vector<Step> steps(table.size());
    const FieldMatcher matcher(table);
    for (size_t s = 0; s < source.size(); ++s) {
      const std::string& name = source[s]->name();
      const Field* field = matcher.Match(name);
      if (field == nullptr) {
        const std::string near = Suggestion(name, NamesOf(table));
        faults.emplace_back(Format("the table has no column '{}{}'{}", prefix, name,
                                   near.empty() ? "" : " (" + near.substr(2) + ")"),
                            "calve alter --add adds columns (in an export, so does evolve=true)");
      } else if (Step& step = steps[field - table.data()]; step.make) {
        faults.emplace_back(
            Format("two columns of the new rows are called '{}{}'", prefix, field->name),
            "rename one");
      } else {
        step = PlanField(*source[s], s, *field, prefix);
      }
    }
    for (size_t t = 0; t < table.size(); ++t) {
      if (steps[t].make) continue;
      if (table[t].required && table[t].write_default.empty()) {
        const std::string path = prefix + table[t].name;
        faults.emplace_back(Format("the table requires column '{}', which the new rows lack", path),
                            "");
      }
      steps[t].make = [value = DefaultOf(table[t], &Field::write_default)](const Batch& batch) {
        return Repeat(value, batch.rows);
      };
    }
    return steps;
  }

  Step PlanField(const arrow::Field& source, size_t position, const Field& field,
                 const std::string& prefix) {
    const std::string path = prefix + field.name;
    const int fallible_before = fallible_conversions;
    const ColumnConverter convert = Plan(source, field.type, path);
    const std::string known_error = MetadataOf(source, kConversionErrorKey);
    if (!known_error.empty()) faults.emplace_back(known_error, kRemedyRetype);
    // A required nested field may be null where its struct is, so the Parquet writer checks those.
    const bool needs_values = field.required && prefix.empty();
    const auto make = [=](const Batch& batch) {
      Column column = convert(batch.columns[position]);
      if (!needs_values || column->GetNullCount() == 0) return column;
      throw ConversionError(Format("column '{}' is required, but a row has null in it", path), "");
    };
    const bool may_fail =
        fallible_conversions > fallible_before || (needs_values && source.nullable());
    return {.make = make, .may_fail = may_fail && known_error.empty()};
  }

  ColumnConverter Plan(const arrow::Field& source, const Type& target, const std::string& path) {
    const std::optional<Type> encoded = EncodedTypeOf(source);
    if ((!encoded && !target.IsEncoded()) || source.type()->id() == Arrow::NA)
      return Plan(source.type(), target, path);
    ++fallible_conversions;
    const arrow::Schema plain({arrow::field(path, PlainType(source.type()))});
    const Type storage = FromArrowSchema(plain, kNewestFormatVersion)[0].type;
    return [first = Plan(source.type(), storage, path), type = ToArrow(storage),
            second = PlanEncoding(storage, encoded, target, path, coerces)](const Column& column) {
      return second(ToExactType(first(column), type));
    };
  }

  ColumnConverter Plan(const ArrowType& source, const Type& target, const std::string& path) {
    if (source->id() == Arrow::NA) {
      return [type = ToArrow(target)](const Column& column) {
        return ColumnOfNulls(type, column->length);
      };
    }
    if (PlainType(source) != source) {
      return [next = Plan(PlainType(source), target, path)](Column column) {
        while (PlainType(column->type) != column->type) column = Decode(column);
        return next(column);
      };
    }
    if (NestedKindOf(*source) == target.id) return PlanNested(ChildrenOf(*source), target, path);
    const std::optional<Type> natural = PrimitiveFor(*source, true);
    if (!natural || !AlwaysFits(*natural, target)) ++fallible_conversions;
    return PlanConversion(source, target, path, coerces);
  }

  ColumnConverter PlanNested(const arrow::FieldVector& source, const Type& target,
                             const std::string& path) {
    const Fields& fields = target.fields;
    if (target.id == kStruct) {
      return [steps = PlanFields(source, fields, path + "."), fields](const Column& column) {
        const Batch given = FieldsOf(column);
        Batch made{.rows = given.rows};
        for (const Step& step : steps) made.columns.push_back(step.make(given));
        return MakeStruct(made, fields, ValidityOf(*column));
      };
    }
    std::vector<ColumnConverter> parts;
    for (size_t i = 0; i < fields.size(); ++i)
      parts.push_back(Plan(*source[i], fields[i].type, path + "." + fields[i].name));
    return [parts, fields](const Column& column) {
      auto [offsets, items] = FlattenAny(column);
      ArrowType type;
      if (parts.size() == 1) {
        items = parts[0](items);
        type = arrow::list(items->type);
      } else {
        Batch entries = FieldsOf(items);
        entries.columns = {parts[0](entries.columns[0]), parts[1](entries.columns[1])};
        items = MakeStruct(entries, fields, nullptr);
        type = std::make_shared<arrow::MapType>(arrow::field("entries", items->type, false));
      }
      return arrow::ArrayData::Make(type, column->length, {ValidityOf(*column), offsets}, {items});
    };
  }
};

// A step that fails is added to `faults` and loses `may_fail`, so that it is reported only once.
Batch RunSteps(std::vector<Step>& steps, const Batch& batch, Faults& faults) {
  Batch conformed{.rows = batch.rows};
  for (Step& step : steps) {
    try {
      conformed.columns.push_back(step.make(batch));
    } catch (const ConversionError& error) {
      faults.push_back(error);
      step.may_fail = false;
    }
  }
  return conformed;
}

}  // namespace

FieldMatcher::FieldMatcher(const Fields& fields) : fields_(fields.data()) {
  for (int position = 0; const Field& field : fields)
    alike_[EscapeReserved(Lower(field.name))].push_back({.id = position++, .name = field.name});
}

const Field* FieldMatcher::Match(std::string_view name) const {
  const auto alike = alike_.find(EscapeReserved(Lower(name)));
  const Field* match = alike != alike_.end() ? MatchField(alike->second, name) : nullptr;
  return match != nullptr ? &fields_[match->id] : nullptr;
}

Conformer MakeConformer(const arrow::Schema& source, const Fields& table, bool coerces) {
  RefuseExtensions(source);
  Planner planner{.coerces = coerces};
  std::vector<Step> steps = planner.PlanFields(source.fields(), table, "");
  Refuse(planner.faults);
  return [steps = std::move(steps)](const Batch& batch) mutable {
    Faults faults;
    Batch conformed = RunSteps(steps, batch, faults);
    Refuse(faults);
    return conformed;
  };
}

BatchStream Conformed(RowStream rows, const Fields& table) {
  RefuseExtensions(*rows.schema);
  Planner planner;
  std::vector<Step> steps = planner.PlanFields(rows.schema->fields(), table, "");
  return [next = std::move(rows.next), steps = std::move(steps),
          faults = planner.faults]() mutable -> std::optional<Batch> {
    // After a fault, reading continues while other columns may still fail, to report them all.
    while (true) {
      if (!faults.empty()) std::erase_if(steps, [](const Step& step) { return !step.may_fail; });
      const std::optional<Batch> batch = steps.empty() ? std::nullopt : next();
      if (!batch) break;
      CheckInterrupt();
      Batch conformed = RunSteps(steps, *batch, faults);
      if (faults.empty()) return conformed;
    }
    Refuse(faults);
    return std::nullopt;
  };
}

Conformer MakeExactConformer(const arrow::Schema& source, const Fields& table, bool coerces) {
  return [conform = MakeConformer(source, table, coerces),
          schema = ToArrowSchema(table)](const Batch& given) {
    Batch batch = conform(given);
    for (int i = 0; i < schema->num_fields(); ++i)
      batch.columns[i] = ToExactType(batch.columns[i], schema->field(i)->type());
    return batch;
  };
}

}  // namespace calve::columns
