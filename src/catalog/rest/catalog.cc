#include <algorithm>
#include <array>

#include "catalog/backends.h"
#include "catalog/recent_writes.h"
#include "catalog/rest/commit.h"
#include "catalog/rest/creation_lock.h"
#include "catalog/rest/scan_planner.h"
#include "catalog/views.h"
#include "format/metadata_json.h"
#include "format/schema/schema_json.h"
#include "format/view.h"
#include "storage/location.h"

namespace calve::catalog {
namespace {

constexpr const char* kTables = "namespaces/{namespace}/tables";
constexpr const char* kTable = "namespaces/{namespace}/tables/{table}";
constexpr const char* kViews = "namespaces/{namespace}/views";

// Whether the status may mean "not supported". Servers do not agree on one status for that.
bool MayBeUnsupported(const net::HttpResponse& response) {
  return std::ranges::count(std::array{400, 403, 405, 406, 422, 501}, response.status) > 0;
}

std::string ReplyOf(const net::HttpResponse& response) {
  return Format("the reply of the catalog at {}", response.host);
}

int64_t UsualMetadataLimit(const Properties& config) {
  constexpr int64_t kMB = 1'000'000;
  if (config.contains("catalog_credential_mode")) return kMB;  // BigLake
  // S3 Tables has documented both 5 and 50.
  if (config.contains("tableBucketId")) return 5 * kMB;
  return GetText(config, "rest.signing-name") == "glue" ? 20 * kMB : 0;
}

// The REST protocol cannot express most restrictions, so they are inferred from what each service
// puts into its replies. Probing for them would do the harm that they are meant to prevent.
// Sets all but the planner. `config` is the catalog's configuration, overridden by the table's.
Restrictions RestrictionsOf(const Properties& config, const TableMetadata& table) {
  const bool is_nessie = IsNessie(config) || table.properties.contains("nessie.catalog.content-id");
  // Nessie and OneLake both make the snapshot of any branch the current one.
  const bool is_onelake = storage::AuthorityOf(table.location).ends_with(".fabric.microsoft.com");
  return {
      .hides_history = is_nessie,
      .has_only_main = is_nessie || is_onelake,
      .keeps_files = !GetFlag(config, "s3.delete-enabled", true),
      .max_metadata_bytes = GetInteger(config, "max-metadata-bytes", UsualMetadataLimit(config))};
}

// A table's `version` holds the token that the server gave for it, if any.
class RestCatalog : public Catalog {
 public:
  RestCatalog(Properties properties, Environment environment, const Properties& fixed)
      : Catalog(std::move(properties), std::move(environment)),
        client_(std::make_shared<RestClient>(properties_, fixed, this->environment().runtime)) {}

  std::vector<Namespace> ListNamespaces(const Namespace& parent) override {
    const std::string query = parent.empty() ? "" : "?parent=" + client_->Encode(parent);
    std::vector<Namespace> spaces;
    for (const Json& space : ListAll(client_->UrlOf("namespaces") + query, "namespaces", parent))
      spaces.push_back(space.get<Namespace>());
    // A server whose namespaces have one level may ignore the parent.
    std::erase_if(spaces, [&](const Namespace& space) {
      return space.size() <= parent.size() || IsCreationMarker(space);
    });
    return spaces;
  }

  std::optional<Properties> FindNamespace(const Namespace& space) override {
    if (space.empty()) return Properties{};
    const net::HttpResponse response = client_->Send({.url = client_->UrlOf(space)}, {404});
    if (!response.ok()) return std::nullopt;
    return ToProperties(Items(ParseObjectOrEmpty(response.body), "properties"));
  }

  void CreateNamespace(const Namespace& space, const Properties& properties) override {
    client_->Require("POST", "namespaces", "create namespaces");
    const Json body = {{"namespace", space}, {"properties", properties}};
    const auto lock = TakeTurnToCreate();
    if (!client_->Send({"POST", client_->UrlOf("namespaces"), body}, {409}).ok())
      FailAsExisting(space);
  }

  bool Supports(Capability capability) override {
    if (capability == Capability::kRenameAndRegister)
      return client_->Serves("POST", "tables/rename") != false;
    if (capability == Capability::kConsistentReads) return true;
    // Nessie checks a commit only against one hash, and each table was loaded at its own.
    if (capability == Capability::kTransactions)
      return client_->Serves("POST", "transactions/commit") != false &&
             !IsNessie(client_->properties());
    return capability == Capability::kUpdateNamespaces &&
           client_->Serves("POST", "namespaces/{namespace}/properties") != false;
  }

