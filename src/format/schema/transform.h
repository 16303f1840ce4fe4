#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "format/schema/schema.h"
#include "format/schema/value.h"

namespace calve::inline format {

// Turns a column's value into a partition value or a sort key. Periods count from 1970. kVoid
// always gives null: version 1 drops a partition field by making its transform void.
struct Transform {
  enum Kind { kIdentity, kBucket, kTruncate, kYear, kMonth, kDay, kHour, kVoid, kUnknown };

  Kind kind = kIdentity;
  int parameter = 0;  // The number of buckets, or the width.
  std::string name;   // Of kUnknown.

  bool IsTemporal() const { return kind >= kYear && kind <= kHour; }
  bool Accepts(const Type& source) const;
  Type ResultType(const Type& source) const;

  Value Apply(const Value& value, const Type& source) const;
  // Like Apply, for the types held as int64_t, without the cost of a Value.
  int64_t ApplyToInteger(int64_t value, const Type& source) const;

  // A result as people read it in a path, such as "2024-03" for a month.
  std::string ToText(const Value& result, const Type& result_type) const;

  bool operator==(const Transform&) const = default;
};

// The spec's hash of a value that is not null, from which its bucket follows.
int32_t HashOf(const Value& value, const Type& type);

// The spec's spelling, such as "bucket[16]". Any other makes a kUnknown.
Transform ParseTransform(std::string_view text);
std::string ToString(const Transform& transform);

}  // namespace calve::inline format
