#include "catalogs.h"

#include "catalog/backends.h"
#include "catalog/pointer/pointer_catalog.h"
#include "storage/forwarding_storage.h"
#include "storage/storage.h"

namespace calve::sim {
namespace {

Properties Warehouse() { return {{"warehouse", "/simulated/lake"}}; }

template <class Request>
auto Ask(World& world, Request request) {
  const auto answer = std::make_shared<decltype(request())>();
  world.Send([answer, request = std::move(request)] { *answer = request(); });
  return *answer;
}

class FarStorage : public storage::ForwardingStorage {
 public:
  explicit FarStorage(World& world) : FarStorage(world, EnvironmentOf(world).storage({})) {}
  FarStorage(World& world, const std::shared_ptr<Storage>& local)
      : ForwardingStorage(local), world_(world), local_(local) {}

  bool PutIfAbsent(const std::string& location, std::string_view bytes) override {
    return Ask(world_, [local = local_, location, copy = std::string(bytes)] {
      return local->PutIfAbsent(location, copy);
    });
  }

 private:
  World& world_;
  std::shared_ptr<Storage> local_;
};

using Pointers = std::map<std::string, std::string>;

// Knows tables by their names alone, in whichever namespace.
class FarCatalog : public catalog::PointerCatalog {
 public:
  FarCatalog(World& world, std::shared_ptr<Pointers> pointers, bool is_served)
      : catalog::PointerCatalog(Warehouse(), EnvironmentOf(world)),
        world_(world),
        pointers_(std::move(pointers)),
        is_served_(is_served) {}

  std::vector<Namespace> ListNamespaces(const Namespace&) override { return {}; }
  std::optional<Properties> FindNamespace(const Namespace&) override { return Properties{}; }
  Strings ListTables(const Namespace&) override { return {}; }
  void CreateNamespace(const Namespace&, const Properties&) override { Refuse(); }
  void DropNamespace(const Namespace&) override { Refuse(); }
  void DropTable(const TableName&) override { Refuse(); }
  void RenameTable(const TableName&, const TableName&) override { Refuse(); }

  std::optional<Table> FindTable(const TableName& name) override {
    std::optional<Table> table = catalog::PointerCatalog::FindTable(name);
    if (!table || world_.options.plant != "key-check") return table;
    // The keys stay in the files, but no writer looks at them.
    const auto blind = std::make_shared<TableMetadata>(*table->metadata);
    for (SnapshotPtr& snapshot : blind->snapshots) {
      Snapshot copy = *snapshot;
      copy.write_key.clear();
      snapshot = std::make_shared<Snapshot>(std::move(copy));
    }
    table->metadata = blind;
    return table;
  }

  Table CommitTable(const TableName& name, const Table* base, const Commit& commit) override {
    try {
      return is_served_ ? Serve(name, commit)
                        : catalog::PointerCatalog::CommitTable(name, base, commit);
    } catch (const Error& error) {
      if (error.kind() != kCommitUnknown) throw;
      // Any other kind tells the transaction that it may delete its files.
      if (world_.options.plant == "unknown-outcome") throw Error(kUnavailable, error.what());
      throw;
    }
  }

 protected:
  std::optional<std::string> FindPointer(const TableName& name) override {
    const std::string location =
        Ask(world_, [pointers = pointers_, name] { return (*pointers)[name.name]; });
    return location.empty() ? std::nullopt : std::optional(location);
  }

  bool SwapPointer(const Table* base, const Table& next) override {
    return Ask(world_, [&world = world_, pointers = pointers_, name = next.name.name,
                        to = next.metadata_location,
                        from = base != nullptr ? base->metadata_location : ""] {
      std::string& pointer = (*pointers)[name];
      if (pointer != from) return false;
      world.Note("points at", pointer = to);
      return true;
    });
  }

 private:
  [[noreturn]] static void Refuse() { Fail(kUnsupported, "the simulation does not do that"); }

  Table Serve(const TableName& name, const Commit& commit) {
    try {
      return Ask(world_, [&world = world_, pointers = pointers_, name, commit] {
        FarCatalog server(world, pointers, false);
        const std::optional<Table> newest = server.FindTable(name);
        return server.CommitTable(name, newest ? &*newest : nullptr, commit);
      });
    } catch (const Error& error) {
      if (error.kind() == kConflict || !error.retryable()) throw;
      throw Error(kCommitUnknown, error.what());
    }
  }

  World& world_;
  std::shared_ptr<Pointers> pointers_;
  bool is_served_;
};

}  // namespace

Environment EnvironmentOf(World& world) {
  const std::shared_ptr<Runtime> runtime(&world, [](Runtime*) {});
  return {.runtime = runtime, .storage = [runtime](const storage::StorageSettings&) {
            return storage::MakeLocalStorage(runtime);
          }};
}

CatalogOpener NewCatalog(CatalogKind kind, World& world) {
  return [kind, &world, pointers = std::make_shared<Pointers>()]() -> std::shared_ptr<Catalog> {
    if (kind >= CatalogKind::kPointer)
      return std::make_shared<FarCatalog>(world, pointers, kind == CatalogKind::kServed);
    Environment environment = EnvironmentOf(world);
    if (kind == CatalogKind::kStore)
      environment.storage = [&world](const auto&) { return std::make_shared<FarStorage>(world); };
    return catalog::MakeFilesystemCatalog(Warehouse(), environment);
  };
}

}  // namespace calve::sim