  void UpdateNamespace(const Namespace& space, const Properties& updates,
                       const Strings& removals) override {
    client_->Require("POST", "namespaces/{namespace}/properties",
                     "change a namespace's properties");
    const Json body = {{"updates", updates}, {"removals", removals}};
    client_->Send({"POST", client_->UrlOf(space) + "/properties", body});
  }

  void DropNamespace(const Namespace& space) override {
    client_->Require("DELETE", "namespaces/{namespace}", "drop namespaces");
    const RestClient::Call call{"DELETE", client_->UrlOf(space)};
    const net::HttpResponse response = client_->Attempt(call);
    if (response.ok() || (response.status == 404 && response.repeated)) return;
    if (response.status == 404) LoadNamespace(space);
    if (response.status == 409 || RestClient::ErrorType(response) == "NamespaceNotEmptyException")
      FailAsNotEmpty(space);
    client_->FailWith(call, response);
  }

  Strings ListTables(const Namespace& space) override {
    Strings names;
    for (const Json& table : ListAll(client_->UrlOf(space) + "/tables", "identifiers", space))
      names.push_back(table.at("name"));
    // Nessie lists a missing namespace as an empty one.
    if (names.empty() && IsNessie(client_->properties())) LoadNamespace(space);
    return names;
  }

  std::optional<Table> FindTable(const TableName& name) override {
    const RestClient::Call call{.url = client_->UrlOf(name)};
    net::HttpResponse response = AskWithAccess(*client_, call);
    if (response.ok()) return TableIn(std::move(response), name, std::nullopt);
    if (response.status != 404) client_->FailWith(call, response);
    if (Contains(response.body, "Failed to open input stream"))
      Fail(kNoSuchFile, "the catalog has lost the metadata file of '{}'", name.ToString());
    return std::nullopt;
  }

  // A staged table is not in the catalog yet, but has a location and credentials.
  NewTableLocation LocateNewTable(const TableName& name, const TableMetadata& draft) override {
    RequireWritable(name, "POST", kTables);
    const RestClient::Call call = CallToCreate(name, draft, true);
    net::HttpResponse response = InNamespace(name, [&] { return AskWithAccess(*client_, call); });
    if (response.status == 409) Fail(kTableExists, "'{}' already exists", name.ToString());
    try {
      if (!response.ok()) client_->FailWith(call, response);
    } catch (const Error& error) {
      if (MayBeUnsupported(response)) throw NoStaging(error);
      throw;
    }
    const Table staged = TableIn(std::move(response), name, call);
    return {net::WithoutFinalSlash(staged.metadata->location), staged.storage, staged.metadata,
            staged.restrictions};
  }

  bool CreateEmpty(const TableName& name, const TableMetadata& draft) override {
    RestClient::Call call = CallToCreate(name, draft, false);
    const auto send = [&] {
      const auto lock = TakeTurnToCreate();
      return client_->Attempt(call);
    };
    net::HttpResponse response = InNamespace(name, send);
    // Glue does not choose a location itself.
    if (response.status == 400 && draft.location.empty() &&
        Contains(Lower(response.body), "location")) {
      (*call.body)["location"] = LocationInNamespace(name, response);
      response = send();
    }
    if (!response.ok() && response.status != 409 && !FindTable(name))
      client_->FailWith(call, response);
    return response.ok();
  }

  void CheckWritable(const Table& table) override { RequireWritable(table.name, "POST", kTable); }

  Table CommitTable(const TableName& name, const Table* base, const Commit& commit) override {
    const Restrictions restrictions = RestrictionsFor(base, commit);
    const auto lock = base == nullptr ? TakeTurnToCreate() : nullptr;
    net::HttpResponse response = SendCommit(*client_, name, base, restrictions, commit);
    try {
      Table table = Read(std::move(response), name).first;
      if (base == nullptr) return WithAccess(std::move(table), std::nullopt, std::nullopt);
      table.storage = base->storage;
      table.version = base->version;
      table.restrictions = restrictions;
      return table;
    } catch (const std::exception& error) {
      FailAsCommitUnknown(error);
    }
  }

