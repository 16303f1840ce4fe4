#include "ingest/ledger.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"

namespace calve::ingest {

Ledger::Ledger(std::string_view text) {
  for (const std::string& run : Split(text, ',')) {
    const Strings parts = Split(run, ':');
    const Strings range = Split(parts.back(), '-');
    const auto epoch = ParseNumber<uint64_t>(parts[0]);
    const auto first = ParseNumber<uint64_t>(range[0]);
    const auto last = ParseNumber<uint64_t>(range.back());
    if (epoch && first && last) runs_.push_back({*epoch, *first, *last});
  }
}

std::string Ledger::ToString() const {
  Strings runs;
  for (const Run& run : runs_) runs.push_back(Format("{}:{}-{}", run.epoch, run.first, run.last));
  return Join(runs, ",");
}

bool Ledger::Holds(BatchId batch) const {
  return std::ranges::any_of(runs_, [&](const Run& run) {
    return run.epoch == batch.epoch && run.first <= batch.number && batch.number <= run.last;
  });
}

void Ledger::Add(BatchId batch, const std::set<uint64_t>& pinned) {
  constexpr int kMostRuns = 32;
  const auto before = std::ranges::find_if(runs_, [&](const Run& run) {
    return run.epoch == batch.epoch && run.last + 1 == batch.number;
  });
  const Run extended{batch.epoch, before == runs_.end() ? batch.number : before->first,
                     batch.number};
  if (before != runs_.end()) runs_.erase(before);
  runs_.push_back(extended);
  const auto old_end = runs_.end() - std::min<int64_t>(kMostRuns, std::ssize(runs_));
  const auto is_free = [&](const Run& run) {
    return pinned.lower_bound(run.first) == pinned.upper_bound(run.last);
  };
  runs_.erase(std::remove_if(runs_.begin(), old_end, is_free), old_end);
}

}  // namespace calve::ingest
