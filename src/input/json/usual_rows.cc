#include <bit>

#include "base/byte_mask.h"
#include "input/json/row_parser.h"
#include "input/json/target.h"
#include "input/short_number.h"

// A parser of only that JSON which RowConverter would take without a note. Each function takes the
// position of what it reads, and returns the position after it, or nullptr for anything unusual.
// The text ends with a zero, at which every loop stops, and is padded.
namespace calve::input {
namespace {

// Sets the highest bit of the first byte that is below `limit`, and perhaps of later ones.
uint64_t FirstBelow(uint64_t word, uint8_t limit) { return (word - (kEachByte * limit)) & ~word; }

template <class Flag>
const char* FindFlagged(const char* at, const Flag& flag) {
  for (;; at += 8) {
    const uint64_t flags = flag(Load<uint64_t>(at)) & (kEachByte * 0x80);
    if (flags != 0) return at + (std::countr_zero(flags) / 8);
  }
}

const char* SkipSpace(const char* at) {
  while (*at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')) ++at;
  return at;
}

// Reads a string that has no escape.
const char* ReadText(const char* at, std::string_view& text) {
  if (*at++ != '"') return nullptr;
  const char* end = FindFlagged(at, [](uint64_t word) {
    return FirstBelow(word, ' ') | FirstBelow(word ^ (kEachByte * '"'), 1) |
           FirstBelow(word ^ (kEachByte * '\\'), 1);
  });
  text = {at, end};
  return *end == '"' ? end + 1 : nullptr;
}

// Returns the characters from '-' to '9'. An exponent is left behind, and so is unusual.
std::string_view NumberAt(const char* at) {
  return {at, FindFlagged(at, [](uint64_t word) {
            return FirstBelow(word, '-') | word | (word + (kEachByte * (0x7F - '9')));
          })};
}

const char* ReadLong(const char* at, Target& target) {
  const std::string_view token = NumberAt(at);
  ShortNumber number;
  if (!number.Parse(token)) {
    const auto longer = token.size() > 15 ? ParseNumber<int64_t>(token) : std::nullopt;
    if (!longer || token[size_t{token[0] == '-'}] == '0') return nullptr;
    number = {};
    number.digits = *longer;
  }
  target.builder.AddNumber(number.digits);
  return number.places == 0 && target.Tolerates(columns::kLongs) ? token.end() : nullptr;
}

const char* ReadDouble(const char* at, Target& target) {
  const std::string_view token = NumberAt(at);
  if (ShortNumber number; number.Parse(token)) {
    target.builder.AddNumber(number.ToDouble());
  } else {
    const auto longer = token.size() > 15 ? ParseNumber<double>(token) : std::nullopt;
    if (!longer || !IsShortest(*longer, token)) return nullptr;
    target.builder.AddNumber(*longer);
  }
  return target.Tolerates(columns::kLongs | columns::kFractions) ? token.end() : nullptr;
}

// Calls `read` for each of the items between `open` and `close`.
template <class Read>
const char* ReadItems(const char* at, char open, char close, const Read& read) {
  if (*at != open) return nullptr;
  at = SkipSpace(at + 1);
  if (*at == close) return at + 1;
  while ((at = read(at)) != nullptr) {
    at = SkipSpace(at);
    if (*at != ',') return *at == close ? at + 1 : nullptr;
    at = SkipSpace(at + 1);
  }
  return nullptr;
}

[[gnu::noinline]] const char* ReadStruct(const char* at, Target& target, int depth);
[[gnu::noinline]] const char* ReadList(const char* at, Target& target, int depth);

const char* ReadValue(const char* at, Target& target, int depth) {
  const auto has = [at](const char* four) { return Load<uint32_t>(at) == Load<uint32_t>(four); };
  if (*at == 'n') {
    target.builder.AddNull();
    return has("null") && !target.field.required ? at + 4 : nullptr;
  }
  std::string_view text;
  switch (target.field.type.id) {
    case TypeId::kString:
      at = ReadText(at, text);
      if (at == nullptr || !target.Tolerates(columns::kAllKinds)) return nullptr;
      target.builder.AddBytes(text, true);
      return at;
    case TypeId::kTimestamp:
    case TypeId::kTimestampTz:
      at = ReadText(at, text);
      return at != nullptr && target.AddIsoTime(text) ? at : nullptr;
    case TypeId::kLong:
      return ReadLong(at, target);
    case TypeId::kDouble:
      return ReadDouble(at, target);
    case TypeId::kBoolean:
      if (!target.Tolerates(columns::kBooleans) || !(has("true") || (has("fals") && at[4] == 'e')))
        return nullptr;
      target.builder.AddNumber(*at == 't');
      return at + (*at == 't' ? 4 : 5);
    case TypeId::kStruct:
      return target.Tolerates(columns::kObjects) ? ReadStruct(at, target, depth) : nullptr;
    case TypeId::kList:
      return target.Tolerates(columns::kArrays) ? ReadList(at, target, depth) : nullptr;
    default:
      return nullptr;
  }
}

const char* ReadList(const char* at, Target& target, int depth) {
  if (depth > kMostRowDepth) return nullptr;
  at = ReadItems(at, '[', ']',
                 [&](const char* item) { return ReadValue(item, target.children[0], depth + 1); });
  target.builder.EndNested();
  return at;
}

[[gnu::flatten]] const char* ReadStruct(const char* at, Target& target, int depth) {
  if (depth > kMostRowDepth) return nullptr;
  const int64_t slot = target.builder.size();
  Key** expected = &target.first_key;
  at = ReadItems(at, '{', '}', [&](const char* member) -> const char* {
    Key* key = *expected;
    if (key != nullptr && *member == '"' && key->Starts(member + 1)) {
      member += key->name.size() + 2;
    } else {
      std::string_view name;
      member = ReadText(member, name);
      if (member == nullptr) return nullptr;
      if (key == nullptr || key->name != name) key = *expected = target.FindKey(name);
    }
    member = SkipSpace(member);
    if (key == nullptr || key->target == nullptr || *member != ':') return nullptr;
    expected = &key->next;
    columns::ColumnBuilder& column = key->target->builder;
    if (column.size() > slot) return nullptr;
    if (column.size() < slot) column.Resize(slot);
    return ReadValue(SkipSpace(member + 1), *key->target, depth + 1);
  });
  for (const Target* child : target.required_children) {
    if (child->builder.size() <= slot) return nullptr;
  }
  target.builder.EndNested();
  return at;
}

void Clear(columns::ColumnBuilder& builder) {
  for (columns::ColumnBuilder& child : builder.children()) Clear(child);
  builder.Resize(0);
}

}  // namespace

bool AddUsualRows(JsonChunk& chunk, Target& root, int64_t most_rows) {
  std::string& text = chunk.text;
  text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
  const auto read_row = [&](const char* row) {
    return root.builder.size() < most_rows ? ReadStruct(row, root, 0) : nullptr;
  };
  const char* at = text.c_str();
  while (at != nullptr && *(at = SkipSpace(at)) != 0)
    at = *at == '[' ? ReadItems(at, '[', ']', read_row) : read_row(at);
  if (at == text.c_str() + text.size() && simdjson::validate_utf8(text)) return true;
  Clear(root.builder);
  return false;
}

}  // namespace calve::input
