#include "input/database/choose_types.h"

#include <bit>

#include "base/arrow_status.h"
#include "base/threads/interrupt.h"
#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/column_builder.h"
#include "columns/spill.h"
#include "columns/typing/typing.h"
#include "input/database/untyped_value.h"

namespace calve::input {
namespace {

constexpr int64_t kReadAheadBytes = 8 * kMiB;

// Moves down a column's choices as values turn up that do not fit.
class TypeSurvey {
 public:
  // `last_resort` is for the message about a value that fits none of the choices.
  TypeSurvey(std::string name, std::vector<Type> choices, std::string last_resort)
      : name_(std::move(name)),
        choices_(std::move(choices)),
        last_resort_(std::move(last_resort)) {}

  // Returns whether the choice changed, in which case earlier batches must be added again.
  bool Add(const arrow::ArrayData& column) {
    const size_t before = chosen_;
    const columns::ByteStrings values(column);
    for (int64_t row = 0; row < column.length; ++row) {
      if (!columns::IsValid(column, row)) continue;
      const UntypedValue value(values[row]);
      tags_ |= 1U << value.tag();
      if (Fits(value)) continue;
      if (chosen_ == 0) first_misfit_ = value.Describe();
      if (++chosen_ == choices_.size()) RefuseValue(name_, value.Describe(), last_resort_);
      row = -1;
    }
    return chosen_ != before;
  }

  Type Choose(Runtime& runtime) const {
    const Type& type = choices_[chosen_];
    if (type == kFittingDecimal) return digits_.ToDecimal();
    if (chosen_ == 0 || (type.id != TypeId::kString && type.id != TypeId::kBinary)) return type;
    if (choices_[0].id != TypeId::kUnknown) {
      runtime.Warn(Format("column '{}' holds {} against its declared type, so it becomes {}", name_,
                          first_misfit_, ToString(type)));
    } else if (std::popcount(tags_) > 1) {
      runtime.Warn(Format("column '{}' holds values of several kinds, so it becomes {}", name_,
                          ToString(type)));
    }
    return type;
  }

 private:
  bool Fits(const UntypedValue& value) {
    const Type& type = choices_[chosen_];
    if (type.id != TypeId::kDecimal || type.precision > 0) return !IsNull(value.As(type));
    if (!value.IsNumber()) return false;
    digits_.Add(value.Text());
    return digits_.FitDecimal();
  }

  std::string name_;
  std::vector<Type> choices_;
  std::string last_resort_;
  size_t chosen_ = 0;
  unsigned tags_ = 0;
  std::string first_misfit_;
  columns::Digits digits_;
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
      surveys.try_emplace(index, name, choices, "a decimal of 38 digits");
    } else if (request.inferred_ids.contains(known->id) && !WiderChoices(known->type).empty()) {
      surveys.try_emplace(index, name, WiderChoices(known->type),
                          "the table's " + ToString(known->type));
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
  return {.schema = schema, .next = columns::ReadAhead(std::move(convert), kReadAheadBytes)};
}

}  // namespace calve::input
