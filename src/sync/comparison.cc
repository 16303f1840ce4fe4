#include "sync/comparison.h"

#include "base/threads/interrupt.h"
#include "columns/column.h"
#include "columns/keys/fingerprint.h"

namespace calve::sync {
namespace {

// A part takes about 60 bytes for each row.
constexpr int64_t kPartRows = 3'000'000;

Batch Subset(const Batch& batch, const std::vector<int32_t>& rows) {
  return std::ssize(rows) == batch.rows ? batch : table::RowsAt(batch.columns, rows);
}

}  // namespace

Comparison::Comparison(table::RowEditor& stored, const Fields& columns, BatchStream source,
                       const Expr& filter)
    : editor_(stored), source_(std::move(source)) {
  const int64_t count = 1 + (stored.StoredRows() / kPartRows);
  while (std::ssize(parts_) < count) parts_.push_back({columns::SavedBatches(16 * kMiB / count)});
  for (const BatchStream next = stored.Read(columns, filter);
       std::optional<Batch> batch = next();) {
    const Column addresses = std::move(batch->columns.back());
    batch->columns.pop_back();
    Batch entries = columns::FingerprintsOf(*batch);
    const auto rows = Split(entries);
    entries.columns.push_back(addresses);
    for (size_t p = 0; p < parts_.size(); ++p) {
      if (!rows[p].empty()) parts_[p].stored.Add(Subset(entries, rows[p]));
    }
    stored_rows_ += batch->rows;
  }
  BeginPart();
}

std::vector<std::vector<int32_t>> Comparison::Split(const Batch& fingerprints) const {
  std::vector<std::vector<int32_t>> rows(parts_.size());
  const columns::Numbers<uint64_t> bits(*fingerprints.columns[1]);
  for (int32_t row = 0; row < fingerprints.rows; ++row)
    rows[((bits[row] >> 32) * parts_.size()) >> 32].push_back(row);
  return rows;
}

void Comparison::BeginPart() {
  distinct_.emplace(2).Reserve(stored_rows_ / parts_.size() * 101 / 100);
  unmatched_.clear();
  numbers_.clear();
  for (const BatchStream next = parts_[part_].stored.Read(); std::optional<Batch> batch = next();) {
    batch->columns.pop_back();
    for (const uint32_t number : distinct_->Insert(*batch)) {
      if (number == unmatched_.size()) unmatched_.push_back(0);
      ++unmatched_[number];
      numbers_.push_back(number);
    }
  }
}

void Comparison::EndPart() {
  auto number = numbers_.begin();
  for (const BatchStream next = parts_[part_].stored.Read(); const auto batch = next();) {
    const columns::Numbers<int64_t> addresses(*batch->columns.back());
    for (int64_t row = 0; row < batch->rows; ++row) {
      if (unmatched_[*number++]-- > 0) editor_.Remove(addresses[row]);
    }
  }
  distinct_.reset();
}

std::optional<Batch> Comparison::Next() {
  while (distinct_) {
    CheckInterrupt();
    std::optional<Batch> batch = source_();
    if (!batch) {
      EndPart();
      if (++part_ == parts_.size()) break;
      source_ = spill_.Read(parts_[part_].source);
      BeginPart();
      continue;
    }
    if (part_ == 0) source_rows_ += batch->rows;
    if (stored_rows_ == 0) return batch;
    const Batch fingerprints = columns::FingerprintsOf(*batch);
    std::vector<std::vector<int32_t>> rows = Split(fingerprints);
    for (size_t p = part_ + 1; p < parts_.size(); ++p) {
      if (!rows[p].empty()) spill_.Write(Subset(*batch, rows[p]), parts_[p].source);
    }
    Mask is_new(batch->rows);
    for (const int32_t row : rows[part_]) is_new[row] = 1;
    for (const auto& [row, number] : distinct_->Find(fingerprints, is_new)) {
      if (unmatched_[number] == 0) continue;
      --unmatched_[number];
      is_new[row] = 0;
    }
    std::erase_if(rows[part_], [&](int32_t row) { return is_new[row] == 0; });
    if (!rows[part_].empty()) return Subset(*batch, rows[part_]);
  }
  return std::nullopt;
}

}  // namespace calve::sync