  void CommitTables(const std::vector<TableCommit>& commits) override {
    if (!Supports(Capability::kTransactions)) Catalog::CommitTables(commits);
    Json changes;
    for (const auto& [name, base, commit] : commits) {
      const Table* table = base ? &*base : nullptr;
      changes.push_back(BodyOfCommit(name, table, RestrictionsFor(table, commit), commit));
    }
    SendTransaction(*client_, changes);
  }

  Strings ListViews(const Namespace& space) override {
    Strings names;
    if (!HasViews()) return names;
    for (const Json& view : ListAll(client_->UrlOf(space) + "/views", "identifiers", space))
      names.push_back(view.at("name"));
    return names;
  }

  std::optional<View> FindView(const TableName& name) override {
    if (!HasViews()) return std::nullopt;
    const net::HttpResponse response = client_->Send({.url = UrlOfView(name)}, {404});
    if (!response.ok()) return std::nullopt;
    return WithParseContext(ReplyOf(response), [&] {
      return CurrentVersionOf(ParseJson(response.body).at("metadata"));
    });
  }

  void CreateView(const TableName& name, const Json& request, bool replaces) override {
    if (!HasViews()) Catalog::CreateView(name, request, replaces);
    const Json replacement = {{"identifier", IdentifierOf(name)},
                              {"requirements", Json::array()},
                              {"updates", UpdatesForVersion(request)}};
    const RestClient::Call call =
        replaces && FindView(name)
            ? RestClient::Call{"POST", UrlOfView(name), replacement}
            : RestClient::Call{"POST", client_->UrlOf(name.space) + "/views", request};
    if (!client_->Send(call, {409}).ok()) FailAsTaken(name);
  }

  void RegisterView(const TableName& name, const std::string& metadata_location) override {
    client_->Require("POST", "namespaces/{namespace}/register-view", "register views");
    const Json body = {{"name", name.name},
                       {"metadata-location", storage::Absolute(metadata_location)}};
    if (!client_->Send({"POST", client_->UrlOf(name.space) + "/register-view", body}, {409}).ok())
      FailAsTaken(name);
  }

  bool DropView(const TableName& name) override {
    if (!HasViews()) return false;
    const net::HttpResponse response = client_->Send({"DELETE", UrlOfView(name)}, {404});
    return response.ok() || response.repeated;
  }

  void DropTable(const TableName& name) override {
    const net::HttpResponse response = Drop(name, false);
    if (response.ok()) return;
    // OneLake gives no reason.
    if ((response.status == 400 && Contains(Lower(response.body), "purge")) ||
        (response.status == 405 && client_->Serves("DELETE", kTable) == true)) {
      Fail(kUnsupported, "the catalog does not drop '{}' and leave its files ({}); purge it",
           name.ToString(), client_->Describe(response));
    }
    client_->FailWith({"DELETE"}, response);
  }

  // Glue drops a table only without purging, and S3 Tables only with it. calve prefers its own
  // purge, as a server's would also delete files that the table references outside its location.
  bool DropToPurge(const Table& table) override {
    const bool by_server = table.restrictions.keeps_files;
    const net::HttpResponse first = Drop(table.name, by_server);
    if (first.ok()) return by_server;
    if (by_server || !MayBeUnsupported(first) || !Drop(table.name, true).ok())
      client_->FailWith({"DELETE"}, first);
    return true;
  }

  void RenameTable(const TableName& from, const TableName& to) override {
    client_->Require("POST", "tables/rename", "rename tables");
    const Json body = {{"source", IdentifierOf(from)}, {"destination", IdentifierOf(to)}};
    const RestClient::Call call{"POST", client_->UrlOf("tables/rename"), body};
    const net::HttpResponse response = client_->Attempt(call);
    if (response.ok()) return;
    if (response.status == 404) LoadTable(from);
    if (response.status == 404 || response.status == 409) LoadNamespace(to.space);
    if (response.status == 409 && FindTable(to)) FailAsExisting(to);
    client_->FailWith(call, response);
  }

  Table RegisterTable(const TableName& name, const std::string& metadata_location) override {
    client_->Require("POST", "namespaces/{namespace}/register", "register tables");
    const std::string file = storage::Absolute(metadata_location);
    const Json body = {{"name", name.name}, {"metadata-location", file}};
    const RestClient::Call call{"POST", client_->UrlOf(name.space) + "/register", body};
    // Polaris may register the table, and only then refuse to vend. So a load tells the outcome.
    if (FindTable(name)) FailAsExisting(name);
    const net::HttpResponse response = client_->Attempt(call);
    std::optional<Table> table = FindTable(name);
    if (table && (response.ok() || table->metadata_location == file))
      return WithEarlierKeys(std::move(*table), file);
    if (table) FailAsExisting(name);
    client_->FailWith(call, response);
  }

