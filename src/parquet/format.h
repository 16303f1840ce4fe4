#pragma once

#include <cstdint>
#include <string_view>

// The numbers of parquet.thrift.
namespace calve::parquet {

constexpr std::string_view kMagic = "PAR1";

enum class Physical { kBoolean, kInt32, kInt64, kInt96, kFloat, kDouble, kByteArray, kFixed };

// Arrow decodes the others.
enum class Encoding { kPlain = 0, kPlainDictionary = 2, kRle = 3, kRleDictionary = 8 };

enum class PageType { kData = 0, kIndex = 1, kDictionary = 2, kDataV2 = 3 };

// A repetition or definition level. Types nest at most kMostNesting deep, so a byte holds it.
using Level = uint8_t;

}  // namespace calve::parquet
