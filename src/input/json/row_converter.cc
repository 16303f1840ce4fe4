#include "input/json/row_converter.h"

#include <arrow/array/data.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "columns/variant/json.h"
#include "input/json/row_parser.h"
#include "input/json/target.h"

namespace calve::input {
namespace {

using enum TypeId;

constexpr size_t kMostNotices = 1000;
constexpr size_t kMostReasons = 10;
// Sparse rows become as wide as the table, so batches are limited in cells. A long `fixed` counts
// as many, since even its nulls take all of its length.
constexpr int64_t kMostCells = 1 << 20;
constexpr int64_t kCellBytes = 64;

// Why a field's value is left out.
constexpr const char* kNoColumn = "there is no column for it";
constexpr const char* kNoName = "it has no name";
constexpr const char* kRepeated = "it comes twice in one object";
constexpr const char* kNoMapKey = "its name does not parse as a key of the map";

class RowConverter {
 public:
  RowConverter(const Fields& columns, const ConversionRules& rules)
      : rules_(rules),
        row_{.type = StructOf(columns)},
        builder_(row_),
        root_(row_, builder_, {}, rules) {
    int64_t cells = 1;
    ForEachField(columns, [&](const Field& field, const std::string&) {
      cells += 1 + (field.type.length / kCellBytes);
    });
    batch_rows_ = std::max<int64_t>(1, kMostCells / cells);
  }

  void Convert(JsonChunk& chunk, const EmitBatch& emit) {
    const auto flush = [&] {
      const Column rows = builder_.Finish();
      emit({.rows = rows->length, .columns = rows->child_data}, std::exchange(report_, {}));
    };
    const auto add = [&](JsonObject row) {
      reasons_.clear();
      AddStruct(row, root_, 0);
      if (!reasons_.empty()) report_.rows.push_back({parser_.RowText(), Join(reasons_, "; ")});
      if (builder_.size() >= batch_rows_) flush();
    };
    if (!AddUsualRows(chunk, root_, batch_rows_)) parser_.ForEachRow(chunk, add);
    if (builder_.size() > 0) flush();
  }

 private:
  [[gnu::always_inline]] void Add(JsonValue value, Target& target, int depth) {
    if (!AddUsual(value, target)) AddAny(value, target, depth);
  }

  void AddAny(JsonValue value, Target& target, int depth) {
    const char first = FirstCharacter(value);
    if (target.field.type.id == kVariant && first != 'n') return AddVariant(value, target);
    if (first != '{' && first != '[') return AddScalar(ReadScalar(value), target);
    CheckDepth(depth);
    if ((target.tolerated & (first == '{' ? columns::kObjects : columns::kArrays)) == 0)
      throw WrongGuess(target.is_only_null);
    const format::TypeId type = target.field.type.id;
    if (first == '{' && type == kStruct) return AddStruct(value.get_object(), target, depth);
    if (first == '{' && type == kMap) return AddMap(value.get_object(), target, depth);
    if (first == '[' && type == kList) {
      for (auto item : value.get_array()) Add(item.value(), target.children[0], depth + 1);
      return target.builder.EndNested();
    }
    const char* start = value.raw_json_token().data();
    SkipValue(value, depth);
    const std::string text = parser_.TextAt(start);
    if (type == kString) return target.builder.AddBytes(text);
    const Value shape = target.field.type.IsSpatial() ? FromText(text, target.field.type) : Value();
    IsNull(shape) ? AddFailure(text, target) : target.builder.Add(shape);
  }

  void AddVariant(JsonValue value, Target& target) {
    variant_.Clear();
    columns::AddJson(value, variant_);
    target.builder.AddVariant(variant_.metadata(), variant_.value());
    if (const auto& key = variant_.repeated_key()) NoteIgnored(target, *key, kRepeated);
  }

