#pragma once

#include <optional>
#include <string>

#include "sparkplug.pb.h"

namespace calve::ingest {

// Sparkplug's data types. The arrays follow the order of their elements' types.
enum DataType : uint32_t {
  kUnknownType,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloatType,
  kDoubleType,
  kBooleanType,
  kStringType,
  kDateTime,
  kText,
  kUuidType,
  kDataSet,
  kBytes,
  kFile,
  kTemplate,
  kInt8Array = 22,
  kBooleanArray = 32,
  kStringArray,
  kDateTimeArray,
};

// Returns the specification's name, such as "Int32".
std::string NameOfType(uint32_t type);
// Returns the type that the metric's value has to be, or kUnknownType if it could be several.
uint32_t EvidentTypeOf(const sparkplug::Metric& metric);
// Whether the metric has no value, or has one in a field that this type uses.
bool CanHaveType(const sparkplug::Metric& metric, uint32_t type);

// A metric's columns, each as JSON.
struct MetricValues {
  std::string value = "null";
  std::string text = "null";
  std::string quality;
  std::string properties = "null";
};
// A template's values leave out an instance's members, which are metrics of their own.
MetricValues ValuesOf(const sparkplug::Metric& metric, uint32_t type);

}  // namespace calve::ingest
