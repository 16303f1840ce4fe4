#include <bit>

#include "base/arrow_status.h"
#include "base/threads/interrupt.h"
#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/spill.h"
#include "columns/typing/typing.h"
#include "input/database/driver.h"

namespace calve::input {
namespace {

constexpr int64_t kConvertedAheadBytes = 8 * kMiB;

// Moves down a column's choices as values turn up that do not fit.
struct TypeSurvey {
  std::string name;
  std::vector<Type> choices;
  std::string last_resort;  // Names the type in the message about a value that fits no choice.
  size_t chosen = 0;
  unsigned tags = 0;
  std::string first_misfit;
  columns::Digits digits;

  // Returns whether the choice changed, in which case earlier batches must be added again.
  bool Add(const arrow::ArrayData& column) {
    const size_t before = chosen;
    const columns::ByteStrings values(column);
    for (int64_t row = 0; row < column.length; ++row) {
      if (!columns::IsValid(column, row)) continue;
      const UntypedValue value(values[row]);
      tags |= 1U << value.tag();
      if (Fits(value)) continue;
      if (chosen == 0) first_misfit = value.Describe();
      if (++chosen == choices.size()) RefuseValue(name, value.Describe(), last_resort);
      row = -1;
    }
    return chosen != before;
  }

  Type Choose(Runtime& runtime) const {
    const Type& type = choices[chosen];
    if (type == kFittingDecimal) return digits.ToDecimal();
    if (chosen == 0 || (type.id != TypeId::kString && type.id != TypeId::kBinary)) return type;
    if (choices[0].id != TypeId::kUnknown) {
      runtime.Warn(Format("column '{}' holds {} against its declared type, so it becomes {}", name,
                          first_misfit, ToString(type)));
    } else if (std::popcount(tags) > 1) {
      runtime.Warn(Format("column '{}' holds values of several kinds, so it becomes {}", name,
                          ToString(type)));
    }
    return type;
  }

  bool Fits(const UntypedValue& value) {
    const Type& type = choices[chosen];
    if (type.id != TypeId::kDecimal || type.precision > 0) return !IsNull(value.As(type));
    if (!value.IsNumber()) return false;
    digits.Add(value.Text());
    return digits.FitDecimal();
  }
};

// Passes all rows to the surveys until no choice changes. Returns a stream of the same rows.
BatchStream SurveyRows(BatchStream rows, std::map<int, TypeSurvey>& surveys) {
  const auto spill = std::make_shared<columns::Spill>();
  columns::Spill::Run run;
  bool again = true;
  for (bool is_first_pass = true; std::exchange(again, false); is_first_pass = false) {
    for (bool is_first = true; const std::optional<Batch> batch = rows(); is_first = false) {
      CheckInterrupt();
      for (auto& [index, survey] : surveys)
        again |= survey.Add(*batch->columns[index]) && !is_first;
      if (is_first_pass) spill->Write(*batch, run);
    }
    rows = spill->Read(run);
  }
  return [spill, rows = std::move(rows)] { return rows(); };
}

// The choices for an inferred column of the table: its type, then the types it can be widened to.
std::vector<Type> WiderChoices(const Type& type) {
  if (type.id == TypeId::kDecimal) return {type, kFittingDecimal};
  if (type.IsNumber()) return {type, Primitive(TypeId::kDouble), kFittingDecimal};
  if (type.id == TypeId::kDate) return {type, Primitive(TypeId::kTimestamp)};
  return {};
}

Column Convert(const arrow::ArrayData& column, const Field& field) {
  if (field.type.id == TypeId::kUnknown && column.GetNullCount() == column.length)
    return columns::ColumnOfNulls(arrow::null(), column.length);
  columns::ColumnBuilder builder(field);
  const columns::ByteStrings values(column);
  for (int64_t row = 0; row < column.length; ++row) {
    if (!columns::IsValid(column, row)) {
      builder.AddNull();
      continue;
    }
    const UntypedValue untyped(values[row]);
    const Value value = untyped.As(field.type);
    if (IsNull(value))
      RefuseValue(field.name, untyped.Describe(), "the table's " + ToString(field.type));
    builder.Add(value);
  }
  return builder.Finish();
}

}  // namespace

RowStream ChooseTypes(DriverRows source, const SourceRequest& request, Runtime& runtime) {
  if (source.choices.empty()) return std::move(source.rows);
  auto& [schema, rows] = source.rows;
  std::map<int, Field> typed_fields;
  std::map<int, TypeSurvey> surveys;
  for (const auto& [index, choices] : source.choices) {
    const std::string& name = typed_fields[index].name = schema->field(index)->name();
    const Field* known = MatchField(request.table_columns, name);
    if (known == nullptr || !known->type.IsScalar()) {
      surveys[index] = {name, choices, "a decimal of 38 digits"};
    } else if (request.inferred_ids.contains(known->id) && !WiderChoices(known->type).empty()) {
      surveys[index] = {name, WiderChoices(known->type), "the table's " + ToString(known->type)};
    } else {
      typed_fields[index].type = known->type;
    }
  }
  if (!surveys.empty()) rows = SurveyRows(std::move(rows), surveys);
  for (const auto& [index, survey] : surveys) typed_fields[index].type = survey.Choose(runtime);

  for (const auto& [index, field] : typed_fields) {
    const arrow::Field typed(field.name, columns::ToArrow(field.type));
    schema = Unwrap(
        schema->SetField(index, columns::WithMetadata(typed, columns::kInferredKey, "true")));
  }
  auto convert = [typed_fields, next = std::move(rows)] {
    std::optional<Batch> batch = next();
    for (const auto& [index, field] : typed_fields) {
      if (batch) batch->columns[index] = Convert(*batch->columns[index], field);
    }
    return batch;
  };
  return {.schema = schema, .next = columns::ReadAhead(std::move(convert), kConvertedAheadBytes)};
}

}  // namespace calve::input