  // The fast path, for a value that needs no conversion. If it returns false, the value is unread.
  [[gnu::always_inline]] static bool AddUsual(JsonValue& value, Target& target) {
    columns::ColumnBuilder& builder = target.builder;
    const std::string_view token = value.raw_json_token();
    const auto is_plain_text = [&] {
      return token.size() >= 2 && token[0] == '"' && token.back() == '"' && !HasEscape(token);
    };
    int64_t integer = 0;
    double number = 0;
    bool flag = false;
    switch (target.field.type.id) {
      case kString:
        if (!target.Tolerates(columns::kAllKinds) || !is_plain_text()) return false;
        builder.AddBytes(token.substr(1, token.size() - 2), true);
        return true;
      case kTimestamp:
      case kTimestampTz:
        return is_plain_text() && target.AddIsoTime(token.substr(1, token.size() - 2));
      case kLong:
        if (!target.Tolerates(columns::kLongs) ||
            value.get_int64().get(integer) != simdjson::SUCCESS)
          return false;
        builder.AddNumber(integer);
        return true;
      case kBoolean:
        if (!target.Tolerates(columns::kBooleans) ||
            value.get_bool().get(flag) != simdjson::SUCCESS)
          return false;
        builder.AddNumber(flag);
        return true;
      case kDouble:
        // A normal double keeps any 15 digits. A longer number must be the double's shortest form.
        if (!target.Tolerates(columns::kLongs | columns::kFractions) ||
            value.get_double().get(number) != simdjson::SUCCESS ||
            !((token.size() <= 15 && std::isnormal(number)) || IsShortest(number, token)))
          return false;
        builder.AddNumber(number);
        return true;
      default:
        return false;
    }
  }

  void AddScalar(const Scalar& scalar, Target& target) {
    const Type& type = target.field.type;
    columns::ColumnBuilder& builder = target.builder;
    if (scalar.kind == Scalar::kNull ||
        (scalar.IsNan() && !type.IsFloating() && (target.tolerated & columns::kNans) != 0)) {
      if (target.field.required)
        Fail(kInvalid, "column '{}' is required, but the row has null in it", target.name);
      return builder.AddNull();
    }
    const bool is_string = scalar.kind == Scalar::kString;
    if (is_string && target.AddIsoTime(scalar.text)) return;
    if (target.tolerated != columns::kAllKinds && (KindOf(scalar) & ~target.tolerated) != 0)
      throw WrongGuess(target.is_only_null);
    if (type.id == kString) return builder.AddBytes(scalar.text);
    const Converted converted = input::Convert(scalar, type);
    if ((IsNull(converted.value) || converted.rounded) && (KindOf(scalar) & target.widening) != 0)
      throw WrongGuess(true);
    if (IsNull(converted.value))
      return AddFailure(is_string ? QuoteJson(scalar.text) : scalar.text, target);
    builder.Add(converted.value);
    if (!converted.rounded) return;
    if (rules_.strict)
      Fail(kInvalid, "{} is finer than column '{}', which keeps microseconds",
           columns::Excerpt(scalar.text), target.name);
    Note(ConversionReport::kRounding, target.name, [&] {
      return Format("column '{}' keeps microseconds, so finer digits are dropped, as from {}",
                    target.name, columns::Excerpt(scalar.text));
    });
  }

  void AddFailure(std::string_view shown, Target& target) {
    const auto finding = [&] {
      return Format("{} does not parse as {} for column '{}'", columns::Excerpt(shown),
                    ToString(target.field.type), target.name);
    };
    if (target.field.required) Fail(kInvalid, "{}, which is required", finding());
    if (rules_.strict) throw Error(kInvalid, finding());
    target.builder.AddNull();
    ++report_.parse_failures;
    Note(ConversionReport::kParseFailure, target.name, finding, ", and is written as null");
  }

  void AddMap(JsonObject object, Target& target, int depth) {
    std::set<std::string> seen;
    ForEachMember(object, [&](std::string_view key, JsonValue value) {
      Target& keys = target.children[0];
      const Value typed = input::Convert({Scalar::kString, key}, keys.field.type).value;
      if (IsNull(typed) || !seen.insert(format::KeyOf({typed})).second)
        return Ignore(target, key, value, depth, IsNull(typed) ? kNoMapKey : kRepeated);
      keys.builder.Add(typed);
      Add(value, target.children[1], depth + 1);
    });
    target.builder.EndNested();
  }

