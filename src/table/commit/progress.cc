#include "table/commit/progress.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"

namespace calve::table {
namespace {

constexpr int kMostRanges = 32;

struct Range {
  uint64_t epoch;
  uint64_t first;
  uint64_t last;
};

std::vector<Range> ParseRanges(std::string_view text) {
  std::vector<Range> ranges;
  for (const std::string& range : Split(text, ',')) {
    const Strings parts = Split(range, ':');
    const Strings ends = Split(parts.back(), '-');
    const auto epoch = ParseNumber<uint64_t>(parts[0]);
    const auto first = ParseNumber<uint64_t>(ends[0]);
    const auto last = ParseNumber<uint64_t>(ends.back());
    if (epoch && first && last) ranges.push_back({*epoch, *first, *last});
  }
  return ranges;
}

}  // namespace

bool Progress::IsIn(const Properties& table) const {
  return std::ranges::any_of(ParseRanges(GetText(table, property)), [&](const Range& range) {
    return range.epoch == epoch && range.first <= number && number <= range.last;
  });
}

Properties Progress::AddedTo(const Properties& table) const {
  std::vector<Range> ranges = ParseRanges(GetText(table, property));
  const auto before = std::ranges::find_if(
      ranges, [&](const Range& range) { return range.epoch == epoch && range.last + 1 == number; });
  const Range extended{epoch, before == ranges.end() ? number : before->first, number};
  if (before != ranges.end()) ranges.erase(before);
  ranges.push_back(extended);
  Strings kept;
  for (size_t i = 0; i < ranges.size(); ++i) {
    const Range& range = ranges[i];
    const bool is_pinned = pinned.lower_bound(range.first) != pinned.upper_bound(range.last);
    if (is_pinned || i + kMostRanges >= ranges.size())
      kept.push_back(Format("{}:{}-{}", range.epoch, range.first, range.last));
  }
  return {{property, Join(kept, ",")}};
}

}  // namespace calve::table
