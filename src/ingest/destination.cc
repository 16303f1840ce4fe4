#include "ingest/destination.h"

#include <algorithm>

#include "db/blocking.h"
#include "ingest/message_columns.h"
#include "table/define/merge_fields.h"

namespace calve::ingest {
namespace {

constexpr const char* kCreatorProperty = "calve.created-by-route";
constexpr const char* kRouteEntry = "calve.route";

// Returns why the table would refuse the fragments, if it would.
using FaultFinder = std::function<std::optional<std::string>(FragmentSpan)>;

void Bisect(FragmentSpan fragments, const FaultFinder& fault_of, BadFragments& bad) {
  const std::optional<std::string> fault = fault_of(fragments);
  if (!fault) return;
  const size_t known = bad.size();
  if (fragments.size() > 1) {
    Bisect(fragments.first(fragments.size() / 2), fault_of, bad);
    Bisect(fragments.subspan(fragments.size() / 2), fault_of, bad);
  }
  if (bad.size() > known) return;
  // If messages fail only together, as when their column names clash, the later one is blamed.
  const auto blamed = std::partition_point(
      fragments.begin(), fragments.end() - 1,
      [&](const Fragment* const& last) { return !fault_of({fragments.data(), &last + 1}); });
  bad[*blamed] = *fault;
}

// Returns when the table's rows last changed, or a later time if its history no longer tells.
int64_t LastChangeMs(const TableMetadata& table) {
  int64_t changed_ms = 0;
  for (const Snapshot* snapshot : table.Ancestry(table.CurrentSnapshot())) {
    const Properties summary = snapshot->Summary();

    changed_ms = snapshot->timestamp_ms;
    if (!summary.contains(kOffsetsOnlyEntry) && GetText(summary, "operation") != "replace") break;
    if (!snapshot->parent_id) return 0;
  }
  return changed_ms;
}

}  // namespace

Destination::Destination(const RouteConfig& route, const SpoolDirectory& spool, bool is_service)
    : route(route),
      runtime(*route.catalog.environment.runtime),
      directory(spool.DirectoryOf(route.name)),
      progress_property(Format("calve.ingest.{}.{}", spool.id(), route.name)),
      payload(MakePayload({route, schemas, directory, is_service})) {}

InterruptScope Destination::Deadline() const {
  return db::AnswerWithin(std::chrono::milliseconds(route.append.timeout_ms.value()),
                          "the catalog");
}

maintain::UpkeepOptions Destination::upkeep() {
  return {.runtime = route.catalog.environment.runtime,
          .catalog = [this] { return catalog(); },
          .name_of = [this](const std::string& table) { return router.TableOf(table); },
          .find_companion = input::FindRejectsTable,
          .creator_property = kCreatorProperty,
          .snapshot_mark = {kRouteEntry, route.name},
          .compacts = route.compacts,
          .is_mirror = route.IsKeyed(),
          .expires_own = route.expires_own,
          .expiry = route.expiry};
}

std::shared_ptr<Catalog> Destination::catalog() {
  std::unique_lock lock(mutex_);
  if (catalog_) return catalog_;
  lock.unlock();
  const InterruptScope deadline = Deadline();
  std::shared_ptr<Catalog> opened = route.open_catalog(route.catalog);
  lock.lock();
  return catalog_ = std::move(opened);
}

std::optional<Table> Destination::FindTable(const TableName& name) {
  const InterruptScope deadline = Deadline();
  return catalog()->FindTable(name);
}

input::Provenance Destination::provenance() const {
  return {.of_new_table = {{kCreatorProperty, route.name},
                           {"write.metadata.previous-versions-max", "10"}},
          .of_snapshot = {{kRouteEntry, route.name}}};
}

input::AppendOptions Destination::OptionsFor(const TableName& name, FragmentSpan fragments) {
  input::AppendOptions options = route.append;
  options.provenance = provenance();
  Strings& key = options.key.columns;
  std::set<std::string_view> seen = {""};
  for (const Fragment* fragment : fragments) {
    if (!seen.insert(fragment->schema).second) continue;
    const RowSchema& schema = schemas.Get(fragment->schema);
    table::RefuseBytesForText(options.json.schema, schema.columns);
    table::MergeFields(options.json.schema, schema.columns, true);
    if (key.empty()) key = schema.key;
    if (route.append.key.columns.empty() && !schema.key.empty() &&
        !std::ranges::is_permutation(key, schema.key))
      Fail(kInvalid, "the events' key is ({}), but was ({}) before", Join(schema.key, ", "),
           Join(key, ", "));
  }
  table::MergeFields(options.json.schema, MessageColumnTypes(route), true);
  if (!key.empty() || !route.IsKeyed()) return options;
  // Only a truncation comes without a key.
  if (const std::optional<Table> table = FindTable(name)) {
    const Schema& schema = table->metadata->CurrentSchema();
    for (const int id : schema.identifier_field_ids) key.push_back(PathOf(schema.fields, id));
  }
  if (key.empty()) Fail(kInvalid, "neither the events nor the table have a key; set key_columns");
  return options;
}

void Destination::CheckReplayOrder(const TableName& name, FragmentSpan fragments) {
  if (!route.IsKeyed() || route.replay_overwrites) return;
  // Deletes have no place in the order.
  const auto may_delete = [](const Fragment* each) {
    return Contains(each->json, table::kDeletedColumn);
  };
  if (!route.append.key.order_column.empty() && route.payload != PayloadKind::kDebezium &&
      std::ranges::none_of(fragments, may_delete))
    return;
  if (!changed_ms_.contains(name.name)) {
    const std::optional<Table> table = FindTable(name);
    changed_ms_[name.name] = table ? LastChangeMs(*table->metadata) : 0;
  }
  if (changed_ms_[name.name] < std::ranges::min(fragments, {}, &Fragment::arrived_ms)->arrived_ms)
    return;
  Fail(kUnsupported,
       "table '{}' has changed since these rows came, so they could replace newer rows or bring "
       "back deleted ones; replay with --overwrite if they should, or send current rows and drop "
       "these",
       name.ToString());
}

BadFragments Destination::FindBadFragments(const TableName& name, FragmentSpan fragments) {
  std::optional<Table> table;
  try {
    table = FindTable(name);
  } catch (const Error& error) {
    if (IsTransient(error)) throw;
    return {};
  }
  const auto fault_of = [&](FragmentSpan some) -> std::optional<std::string> {
    CheckInterrupt();
    try {
      input::CheckRows(
          table && !table::IsUnfinished(*table->metadata) ? table->metadata.get() : nullptr,
          InputOf(some, route), OptionsFor(name, some));
      return std::nullopt;
    } catch (const Error& error) {
      if (error.kind() != kInvalid) throw;
      return error.what();
    }
  };
  BadFragments bad;
  Bisect(fragments, fault_of, bad);
  return bad;
}

}  // namespace calve::ingest
