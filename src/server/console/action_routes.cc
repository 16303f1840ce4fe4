#include "columns/column.h"
#include "console/console.h"
#include "inspect/inspect.h"
#include "maintain/maintain.h"
#include "server/console/confined_catalog.h"
#include "server/routes.h"
#include "table/define/refs.h"
#include "table/write/retype.h"

// The console's actions. With "preview" in its body, one on a table only says what it would do.
namespace calve::server {
namespace {

bool IsPreview(const Call& call) { return call.body.at("preview"); }

const Snapshot& SnapshotIn(const Call& call, const TableMetadata& table) {
  const auto id = ParseNumber<int64_t>(call.body.at("snapshot").get<std::string>());
  if (!id) Fail(kInvalid, "a snapshot's id is a number");
  return *table::SnapshotById(table, *id);
}

void CommitMetadata(ConfinedCatalog& catalog, const TableName& name,
                    const std::function<Commit(const TableMetadata&)>& define) {
  table::CommitChange(catalog, name, table::PlanMetadataChange(catalog, name, define), {});
}

// An admin of some namespaces could otherwise give itself all of them.
Principals& PrincipalsFor(const Call& call) {
  if (!call.principal.namespaces.empty() || call.principal.is_anonymous)
    Fail(kDenied, "only an admin of all namespaces who has logged in manages principals");
  return call.context.principals;
}

}  // namespace

net::ServerReply MaintainTable(Call& call) {
  ConfinedCatalog catalog(call);
  const TypedRows rows = maintain::Maintain(catalog, call.name, {.dry_run = IsPreview(call)});
  if (!IsPreview(call)) {
    const Json result = console::ToJson(rows, SIZE_MAX);
    call.Record("maintain", call.name, "", catalog.snapshot_id);
    return JsonReply(result);
  }
  // A dry run has a row for each file: its action, its name and its bytes.
  std::map<std::string, std::pair<int64_t, int64_t>> totals;
  while (const std::optional<Batch> batch = rows.next()) {
    for (int64_t row = 0; row < batch->rows; ++row) {
      auto& [count, bytes] =
          totals[std::get<std::string>(columns::ValueAt(*batch->columns[0], row))];
      ++count;
      if (columns::IsValid(*batch->columns[2], row))
        bytes += std::get<int64_t>(columns::ValueAt(*batch->columns[2], row));
    }
  }
  Json steps = Json::array();
  for (const auto& [action, total] : totals)
    steps.push_back({{"action", action}, {"count", total.first}, {"bytes", total.second}});
  return JsonReply(steps);
}

net::ServerReply TagSnapshot(Call& call) {
  ConfinedCatalog catalog(call);
  const std::string tag =
      NameIn({}, std::string(Trim(call.body.at("name").get<std::string>()))).name;
  const auto define = [&](const TableMetadata& base) {
    if (base.refs.contains(tag)) Fail(kInvalid, "the table has a branch or tag '{}' already", tag);
    return table::SetRef(base, tag, {.snapshot_id = SnapshotIn(call, base).id, .is_branch = false});
  };
  catalog::RequireRef(catalog.LoadTable(call.name), tag);
  CommitMetadata(catalog, call.name, define);
  call.Record("tag", call.name,
              Format("{} on {}", tag, call.body.at("snapshot").get<std::string>()));
  return NoContent();
}

net::ServerReply RollBackTable(Call& call) {
  ConfinedCatalog catalog(call);
  const auto head_of = [](const TableMetadata& base) {
    return std::to_string(base.SnapshotIdAt(kMainBranch).value_or(0));
  };
  if (IsPreview(call)) {
    const Table table = catalog.LoadTable(call.name);
    const TableMetadata& base = *table.metadata;
    const Snapshot& target = SnapshotIn(call, base);
    const auto kept = base.Ancestry(&target);
    const std::set<const Snapshot*> shared(kept.begin(), kept.end());
    const auto undone =
        std::ranges::count_if(base.Ancestry(base.CurrentSnapshot()),
                              [&](const Snapshot* each) { return !shared.contains(each); });
    return JsonReply({{"head", head_of(base)},
                      {"undone", undone},
                      {"rowsNow", table::Scan(table, {}).Count()},
                      {"rowsThen", table::Scan(table, {.snapshot_id = target.id}).Count()}});
  }
  CommitMetadata(catalog, call.name, [&](const TableMetadata& base) {
    if (call.body.at("head") != head_of(base))
      Fail(kInvalid,
           "the table has changed since the preview, so it was not rolled back; look again");
    return table::SetCurrent(base, SnapshotIn(call, base).id);
  });
  call.Record("roll back", call.name, Format("to {}", call.body.at("snapshot").get<std::string>()),
              catalog.snapshot_id);
  return NoContent();
}

net::ServerReply ListPrincipals(Call& call) {
  Json list = Json::array();
  for (const Principal& each : PrincipalsFor(call).List())
    list.push_back(
        {{"name", each.name}, {"role", NameOf(each.role)}, {"namespaces", each.namespaces}});
  return JsonReply(list);
}

net::ServerReply AddPrincipal(Call& call) {
  Principal principal{.name = call.body.at("name"),
                      .role = ParseRole(call.body.at("role").get<std::string>())};
  for (const std::string space : Items(call.body, "namespaces"))
    principal.namespaces.push_back(catalog::ParseNamespace(space));
  const std::string secret = PrincipalsFor(call).Add(principal);
  call.Record("add principal", {{}, principal.name}, principal.Rights());
  return JsonReply({{"secret", secret}, {"rights", principal.Rights()}});
}

net::ServerReply RotatePrincipal(Call& call) {
  const std::string secret = PrincipalsFor(call).Rotate(call.id);
  call.Record("rotate principal", {{}, call.id});
  return JsonReply({{"secret", secret}});
}

net::ServerReply RemovePrincipal(Call& call) {
  PrincipalsFor(call).Remove(call.id);
  call.Record("remove principal", {{}, call.id});
  return NoContent();
}

}  // namespace calve::server