  // The protocol replaces whichever version the table has by then.
  Table ReplaceTable(const Table& base, const std::string& metadata_location) override {
    client_->Require("POST", "namespaces/{namespace}/register", "register tables");
    const Json body = {{"name", base.name.name},
                       {"metadata-location", storage::Absolute(metadata_location)},
                       {"overwrite", true}};
    if (!client_->Send({"POST", client_->UrlOf(base.name.space) + "/register", body}, {409}).ok())
      return Catalog::ReplaceTable(base, metadata_location);
    return LoadTable(base.name);
  }

 private:
  Restrictions RestrictionsFor(const Table* base, const Commit& commit) {
    return base != nullptr ? base->restrictions
                           : RestrictionsOf(client_->properties(), Apply(nullptr, commit, 0));
  }

  // A server that lists no endpoints has no views, unless a property says so, as in Java.
  bool HasViews() {
    return client_->Serves("GET", kViews)
        .value_or(GetFlag(client_->properties(), "view-endpoints-supported", false));
  }

  std::string UrlOfView(const TableName& name) {
    return Format("{}/views/{}", client_->UrlOf(name.space), client_->Encode({name.name}));
  }

  void RequireWritable(const TableName& name, std::string_view method, std::string_view path) {
    if (client_->Serves(method, path) == false)
      Fail(kDenied, "the catalog of '{}' is read-only", name.ToString());
  }

  // Records the write keys of the registered file's snapshots, which the catalog now hides.
  Table WithEarlierKeys(Table table, const std::string& file) {
    if (!table.restrictions.hides_history || file.starts_with("http")) return table;
    Commit commit{.requirements = {AssertTableUuid{table.metadata->uuid}}};
    const TableMetadata stored = ReadMetadata(*table.storage, file);
    if (stored.snapshots.size() > 1) RecordKeyedWrites(stored, commit);
    return commit.updates.empty() ? table : CommitTable(table.name, &table, commit);
  }

  std::unique_ptr<Cleanup> TakeTurnToCreate() {
    return LockCreation(*client_,
                        [this] { return ListAll(client_->UrlOf("namespaces"), "namespaces", {}); });
  }

  // The call is repeatable even without staging: a second copy only gets a harmless 409.
  RestClient::Call CallToCreate(const TableName& name, const TableMetadata& draft, bool stages) {
    Json body = {
        {"name", name.name},
        {"stage-create", stages},
        {"schema", ToJson(draft.CurrentSchema())},
        {"partition-spec", ToJson(draft.DefaultSpec())},
        {"write-order", ToJson(draft.DefaultOrder())},
        {"properties",
         Overlay(draft.properties, {{"format-version", std::to_string(draft.format_version)}})}};
    // Nessie renumbers the fields but not this list, and may then fail. The commit has it.
    if (stages && IsNessie(client_->properties())) body["schema"].erase("identifier-field-ids");
    if (!draft.location.empty()) body["location"] = storage::Absolute(draft.location);
    return {.method = "POST",
            .url = client_->UrlOf(name.space) + "/tables",
            .body = body,
            .is_repeatable = true};
  }

  // Calls `send`. If the namespace is missing, creates it and calls `send` again.
  net::HttpResponse InNamespace(const TableName& name,
                                const std::function<net::HttpResponse()>& send) {
    net::HttpResponse response = send();
    if (response.status != 404) return response;
    EnsureNamespace(name.space);
    return send();
  }

  std::string LocationInNamespace(const TableName& name, const net::HttpResponse& refusal) {
    EnsureNamespace(name.space);
    const std::string directory = GetText(LoadNamespace(name.space), "location");
    if (!storage::SchemeOf(directory).empty())
      return storage::Child(directory, storage::PathSegment(name.name));
    Fail(kInvalid,
         "the catalog has no place for the new table '{}' ({}); give the table a location, or its "
         "namespace one",
         name.ToString(), client_->Describe(refusal));
  }

