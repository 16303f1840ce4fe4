#include "ingest/destination.h"

#include <span>

#include "base/blocking.h"
#include "ingest/ledger.h"

namespace calve::ingest {
namespace {

using Suspects = std::span<const Piece* const>;

InterruptScope Deadline(const RouteConfig& route) {
  return AnswerWithin(std::chrono::milliseconds(route.append.timeout_ms.value()), "the catalog");
}

std::optional<std::string> FaultOf(Suspects pieces, const TableMetadata* table,
                                   const RouteConfig& route) {
  CheckInterrupt();
  try {
    CheckRows(table, RowsOf({pieces.begin(), pieces.end()}, route), route.append);
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != kInvalid) throw;
    return error.what();
  }
}

void Bisect(Suspects pieces, const TableMetadata* table, const RouteConfig& route,
            std::map<const Piece*, std::string>& culprits) {
  const std::optional<std::string> fault = FaultOf(pieces, table, route);
  if (!fault) return;
  const size_t known = culprits.size();
  if (pieces.size() > 1) {
    Bisect(pieces.first(pieces.size() / 2), table, route, culprits);
    Bisect(pieces.subspan(pieces.size() / 2), table, route, culprits);
  }
  if (culprits.size() > known) return;
  // Of messages that fail only together, such as over their columns' names, the later one goes.
  const auto culprit = std::partition_point(
      pieces.begin(), pieces.end() - 1,
      [&](const Piece* const& last) { return !FaultOf({pieces.data(), &last + 1}, table, route); });
  culprits[*culprit] = *fault;
}

}  // namespace

Destination::Destination(const RouteConfig& route, const SpoolDirectory& spool)
    : route(route),
      runtime(*route.catalog.environment.runtime),
      router(route, spool.DirectoryOf(route.name)),
      letters(spool.DirectoryOf(route.name), runtime),
      ledger_property_(Format("calve.ingest.{}.{}", spool.id(), route.name)) {}

std::shared_ptr<Catalog> Destination::catalog() {
  std::unique_lock lock(mutex_);
  if (catalog_) return catalog_;
  lock.unlock();
  const InterruptScope deadline = Deadline(route);
  std::shared_ptr<Catalog> opened = route.open_catalog(route.catalog);
  lock.lock();
  return catalog_ = std::move(opened);
}

std::string Destination::WriteKeyOf(BatchId key) const {
  return Format("{}-{}-{}", route.append.write_key.empty() ? route.name : route.append.write_key,
                key.epoch, key.number);
}

AppendResult Destination::Append(const TableName& table, const std::vector<const Piece*>& pieces,
                                 BatchId key) {
  const auto ledger_of = [&](const TableMetadata& metadata) {
    return Ledger(GetText(metadata.properties, ledger_property_));
  };
  AppendOptions options = route.append;
  options.write_key = WriteKeyOf(key);
  options.was_written = [&](const TableMetadata& metadata) {
    return ledger_of(metadata).Holds(key);
  };
  options.table_properties = [&](const TableMetadata& metadata) {
    std::set<uint64_t> pinned;
    for (const LetterId& letter : letters.All()) pinned.insert(letter.number);
    Ledger ledger = ledger_of(metadata);
    ledger.Add(key, pinned);
    return Properties{{ledger_property_, ledger.ToString()}};
  };
  return AppendRows(*catalog(), table, RowsOf(pieces, route), options);
}

std::optional<Table> Destination::Find(const TableName& table) {
  const InterruptScope deadline = Deadline(route);
  return catalog()->FindTable(table);
}

std::map<const Piece*, std::string> Destination::FindCulprits(
    const TableName& table, const std::vector<const Piece*>& pieces) {
  std::map<const Piece*, std::string> culprits;
  std::optional<Table> found;
  try {
    found = Find(table);
  } catch (const Error& error) {
    if (error.retryable() || error.kind() == kInterrupted) throw;
    return culprits;
  }
  Bisect(pieces, found ? found->metadata.get() : nullptr, route, culprits);
  return culprits;
}

AppendResult Destination::Recall(const TableName& table, BatchId key) {
  const std::optional<Table> found = Find(table);
  if (!found) Fail(kNoSuchTable, "the rows were written, but table '{}' is gone", table.ToString());
  return {.table = table.ToString(),
          .commit = CommitResult{.table = *found,
                                 .snapshot = found->metadata->FindWrite(WriteKeyOf(key)),
                                 .already_committed = true}};
}

}  // namespace calve::ingest
