#pragma once

#include <string>
#include <string_view>

#include "format/schema/value.h"

namespace calve::input {

// A view of a value whose column has no type yet. It is stored as a Tag byte and then the value,
// except that a kNumeral is decimal text with no tag.
class UntypedValue {
 public:
  enum Tag : char { kInteger, kReal, kText, kBlob, kNumeral };

  explicit UntypedValue(std::string_view stored);

  Tag tag() const { return tag_; }
  bool IsNumber() const { return tag_ != kText && tag_ != kBlob; }

  // Returns the same value in a primitive type, or null if anything would be lost.
  Value As(const Type& type) const;
  // A real is printed with the fewest digits that identify it, which are usually the ones typed in.
  std::string Text() const;
  // Returns a short form of the value for messages.
  std::string Describe() const;

 private:
  Tag tag_ = kNumeral;
  std::string_view bytes_;
};

// Fails because a value does not fit a type, and suggests a cast that keeps the value.
[[noreturn]] void RefuseValue(std::string_view column, std::string_view value,
                              std::string_view type);

}  // namespace calve::input
