#include <simdjson.h>

#include "base/fail.h"
#include "columns/typing/typing.h"
#include "input/database/driver.h"

namespace calve::input {

using enum TypeId;

UntypedValue::UntypedValue(std::string_view stored) : bytes_(stored) {
  if (stored.empty() || static_cast<uint8_t>(stored[0]) >= kNumeral) return;
  tag_ = static_cast<Tag>(stored[0]);
  bytes_.remove_prefix(1);
}

Value UntypedValue::As(const Type& type) const {
  if (type.id == kBinary) return Text();
  if (tag_ == kBlob) return type.length > 0 && std::ssize(bytes_) == type.length ? Text() : Value{};
  if (type.id == kString) return IsNumber() || simdjson::validate_utf8(bytes_) ? Text() : Value{};
  if (tag_ == kText) return columns::Fit(Text(), Primitive(kString), type);
  if (tag_ == kNumeral) return type.IsNumber() ? columns::FitNumber(bytes_, type) : Value{};
  if (tag_ == kReal) return columns::Fit(Load<double>(bytes_.data()), Primitive(kDouble), type);
  const auto number = Load<int64_t>(bytes_.data());
  if (type.id == kBoolean && (number == 0 || number == 1)) return number == 1;
  return type.IsInteger() ? FromInteger(number, type)
                          : columns::Fit(number, Primitive(kLong), type);
}

std::string UntypedValue::Text() const {
  if (tag_ == kInteger) return std::to_string(Load<int64_t>(bytes_.data()));
  if (tag_ == kReal) return ToText(Load<double>(bytes_.data()), Primitive(kDouble));
  return std::string(bytes_);
}

std::string UntypedValue::Describe() const {
  if (IsNull(As(Primitive(kString)))) return "bytes that are not text";
  const std::string text = Text();
  const std::string_view start = FirstCodePoints(text, 60);
  return Format("{0}{1}{2}{0}", IsNumber() ? "" : "'", start, start == text ? "" : "…");
}

void RefuseValue(std::string_view column, std::string_view value, std::string_view type) {
  throw UnfitValue(Format("column '{}' holds {}, which does not fit {}; change that in the query, "
                          "or cast the column to VARCHAR",
                          column, value, type),
                   column);
}

}  // namespace calve::input
