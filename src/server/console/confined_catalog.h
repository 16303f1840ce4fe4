#pragma once

#include "server/call.h"

namespace calve::server {

// The server's catalog, for work that the server does on a call's table in its principal's name.
// That table comes confined, as by Call::Confined, however often the work loads it again.
class ConfinedCatalog : public Catalog {
 public:
  explicit ConfinedCatalog(const Call& call)
      : Catalog(call.catalog().properties(), call.catalog().environment()),
        call_(call),
        inner_(call.catalog()) {}

  std::optional<Table> FindTable(const TableName& name) override {
    std::optional<Table> table = inner_.FindTable(name);
    return table && name == call_.name ? call_.Confined(std::move(*table)) : table;
  }
  Table LoadTable(const TableName& name) override {
    return name == call_.name ? call_.Confined(call_.RequireTable(name)) : inner_.LoadTable(name);
  }
  Table CommitTable(const TableName& name, const Table* base, const Commit& commit) override {
    const auto locks = call_.context.Lock({name});
    Table table = inner_.CommitTable(name, base, commit);
    for (const Update& update : commit.updates) {
      if (const auto* added = std::get_if<AddSnapshot>(&update)) snapshot_id = added->snapshot->id;
    }
    return call_.Confined(std::move(table));
  }

  void CheckWritable(const Table& table) override { inner_.CheckWritable(table); }
  void MakeDurable(const Table& table) override { inner_.MakeDurable(table); }
  bool Supports(catalog::Capability capability) override { return inner_.Supports(capability); }
  // Maintenance looks for other tables that share the files.
  std::vector<Namespace> ListNamespaces(const Namespace& parent) override {
    return inner_.ListNamespaces(parent);
  }
  std::optional<Properties> FindNamespace(const Namespace& space) override {
    return inner_.FindNamespace(space);
  }
  Strings ListTables(const Namespace& space) override { return inner_.ListTables(space); }
  std::optional<std::string> FindPointer(const TableName& name) override {
    return inner_.FindPointer(name);
  }

  void CreateNamespace(const Namespace&, const Properties&) override { Refuse(); }
  void DropNamespace(const Namespace&) override { Refuse(); }
  catalog::NewTableLocation LocateNewTable(const TableName&, const TableMetadata&) override {
    Refuse();
  }
  void DropTable(const TableName&) override { Refuse(); }
  void RenameTable(const TableName&, const TableName&) override { Refuse(); }
  Table RegisterTable(const TableName&, const std::string&) override { Refuse(); }

  std::optional<int64_t> snapshot_id;  // Of the last snapshot that the work has added.

 private:
  [[noreturn]] static void Refuse() { Fail(kDenied, "the console changes only tables that exist"); }

  const Call& call_;
  Catalog& inner_;
};

}  // namespace calve::server
