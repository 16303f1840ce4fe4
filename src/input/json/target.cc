#include "input/json/target.h"

#include <charconv>
#include <cmath>

#include "base/time/calendar.h"

namespace calve::input {

Target::Target(const Field& field, columns::ColumnBuilder& builder, table::FieldPath path,
               const ConversionRules& rules)
    : field(field), builder(builder), name(Join(path, ".")) {
  if (rules.guessed && rules.guessed->contains(path)) tolerated = rules.guessed->at(path);
  is_only_null = rules.only_null.contains(field.id);
  if (is_only_null) tolerated = 0;
  if (rules.inferred.contains(field.id) && (rules.has_nanos || !field.type.IsTimestamp()))
    widening = columns::RelatedKinds(field.type);
  children.reserve(field.type.fields.size());
  for (const Field& child : field.type.fields) {
    path.push_back(child.name);
    children.emplace_back(child, builder.children()[children.size()], path, rules);
    path.pop_back();
    if (child.required && child.write_default.empty())
      required_children.push_back(&children.back());
  }
}

Key* Target::FindKey(std::string_view key_name) {
  constexpr size_t kMostKnownKeys = 2 * kMostInferredFields;
  if (const auto found = keys.find(std::string(key_name)); found != keys.end())
    return &found->second;
  const Field* match = matcher.Match(key_name);
  if (match == nullptr && keys.size() >= kMostKnownKeys) return nullptr;
  Key key(key_name);
  if (match != nullptr) {
    key.target = &children[match - field.type.fields.data()];
    key.exact = match->name == key_name;
  }
  return &keys.emplace(key_name, std::move(key)).first->second;
}

bool Target::AddIsoTime(std::string_view text) {
  const bool has_zone = field.type.id == TypeId::kTimestampTz;
  const auto moment =
      has_zone || field.type.id == TypeId::kTimestamp ? ParseMoment(text) : std::nullopt;
  int64_t micros = 0;
  if (!moment || moment->has_offset != has_zone || moment->nanos % 1000 != 0 ||
      __builtin_mul_overflow(moment->seconds, kMicrosPerSecond, &micros) ||
      micros > INT64_MAX - kMicrosPerSecond) {
    return false;
  }
  builder.AddNumber(micros + (moment->nanos / 1000));
  return true;
}

bool IsShortest(double number, std::string_view token) {
  std::array<char, 32> buffer{};
  return std::string_view(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), number).ptr) ==
             token &&
         std::abs(number) < 1e15;
}

}  // namespace calve::input
