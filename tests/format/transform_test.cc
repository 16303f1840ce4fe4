#include "format/schema/transform.h"

#include <gtest/gtest.h>

#include <tuple>

namespace calve {
namespace {

std::string Applied(const std::string& transform, const std::string& type_name,
                    const std::string& text) {
  const Type type = ParsePrimitive(type_name);
  const Transform parsed = ParseTransform(transform);
  return ToText(parsed.Apply(FromText(text, type), type), parsed.ResultType(type));
}

TEST(Transform, HashesAsTheSpecsExamples) {
  const std::vector<std::tuple<std::string, std::string, int32_t>> examples = {
      {"int", "34", 2017239379},
      {"long", "34", 2017239379},
      {"decimal(4,2)", "14.20", -500754589},
      {"date", "2017-11-16", -653330422},
      {"time", "22:31:08", -662762989},
      {"timestamp", "2017-11-16T22:31:08", -2047944441},
      {"timestamp", "2017-11-16T22:31:08.000001", -1207196810},
      {"timestamptz", "2017-11-16T14:31:08-08:00", -2047944441},
      {"timestamptz", "2017-11-16T14:31:08.000001-08:00", -1207196810},
      {"timestamp_ns", "2017-11-16T22:31:08", -2047944441},
      {"timestamp_ns", "2017-11-16T22:31:08.000001001", -1207196810},
      {"timestamptz_ns", "2017-11-16T14:31:08.000001001-08:00", -1207196810},
      {"string", "iceberg", 1210000089},
      {"uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7", 1488055340},
      {"fixed[4]", "00010203", -188683207},
      {"binary", "00010203", -188683207}};
  for (const auto& [type, text, hash] : examples) {
    EXPECT_EQ(Applied("bucket[2147483647]", type, text), std::to_string(hash & INT32_MAX)) << type;
  }
}

TEST(Transform, TruncatesAsTheSpecsExamples) {
  EXPECT_EQ(Applied("truncate[10]", "int", "1"), "0");
  EXPECT_EQ(Applied("truncate[10]", "int", "-1"), "-10");
  EXPECT_EQ(Applied("truncate[10]", "long", "-1"), "-10");
  EXPECT_EQ(Applied("truncate[50]", "decimal(4,2)", "10.65"), "10.50");
  EXPECT_EQ(Applied("truncate[3]", "string", "iceberg"), "ice");
  EXPECT_EQ(Applied("truncate[2]", "string", "é🧊x"), "é🧊");
  EXPECT_EQ(Applied("truncate[3]", "binary", "0102030405"), "010203");
}

TEST(Transform, RefusesToWrapAround) {
  EXPECT_THROW(Applied("truncate[10]", "int", "-2147483648"), Error);
}

TEST(Transform, CountsTimeDownwardsBeforeTheEpoch) {
  EXPECT_EQ(Applied("hour", "timestamp", "1969-12-31T23:30:00"), "-1");
  EXPECT_EQ(Applied("day", "timestamp_ns", "1969-12-31T23:59:59.999999999"), "1969-12-31");
  EXPECT_EQ(Applied("month", "date", "1969-12-31"), "-1");
  EXPECT_EQ(Applied("month", "date", "1970-01-01"), "0");
  EXPECT_EQ(Applied("year", "timestamptz", "1970-01-01T00:30:00+01:00"), "-1");
  EXPECT_EQ(Applied("year", "date", "+100000-01-01"), "98030");
}

TEST(Bounds, CutTextStaysValidAndAboveTheValue) {
  EXPECT_EQ(LowerBound("aé🧊z", true, 3), "aé🧊");
  EXPECT_EQ(UpperBound("abc", true, 3), "abc");
  EXPECT_EQ(UpperBound("abcd", true, 3), "abd");
  EXPECT_EQ(UpperBound("a\uD7FFz", true, 2), "a\uE000");
  EXPECT_EQ(UpperBound("a\U0010FFFFz", true, 2), "b");
  EXPECT_EQ(UpperBound("\U0010FFFF\U0010FFFFz", true, 2), std::nullopt);
  EXPECT_EQ(UpperBound("\x01\xFF\x07", false, 2), "\x02");
  EXPECT_EQ(UpperBound("\xFF\xFF\x07", false, 2), std::nullopt);
}

TEST(Bounds, DecodeAfterPromotion) {
  const auto promoted = [](const char* from, const char* text, const char* to) {
    const Type before = ParsePrimitive(from);
    return ToText(FromBytes(ToBytes(FromText(text, before), before), ParsePrimitive(to)),
                  ParsePrimitive(to));
  };
  EXPECT_EQ(promoted("int", "-5", "long"), "-5");
  EXPECT_EQ(promoted("float", "1.5", "double"), "1.5");
  EXPECT_EQ(promoted("decimal(5, 2)", "-1.28", "decimal(30,2)"), "-1.28");
  EXPECT_EQ(promoted("date", "1969-12-31", "timestamp"), "1969-12-31T00:00:00");
}

}  // namespace
}  // namespace calve