  void AddStruct(JsonObject object, Target& target, int depth) {
    const int64_t slot = target.builder.size();
    Key** expected = &target.first_key;
    for (simdjson::ondemand::field member : object) {
      const bool is_expected = *expected != nullptr && (*expected)->Starts(member.key().raw());
      const std::string_view name = is_expected ? (*expected)->name : KeyOf(member);
      if (!is_expected && (*expected == nullptr || (*expected)->name != name))
        *expected = target.FindKey(name);
      Key* key = *expected;
      if (key != nullptr) expected = &key->next;
      if (key == nullptr || key->target == nullptr) {
        if (rules_.guessed) throw WrongGuess();
        Ignore(target, name, member.value(), depth, name.empty() ? kNoName : kNoColumn);
        continue;
      }
      Target& child = *key->target;
      if (child.builder.size() != slot) [[unlikely]] {
        if (child.builder.size() > slot && !Displaces(*key, target)) {
          Ignore(target, name, member.value(), depth, kNoColumn);
          continue;
        }
        child.builder.Resize(slot);
      }
      child.filled_by = key;
      Add(member.value(), child, depth + 1);
    }
    for (const Target* child : target.required_children) {
      if (child->builder.size() <= slot)
        Fail(kInvalid, "column '{}' is required, but the row lacks it", child->name);
    }
    target.builder.EndNested();
  }

  // Whether `key` replaces the value that its field already has in this row. A key with the field's
  // exact name wins, and otherwise the later key.
  bool Displaces(const Key& key, const Target& parent) {
    const Key& earlier = *key.target->filled_by;
    if (rules_.guessed && &earlier != &key) throw WrongGuess();
    if (earlier.exact && !key.exact) return false;
    NoteIgnored(parent, earlier.name, earlier.name == key.name ? kRepeated : kNoColumn);
    return true;
  }

  void Ignore(const Target& parent, std::string_view name, JsonValue value, int depth,
              const char* why) {
    NoteIgnored(parent, name, why);
    SkipValue(value, depth + 1);
  }

  void NoteIgnored(const Target& parent, std::string_view name, const char* why) {
    const std::string path = (parent.name.empty() ? "" : parent.name + ".") + std::string(name);
    if (rules_.needs_every_field)
      Fail(kInvalid, "the field '{}' would lose a value, as {}", columns::Excerpt(path), why);
    Note(ConversionReport::kIgnoredField, path,
         [&] { return Format("the field '{}' is left out, as {}", columns::Excerpt(path), why); });
  }

  template <class Describe>
  void Note(ConversionReport::Kind kind, const std::string& field, const Describe& describe,
            const char* outcome = "") {
    if (rules_.keeps_lossy_rows && reasons_.size() < kMostReasons)
      reasons_.push_back(describe() + outcome);
    if (noted_.size() >= kMostNotices || !noted_.emplace(kind, field).second) return;
    report_.notices.push_back({kind, field, parser_.RowFileAndLine(), describe(), outcome});
  }

  const ConversionRules& rules_;
  const Field row_;
  columns::ColumnBuilder builder_;
  Target root_;
  int64_t batch_rows_;
  RowParser parser_;
  VariantBuilder variant_;
  ConversionReport report_;
  Strings reasons_;  // Why the row at hand is a reject.
  std::set<std::pair<ConversionReport::Kind, std::string>> noted_;
};

// Converters are costly to make and learn the rows' keys, so they are used again.
struct ConverterPool {
  const Fields columns;
  const ConversionRules rules;
  std::mutex mutex;
  std::vector<std::unique_ptr<RowConverter>> idle;
};

}  // namespace

void ConversionReport::Add(const ConversionReport& later) {
  parse_failures += later.parse_failures;
  for (const Notice& notice : later.notices) {
    const auto same = [&](const Notice& other) {
      return other.kind == notice.kind && other.field == notice.field;
    };
    if (notices.size() < kMostNotices && std::ranges::none_of(notices, same))
      notices.push_back(notice);
  }
}

ChunkConverter MakeConverter(const Fields& columns, const ConversionRules& rules) {
  const auto pool = std::make_shared<ConverterPool>(columns, rules);
  return [pool](JsonChunk& chunk, const EmitBatch& emit) {
    std::unique_lock lock(pool->mutex);
    auto& idle = pool->idle;
    if (idle.empty()) idle.push_back(std::make_unique<RowConverter>(pool->columns, pool->rules));
    std::unique_ptr<RowConverter> converter = std::move(idle.back());
    idle.pop_back();
    lock.unlock();
    converter->Convert(chunk, emit);
    lock.lock();
    idle.push_back(std::move(converter));
  };
}

}  // namespace calve::input