  // A missing table is a failure, unless the first copy of the request may have dropped it.
  net::HttpResponse Drop(const TableName& name, bool purges) {
    RequireWritable(name, "DELETE", kTable);
    net::HttpResponse response =
        client_->Attempt({"DELETE", Format("{}?purgeRequested={}", client_->UrlOf(name), purges)});
    if (response.status == 404 && response.repeated) response.status = 204;
    if (!response.ok() && !response.IsTransient()) LoadTable(name);
    return response;
  }

  Json ListAll(const std::string& url, const char* member, const Namespace& within) {
    // An empty token asks for the first page.
    Properties query = {{"pageToken", ""}};
    if (const std::string size = GetText(client_->properties(), "rest-page-size"); !size.empty())
      query["pageSize"] = size;
    Json all = Json::array();
    // A server that repeats a token has repeated a page too.
    std::set<Json> distinct;
    for (std::set<std::string> seen; seen.insert(query["pageToken"]).second;) {
      const RestClient::Call call{.url = net::WithQuery(url, query)};
      const net::HttpResponse response = client_->Send(call, {400, 404});
      if (!response.ok() && !within.empty()) LoadNamespace(within);
      // S3 Tables and Glue have one level of namespaces, and answer 400 when asked for children.
      if (response.status == 400 && Contains(url, "?parent=") && seen.size() == 1) return all;
      if (!response.ok()) client_->FailWith(call, response);
      const Json page =
          WithParseContext(ReplyOf(response), [&] { return ParseJson(response.body); });
      for (const Json& item : Items(page, member)) {
        if (distinct.insert(item).second) all.push_back(item);
      }
      // S3 Tables spells the key "nextPageToken".
      query["pageToken"] = Optional<std::string>(page, "next-page-token")
                               .value_or(Optional<std::string>(page, "nextPageToken").value_or(""));
    }
    return all;
  }

  // Returns the table, still without its storage, and the rest of the reply.
  std::pair<Table, Json> Read(net::HttpResponse response, const TableName& name) const {
    return WithParseContext(Format("{} on '{}'", ReplyOf(response), name.ToString()), [&] {
      std::string text;
      Json rest = SplitOffMetadata(std::move(response.body), text);
      const auto metadata = std::make_shared<TableMetadata>(ParseMetadata(std::move(text)));
      // Nessie then sets write.data.path to the warehouse, where it signs only Java's layout.
      if (IsNessie(client_->properties()) &&
          GetFlag(metadata->properties, "write.object-storage.enabled", false))
        metadata->properties.erase("write.data.path");
      Table table{
          .name = name,
          .metadata_location = Optional<std::string>(rest, "metadata-location").value_or(""),
          .metadata = metadata,
          .runtime = environment().runtime,
          .version = GetText(ToProperties(Items(rest, "config")), "token")};
      return std::pair(std::move(table), std::move(rest));
    });
  }

  // `reply` is the reply that held the table. It is nullopt after a commit, which grants no access.
  Table WithAccess(Table table, std::optional<Json> reply,
                   std::optional<RestClient::Call> staging) const {
    const Properties config = Overlay(client_->properties(),
                                      reply ? ToProperties(Items(*reply, "config")) : Properties{});
    const auto access =
        std::make_shared<TableAccess>(client_, table.name, std::move(reply), std::move(staging));
    table.storage = environment().storage({client_->properties(), access});
    table.restrictions = RestrictionsOf(config, *table.metadata);
    if (EqualsIgnoringCase(GetText(config, "scan-planning-mode"), "server"))
      table.restrictions.planner = MakeScanPlanner(client_, table.name, table.version, access);
    return table;
  }

  Table TableIn(net::HttpResponse response, const TableName& name,
                std::optional<RestClient::Call> staging) const {
    auto [table, rest] = Read(std::move(response), name);
    // If the table is staged again to renew credentials, the server must keep its location.
    if (staging && staging->body) (*staging->body)["location"] = table.metadata->location;
    table = WithAccess(std::move(table), std::move(rest), staging);
    if (staging) table.restrictions.planner = nullptr;
    return table;
  }

  std::shared_ptr<RestClient> client_;
};

}  // namespace

std::shared_ptr<Catalog> MakeRestCatalog(Properties properties, Environment environment,
                                         const Properties& fixed) {
  return std::make_shared<RestCatalog>(std::move(properties), std::move(environment), fixed);
}

}  // namespace calve::catalog
