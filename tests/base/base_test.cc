#include <gtest/gtest.h>

#include "base/arrow_status.h"
#include "base/compression.h"
#include "base/json.h"
#include "base/text.h"
#include "base/threads/cache.h"
#include "base/threads/pipeline.h"
#include "base/time/spelled_time.h"
#include "base/tokens.h"
#include "support/core.h"

namespace calve {
namespace {

using test::ErrorOf;

TEST(Text, SplitsQuotesAndEncodes) {
  EXPECT_EQ(Split("a,,b,", ','), (Strings{"a", "", "b", ""}));
  EXPECT_EQ(Split("", ','), Strings{""});
  EXPECT_EQ(Quote("it's", '\''), "'it''s'");
  EXPECT_EQ(QuoteJson("\"\n\t"), "\"\\\"\\n\\u0009\"");
  EXPECT_EQ(PercentEncode("a b/é~"), "a%20b%2F%C3%A9~");
  EXPECT_EQ(ToHex("\x01\xFE"), "01fe");
  EXPECT_EQ(FromHex("01Fe"), "\x01\xFE");
  EXPECT_EQ(FromHex("0g"), std::nullopt);
  EXPECT_EQ(ParseNumber<int>("+7"), 7);
  for (const char* text : {"", "+-7", "7 ", "2147483648"})
    EXPECT_FALSE(ParseNumber<int>(text)) << text;
}

TEST(Text, KnowsUnicode) {
  EXPECT_EQ(Lower("ÄZ\xFF"), "äz\xFF");
  EXPECT_EQ(FirstCodePoints("é🧊x", 2), "é🧊");
  EXPECT_EQ(DisplayWidth("a日本"), 5U);
  EXPECT_EQ(LineAndColumn("a\né b", 5), "line 2, column 3, near 'b'");
}

TEST(Calendar, CountsDaysFromTheEpoch) {
  EXPECT_EQ(FormatDate(11'017), "2000-03-01");
  EXPECT_EQ(FormatDate(-719'162), "0001-01-01");
  EXPECT_EQ(FormatDate(2'932'897), "+10000-01-01");
  EXPECT_EQ(FormatTimestamp(-1, kMicrosPerSecond), "1969-12-31T23:59:59.999999");
  EXPECT_EQ(ToDays({2000, 2, 29}), 11'016);
  EXPECT_EQ(ToDays({1900, 2, 29}), std::nullopt);
  for (int64_t days = INT32_MIN; days <= INT32_MAX; days += 1'000'003) {
    ASSERT_EQ(ToDays(ToCivil(days)), days);
    ASSERT_EQ(ParseMoment(FormatDate(days)).value().seconds, days * kSecondsPerDay);
  }
}

TEST(Calendar, ReadsSpelledDates) {
  const auto read = [](const char* text, DayOrder order = DayOrder::kUnknown) {
    const auto moment = ParseSpelledMoment(text, order);
    return moment ? FormatTimestamp(moment->seconds, 1) : "none";
  };
  EXPECT_EQ(read("2026-03-01 08:30+01:00"), "2026-03-01T07:30:00");
  EXPECT_EQ(read("2026/03/01 8:30 PM"), "2026-03-01T20:30:00");
  EXPECT_EQ(read("2026/03/01 12:05 AM"), "2026-03-01T00:05:00");
  EXPECT_EQ(read("20260301T083000Z"), "2026-03-01T08:30:00");
  EXPECT_EQ(read("Sun, 01 Mar 2026 08:30:00 GMT"), "2026-03-01T08:30:00");
  EXPECT_EQ(read("1.3.2026"), "2026-03-01T00:00:00");
  EXPECT_EQ(read("13/03/2026"), "2026-03-13T00:00:00");
  EXPECT_EQ(read("03/13/2026"), "2026-03-13T00:00:00");
  EXPECT_EQ(read("01/03/2026", DayOrder::kDayFirst), "2026-03-01T00:00:00");
  EXPECT_EQ(read("01/03/2026", DayOrder::kMonthFirst), "2026-01-03T00:00:00");
  for (const char* text : {"01/03/2026", "31.2.2026", "1.3.26", "2026-03-01 24:00", ""})
    EXPECT_EQ(read(text), "none") << text;
}

TEST(Tokens, DropQuotesAndComments) {
  std::vector<std::pair<Token::Kind, std::string>> tokens;
  for (const Token& token : Tokenize("a<=1.5e3 /* x /* y */ */ 'it''s' \"B c\" $q$'$q$ -- z"))
    tokens.emplace_back(token.kind, token.text);
  const decltype(tokens) expected = {
      {Token::kWord, "a"},      {Token::kSymbol, "<="},      {Token::kNumber, "1.5e3"},
      {Token::kString, "it's"}, {Token::kQuotedName, "B c"}, {Token::kString, "'"},
      {Token::kEnd, ""}};
  EXPECT_EQ(tokens, expected);
  EXPECT_STREQ(ErrorOf([] { Tokenize("a\n /* b"); }).what(),
               "syntax error at line 2, column 2, near '/* b': this comment never ends");
}

TEST(Compression, RoundTripsAndRefusesTruncatedInput) {
  std::string text;
  for (int i = 0; i < 30'000; ++i) text += std::to_string(i);
  const auto half = [](const std::string& bytes) { return bytes.substr(0, bytes.size() / 2); };
  for (const char* name : {"zstd", "snappy", "gzip", "brotli", "lz4"}) {
    const Codec codec = ParseCodec(name);
    const std::string packed = Compress({.codec = codec}, text);
    std::string out(text.size(), 0);
    Decompress(codec, packed, out);
    EXPECT_TRUE(out == text) << name;
    const Error error = ErrorOf([&] { Decompress(codec, half(packed), out); });
    EXPECT_EQ(error.kind(), kCorrupt) << name;
    EXPECT_TRUE(std::string_view(error.what()).starts_with("a block ")) << error.what();
  }
  const std::string gzip = Compress({.codec = Codec::kGzip}, text);
  const std::string zstd = Compress({.codec = Codec::kZstd}, text);
  EXPECT_TRUE(Gunzip(gzip + gzip) == text + text);
  EXPECT_TRUE(Unzstd(zstd) == text);
  EXPECT_TRUE(Inflate(Deflate(text)) == text);
  EXPECT_EQ(ErrorOf([&] { Gunzip(half(gzip)); }).kind(), kCorrupt);
  EXPECT_EQ(ErrorOf([&] { Unzstd(half(zstd)); }).kind(), kCorrupt);
  EXPECT_EQ(ErrorOf([&] { Inflate(half(Deflate(text))); }).kind(), kCorrupt);
  EXPECT_EQ(Crc32("123456789"), 0xCBF43926);
}

TEST(Messages, HoldNoTextOfLibraries) {
  const auto reading = [](const char* key) {
    return ErrorOf([&] {
      WithParseContext("f", [&] { RequireMember<int>(ParseJson(R"({"a": "1"})"), key); });
    });
  };
  EXPECT_STREQ(reading("b").what(), "f is damaged: it lacks the member 'b'");
  EXPECT_STREQ(reading("a").what(), "f is damaged: a value in its JSON has the wrong type or size");
  const auto failed =
      arrow::Status::Invalid("Invalid: no rows. Detail: Python exception: Traceback");
  EXPECT_STREQ(ErrorOf([&] { Check(failed); }).what(), "no rows");
}

TEST(Caches, LruEvictsTheLeastRecentlyUsed) {
  LruCache<int> cache(3);
  cache.Put("a", 1);
  cache.Put("b", 2);
  EXPECT_EQ(cache.Find("a"), 1);
  cache.Put("c", 3, 2);
  EXPECT_EQ(cache.Find("b"), std::nullopt);
  cache.Put("a", 4);
  EXPECT_EQ(cache.Find("c"), 3);
  EXPECT_EQ(cache.Find("a"), 4);
  cache.Put("larger than the cache", 5, 4);
  EXPECT_EQ(cache.Find("larger than the cache"), std::nullopt);
}

TEST(Caches, MakeAValueOnceUnlessThatFails) {
  struct Sized {
    int number;
    int64_t Memory() const { return 1; }
  };
  Cache<Sized> cache(100);
  EXPECT_THROW(cache.Get("a", []() -> Sized { Fail(kUnavailable, "not now"); }), Error);
  EXPECT_EQ(cache.Get("a", [] { return Sized{1}; })->number, 1);
  EXPECT_EQ(cache.Get("a", [] { return Sized{2}; })->number, 1);
}

// 100 jobs that together emit 0 to 299. Job number `failing` throws after its items.
Pipeline<int>::Jobs Counting(int failing) {
  return [failing, next = 0]() mutable -> Pipeline<int>::Job {
    if (next == 100) return nullptr;
    return [failing, job = next++](const Pipeline<int>::Emit& emit) {
      for (int i = 0; i < 3; ++i) emit((job * 3) + i, 1);
      if (job == failing) Fail(kCorrupt, "job {} failed", job);
    };
  };
}

TEST(Pipeline, KeepsTheOrderOfJobs) {
  for (const int64_t budget : {1, 10, 1000}) {
    Pipeline<int> pipeline(Counting(-1), 4, budget);
    for (int i = 0; i < 300; ++i) ASSERT_EQ(pipeline.Next(), i);
    EXPECT_EQ(pipeline.Next(), std::nullopt);
  }
}

TEST(Pipeline, ThrowsAfterTheItemsBeforeAFailure) {
  Pipeline<int> pipeline(Counting(5), 4, 10);
  for (int i = 0; i < 18; ++i) ASSERT_EQ(pipeline.Next(), i);
  EXPECT_STREQ(ErrorOf([&] { pipeline.Next(); }).what(), "job 5 failed");
}

}  // namespace
}  // namespace calve
