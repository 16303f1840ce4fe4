#include "catalog/catalog.h"

#include <algorithm>

#include "catalog/backends.h"
#include "format/metadata_json.h"

namespace calve::catalog {

Namespace ParseNamespace(std::string_view text) {
  Namespace parts(1);
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"' && (quoted ? text.substr(i, 2) != "\"\"" : parts.back().empty())) {
      quoted = !quoted;
    } else if (text[i] == '.' && !quoted) {
      parts.emplace_back();
    } else {
      parts.back() += text[i];
      if (quoted && text[i] == '"') ++i;
    }
  }
  if (quoted || std::ranges::count(parts, "") > 0) Fail(kInvalid, "'{}' is not a valid name", text);
  return parts;
}

bool IsWithin(const Namespace& space, const Namespace& outer) {
  return std::ranges::mismatch(outer, space).in1 == outer.end();
}

TableName TableName::Parse(std::string_view text) {
  Namespace parts = ParseNamespace(text);
  if (parts.size() < 2)
    Fail(kInvalid, "the table name '{0}' needs a namespace, as in 'sales.{0}'", text);
  return {.space = {parts.begin(), parts.end() - 1}, .name = parts.back()};
}

std::string TableName::ToString() const {
  Strings parts = space;
  parts.push_back(name);
  for (std::string& part : parts) {
    if (Contains(part, '.') && !space.empty()) part = Quote(part, '"');
  }
  return Join(parts, ".");
}

void RequireRef(const Table& table, std::string_view ref) {
  if (ref == kMainBranch || !table.restrictions.has_only_main) return;
  Fail(kUnsupported, "the catalog of '{}' keeps no Iceberg branches or tags, such as '{}'{}",
       table.name.ToString(), ref,
       table.restrictions.hides_history
           ? "; make one in Nessie, and name it in the catalog's address"
           : "");
}

bool Catalog::CreateEmpty(const TableName&, const TableMetadata&) {
  Fail(kUnsupported, "this kind of catalog creates a table only by a commit");
}

bool Catalog::DropToPurge(const Table& table) {
  DropTable(table.name);
  return false;
}

void Catalog::UpdateNamespace(const Namespace&, const Properties&, const Strings&) {
  Fail(kUnsupported, "this kind of catalog cannot change the properties of a namespace");
}

void Catalog::CommitTables(const std::vector<TableCommit>&) {
  Fail(kUnsupported, "this kind of catalog cannot change several tables at once");
}

Table Catalog::ReplaceTable(const Table&, const std::string&) {
  Fail(kUnsupported, "this kind of catalog cannot register a table in place of another");
}

Pointers& Catalog::ViewPointers() { Fail(kUnsupported, "this kind of catalog keeps no views"); }

void Catalog::CreateView(const TableName&, const Json&, bool) {
  Fail(kUnsupported,
       "this catalog keeps no views, as REST and SQL catalogs do; a view without a namespace lasts "
       "for one script");
}

void Catalog::RegisterView(const TableName&, const std::string&) { Catalog::ViewPointers(); }

Table Catalog::LoadLastIntact(const TableName& name) {
  Fail(kUnsupported,
       "only its catalog's server can reach the metadata of '{}'; ask whoever runs it, or, only if "
       "it can register tables, drop the table without purging and register its newest whole "
       "metadata file",
       name.ToString());
}

std::optional<std::string> Catalog::FindPointer(const TableName& name) {
  const std::optional<Table> table = FindTable(name);
  return table ? std::optional(table->metadata_location) : std::nullopt;
}

Table Catalog::LoadTable(const TableName& name) {
  if (std::optional<Table> table = FindTable(name)) return std::move(*table);
  // The search is only for a better message, so it stays short and may fail.
  constexpr size_t kMostNamespaces = 50;
  Strings names;
  try {
    std::vector<Namespace> spaces =
        FindNamespace(name.space) ? std::vector(1, name.space) : ListNamespaces({});
    spaces.resize(std::min(spaces.size(), kMostNamespaces));
    for (const Namespace& space : spaces) {
      for (const std::string& table : ListTables(space))
        names.push_back(TableName{space, table}.ToString());
    }
  } catch (const Error&) {
    names.clear();
  }
  Fail(kNoSuchTable, "there is no table '{}'{}", name.ToString(),
       Suggestion(name.ToString(), names));
}

Properties Catalog::LoadNamespace(const Namespace& space) {
  if (std::optional<Properties> properties = FindNamespace(space)) return std::move(*properties);
  Strings names;
  for (const Namespace& other : ListNamespaces({})) names.push_back(Join(other, "."));
  Fail(kNoSuchNamespace, "there is no namespace '{}'{}", Join(space, "."),
       Suggestion(Join(space, "."), names));
}

void Catalog::EnsureNamespace(const Namespace& space) {
  if (space.empty() || FindNamespace(space)) return;
  EnsureNamespace({space.begin(), space.end() - 1});
  try {
    CreateNamespace(space, {});
  } catch (const Error& error) {
    // Java's JDBC catalog tells the loser of a race only that its database failed.
    if (error.kind() != kNamespaceExists && !(error.retryable() && FindNamespace(space))) throw;
  }
}

std::vector<Namespace> Catalog::NamespacesFrom(const Namespace& root) {
  constexpr size_t kMostLevels = 32;  // Links between directories can form a circle.
  std::vector<Namespace> spaces;
  if (!root.empty()) spaces.push_back(root);
  for (const Namespace& child : ListNamespaces(root)) {
    if (child.size() <= root.size() || child.size() > kMostLevels) continue;
    std::ranges::move(NamespacesFrom(child), std::back_inserter(spaces));
  }
  return spaces;
}

void FailAsExisting(const Namespace& space) {
  Fail(kNamespaceExists, "namespace '{}' already exists", Join(space, "."));
}

void FailAsExisting(const TableName& name) {
  Fail(kTableExists, "table '{}' already exists", name.ToString());
}

void FailAsTaken(const TableName& name) {
  Fail(kTableExists, "a table or view '{}' already exists", name.ToString());
}

void FailAsNotEmpty(const Namespace& space) {
  Fail(kNamespaceNotEmpty, "namespace '{}' is not empty", Join(space, "."));
}

void FailAsConflict(const TableName& name) {
  Fail(kConflict, "another writer changed table '{}' first", name.ToString());
}

void FailAsCommitUnknown(const std::exception& cause) {
  if (dynamic_cast<const Error*>(&cause) != nullptr) throw Error(kCommitUnknown, cause.what());
  const bool lacks_memory = dynamic_cast<const std::bad_alloc*>(&cause) != nullptr;
  throw Error(kCommitUnknown, lacks_memory ? "out of memory" : "the reply could not be understood");
}

TableMetadata ReadMetadata(Storage& storage, const std::string& location) {
  return WithParseContext(location, [&] { return ParseMetadata(storage.Read(location)); });
}

void IgnorePermanentErrors(const std::function<void()>& look) {
  try {
    look();
  } catch (const Error& error) {
    if (error.retryable() || error.kind() == kInterrupted) throw;
  }
}

}  // namespace calve::catalog
