#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "format/schema/value.h"

namespace calve::input {

// A value whose column has no type yet. It is stored as a tag and then the value, or as a decimal
// number spelled out.
class LooseValue {
 public:
  enum Tag : char { kInteger, kReal, kText, kBlob, kNumeral };

  explicit LooseValue(std::string_view stored);

  Tag tag() const { return tag_; }
  bool IsNumber() const { return tag_ != kText && tag_ != kBlob; }

  // The same value in a primitive type, or null if anything would be lost.
  Value As(const Type& type) const;
  // A real has the fewest digits that give it back, which are those that somebody typed.
  std::string Text() const;
  // For messages.
  std::string Describe() const;

 private:
  Value NumberAs(const Type& type) const;

  Tag tag_ = kNumeral;
  std::string_view bytes_;
};

// Fails, naming a cast that keeps the value.
[[noreturn]] void RefuseValue(std::string_view column, std::string_view value,
                              std::string_view type);

}  // namespace calve::input
