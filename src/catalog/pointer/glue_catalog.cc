#include <algorithm>
#include <set>

#include "base/json.h"
#include "catalog/backends.h"
#include "catalog/pointer/metastore.h"
#include "net/auth/aws.h"

namespace calve::catalog {
namespace {

constexpr std::string_view kMissing = "EntityNotFoundException";
constexpr std::string_view kExists = "AlreadyExistsException";
constexpr std::string_view kChanged = "ConcurrentModificationException";

// These parameters mark an entry that is being renamed, with its new name and its last metadata
// file. The new entry keeps the second, which distinguishes it from another writer's table.
constexpr const char* kRenamedTo = "calve.renamed-to";
constexpr const char* kRenamedAt = "calve.renamed-at";

bool IsAmong(std::string_view error, std::initializer_list<std::string_view> errors) {
  return std::ranges::count(errors, error) > 0;
}

std::string ErrorOf(const net::HttpResponse& response) {
  if (response.ok()) return "";
  const std::string type =
      GetText(ToProperties(ParseObjectOrEmpty(response.body)), "__type",
              GetText(response.headers, "x-amzn-errortype", std::to_string(response.status)));
  return Split(Split(type, '#').back(), ':')[0];
}

net::Retry RetryFor(const net::HttpResponse& response) {
  const std::string error = ErrorOf(response);
  if (IsAmong(error, {"ThrottlingException", kChanged, "ResourceNotReadyException"}))
    return net::Retry::kLater;
  const bool is_transient = IsAmong(error, {"OperationTimeoutException", "InternalServiceException",
                                            "FederationSourceRetryableException"});
  return is_transient ? net::Retry::kIfIdempotent : net::DefaultRetry(response);
}

[[noreturn]] void FailWith(const std::string& action, const net::HttpResponse& response) {
  const std::string error = ErrorOf(response);
  const Properties body = ToProperties(ParseObjectOrEmpty(response.body));
  std::string detail = net::SanitizeForMessage(GetText(body, "Message", GetText(body, "message")));
  // These messages repeat the request, with its session token.
  if (error == "InvalidSignatureException")
    detail = "the secret access key, the region or this machine's clock is wrong";
  if (error == "UnrecognizedClientException")
    detail = "the access key id or session token is wrong";
  if (error == "AccessDeniedException" && !action.starts_with("Get"))
    detail = "it is read-only for these credentials: " + detail;
  const bool may_have_applied = response.repeated || RetryFor(response) != net::Retry::kNever;
  Fail(may_have_applied ? kUnavailable : kDenied, "Glue at {} refused {} ({}); {}", response.host,
       action, net::SanitizeForMessage(error), detail.empty() ? "check its address" : detail);
}

// Glue's JSON API. Threads may share one.
class GlueClient {
 public:
  struct Reply {
    Json body;
    std::string error;
    // Whether an earlier copy of the request may have taken effect.
    bool repeated;
  };

  GlueClient(const Properties& properties, const std::shared_ptr<Runtime>& runtime)
      : catalog_id_(GetText(properties, "glue.id")),
        endpoint_(GetText(properties, "glue.endpoint", net::AwsEndpointVariable("GLUE"))),
        http_("Glue", {properties, "glue."}, runtime),
        identity_(properties, "glue.", runtime) {}

  // Fails on any error that is not `tolerated`.
  Reply Call(const std::string& action, Json request,
             std::initializer_list<std::string_view> tolerated = {}) {
    if (!catalog_id_.empty()) request["CatalogId"] = catalog_id_;
    const std::string body = SerializeJson(request);
    const std::string region = identity_.Region();
    const auto prepare = [&] {
      const std::string url = endpoint_.empty() ? net::AwsEndpoint("glue", region) : endpoint_;
      net::HttpRequest prepared{.method = "POST",
                                .url = net::WithoutFinalSlash(url) + "/",
                                .headers = {{"content-type", "application/x-amz-json-1.1"},
                                            {"x-amz-target", "AWSGlue." + action}},
                                .body = body};
      net::SignForAws(prepared, identity_.Keys(), region, "glue", http_.runtime().NowMs());
      return prepared;
    };
    const auto judge = [&](const net::HttpResponse& response) {
      return IsAmong(ErrorOf(response), tolerated) ? net::Retry::kNever : RetryFor(response);
    };
    const bool reads = action.starts_with("Get");
    const net::HttpResponse response = http_.Send({prepare, judge, reads});
    Reply reply{ParseObjectOrEmpty(response.body), ErrorOf(response), response.repeated};
    if (!response.ok() && !IsAmong(reply.error, tolerated)) FailWith(action, response);
    // Taking such a reply for an empty one would hide tables.
    if (response.ok() && reads && reply.body.empty() && Trim(response.body) != "{}")
      Fail(kDenied, "{} does not answer as Glue would; check its address", response.host);
    return reply;
  }

  // Returns the items of `member` from all pages.
  Json ListAll(const std::string& action, Json request, const char* member) {
    Json all = Json::array();
    for (std::set<std::string> seen;;) {
      const Json page = Call(action, request).body;
      for (const Json& item : Items(page, member)) all.push_back(item);
      const std::string token = Optional<std::string>(page, "NextToken").value_or("");
      if (token.empty()) return all;
      if (!seen.insert(token).second) Fail(kUnavailable, "Glue's listing goes round in a circle");
      request["NextToken"] = token;
    }
  }

 private:
  std::string catalog_id_;
  std::string endpoint_;
  net::HttpClient http_;
  net::AwsIdentity identity_;
};

constexpr std::array kDatabaseMembers = {std::pair("location", "LocationUri"),
                                         std::pair("Description", "Description")};

// Returns the columns for Athena and the AWS console to show. Dropped columns are kept, because
// Lake Formation may have rules on them, and so are the comments that users gave the `old` ones.
Json GlueColumnsOf(const TableMetadata& table, const Json& old) {
  constexpr size_t kMostNameBytes = 255;
  constexpr size_t kMostTypeBytes = 131'072;
  Properties comments;
  for (const Json& column : old)
    comments[Lower(column.value("Name", ""))] =
        Optional<std::string>(column, "Comment").value_or("");
  Json columns = Json::array();
  std::set<std::string> names;
  const auto add = [&](const Schema& schema, bool is_current) {
    for (const Field& field : schema.fields) {
      const std::string name = ShortLine(field.name, kMostNameBytes);
      if (!names.insert(Lower(name)).second) continue;
      Json column = {
          {"Name", name},
          {"Type", ShortLine(HiveType(field.type), kMostTypeBytes)},
          {"Parameters", Properties{{"iceberg.field.id", std::to_string(field.id)},
                                    {"iceberg.field.optional", field.required ? "false" : "true"},
                                    {"iceberg.field.current", is_current ? "true" : "false"}}}};
      const std::string comment =
          field.doc.empty() ? comments[Lower(name)] : ShortLine(field.doc, kMostNameBytes);
      if (!comment.empty()) column["Comment"] = comment;
      columns.push_back(std::move(column));
    }
  };
  add(table.CurrentSchema(), true);
  for (const Schema& schema : table.schemas) add(schema, false);
  return columns;
}

// Copies `members` from `entry` to `input`. An update accepts only some of the members that Glue
// returns, and erases those that are left out.
Json WithMembersOf(const Json& entry, std::initializer_list<const char*> members, Json input) {
  for (const char* member : members) {
    if (Find(entry, member) != nullptr) input[member] = entry.at(member);
  }
  return input;
}

Json TableInput(const Json& old, const std::string& name) {
  return WithMembersOf(
      old,
      {"Description", "Owner", "Retention", "StorageDescriptor", "PartitionKeys", "Parameters"},
      {{"Name", name}, {"TableType", "EXTERNAL_TABLE"}});
}

Json DatabaseInput(const Json& old, const std::string& name, const Properties& properties) {
  Json input =
      WithMembersOf(old, {"CreateTableDefaultPermissions", "TargetDatabase", "FederatedDatabase"},
                    {{"Name", name}, {"Parameters", properties}});
  for (const auto& [key, member] : kDatabaseMembers) {
    if (input["Parameters"].erase(key) > 0) input[member] = properties.at(key);
  }
  return input;
}

Properties ParametersOf(const Json& entry) { return ToProperties(Items(entry, "Parameters")); }
std::string PointerOfEntry(const Json& entry) { return PointerIn(ParametersOf(entry)); }

class GlueCatalog : public MetastoreCatalog {
 public:
  using MetastoreCatalog::MetastoreCatalog;

  std::optional<Properties> FindNamespace(const Namespace& space) override {
    const Json database = space.size() == 1 ? FindDatabase(space[0]) : Json();
    if (database.is_null()) return std::nullopt;
    Properties properties = ParametersOf(database);
    for (const auto& [key, member] : kDatabaseMembers) {
      if (Find(database, member) != nullptr) properties[key] = database.at(member);
    }
    return properties;
  }

  void CreateNamespace(const Namespace& space, const Properties& properties) override {
    const Json request = {{"DatabaseInput", DatabaseInput({}, DatabaseOf(space), properties)}};
    if (!client_.Call("CreateDatabase", request, {kExists}).error.empty()) FailAsExisting(space);
  }

  // Glue would delete the database's tables too, so calve checks that there are none.
  void DropNamespace(const Namespace& space) override {
    if (!TablesIn(space).empty()) FailAsNotEmpty(space);
    client_.Call("DeleteDatabase", {{"Name", space[0]}}, {kMissing});
  }

  Strings ListTables(const Namespace& space) override {
    Strings names;
    for (const Json& table : TablesIn(space)) {
      if (!PointerOfEntry(table).empty()) names.push_back(table.at("Name"));
    }
    return names;
  }

  void DropTable(const TableName& name) override {
    if (!ParametersOf(FindEntry(name)).contains(kRenamedTo)) LoadEntry(name);
    client_.Call("DeleteTable", KeyOf(name), {kMissing});
  }

  // Glue has neither a rename nor a conditional delete. So a conditional update first removes the
  // old entry's pointer, which stops all commits. Repeating an interrupted rename finishes it.
  void RenameTable(const TableName& from, const TableName& to) override {
    LoadNamespace(to.space);
    Json entry = FindEntry(from);
    if (GetText(ParametersOf(entry), kRenamedTo) != to.ToString()) {
      LoadEntry(from);
      if (!FindEntry(to).is_null()) FailAsExisting(to);
      entry = Fence(from, to);
    }
    if (ParametersOf(entry).contains(kRenamedAt)) Copy(from, entry, to);
    client_.Call("DeleteTable", KeyOf(from), {kMissing});
  }

 protected:
  Strings ListDatabases() override {
    Strings names;
    for (const Json& database : client_.ListAll("GetDatabases", Json::object(), "DatabaseList"))
      names.push_back(database.at("Name"));
    return names;
  }

  void AlterDatabase(const std::string& name, const Properties& properties) override {
    const Json input = DatabaseInput(FindDatabase(name), name, properties);
    client_.Call("UpdateDatabase", {{"Name", name}, {"DatabaseInput", input}});
  }

  std::optional<std::string> FindPointer(const TableName& name) override {
    const Json entry = FindEntry(name);
    if (entry.is_null()) return std::nullopt;
    if (const std::string to = GetText(ParametersOf(entry), kRenamedTo); !to.empty()) {
      Fail(kUnavailable,
           "table '{0}' is being renamed; if that was cut short, run calve rename {0} {1}",
           name.ToString(), to);
    }
    return RequirePointer(name, ParametersOf(entry));
  }

  // The entry is read again because other tools change it too. Its VersionId guards the update.
  bool SwapPointer(const Table* base, const Table& next) override {
    const Json entry = base != nullptr ? FindEntry(next.name) : Json();
    if (base != nullptr && PointerOfEntry(entry) != base->metadata_location) return false;
    Json input = TableInput(entry, next.name.name);
    input["Parameters"] = ParametersFor(ParametersOf(entry), base, next);
    Json& storage = input["StorageDescriptor"];
    storage["Location"] = next.metadata->location;
    storage["Columns"] = GlueColumnsOf(*next.metadata, Items(storage, "Columns"));
    Json request = {{"DatabaseName", DatabaseOf(next.name.space)}, {"TableInput", input}};
    if (base != nullptr) {
      request["VersionId"] = entry.at("VersionId");
      request["SkipArchive"] = GetFlag(properties_, "glue.skip-archive", true);
    }
    const auto reply = base != nullptr ? client_.Call("UpdateTable", request, {kChanged, kMissing})
                                       : client_.Call("CreateTable", request, {kChanged, kExists});
    if (!reply.error.empty() && reply.repeated)
      Fail(kUnavailable, "Glue refused a repeated request ({}), perhaps for its first copy",
           reply.error);
    return reply.error.empty();
  }

 private:
  static Json KeyOf(const TableName& name) {
    return {{"DatabaseName", DatabaseOf(name.space)}, {"Name", name.name}};
  }

  // Creates the new entry, then erases kRenamedAt from the old so that no retry copies it again.
  void Copy(const TableName& from, Json entry, const TableName& to) {
    const Json fenced = entry["Parameters"];
    Json& parameters = entry["Parameters"];
    const std::string pointer = parameters["metadata_location"] = fenced.at(kRenamedAt);
    parameters["table_type"] = "ICEBERG";
    parameters.erase(kRenamedTo);
    const Json copy = {{"DatabaseName", to.space[0]}, {"TableInput", TableInput(entry, to.name)}};
    const auto update_old = [&] {
      entry["VersionId"] = FindEntry(from).at("VersionId");
      Update(from, entry);
    };
    try {
      if (!client_.Call("CreateTable", copy, {kExists}).error.empty()) FailAsExisting(to);
    } catch (const Error& error) {
      if (error.kind() != kTableExists && error.kind() != kDenied) throw;
      if (GetText(ParametersOf(FindEntry(to)), kRenamedAt) != pointer) {
        update_old();
        throw;
      }
    }
    parameters = fenced;
    parameters.erase(kRenamedAt);
    update_old();
  }

  // Returns false if the entry's VersionId is out of date.
  bool Update(const TableName& name, const Json& entry) {
    const Json request = {{"DatabaseName", DatabaseOf(name.space)},
                          {"TableInput", TableInput(entry, name.name)},
                          {"VersionId", entry.at("VersionId")}};
    return client_.Call("UpdateTable", request, {kChanged}).error.empty();
  }

  // Stops commits by removing the pointer, which is all that Java checks. Returns the new entry.
  Json Fence(const TableName& name, const TableName& to) {
    constexpr int kMostAttempts = 100;
    for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
      Json entry = LoadEntry(name);
      Json& parameters = entry["Parameters"];
      parameters[kRenamedAt] = PointerOfEntry(entry);
      parameters[kRenamedTo] = to.ToString();
      parameters.erase("metadata_location");
      parameters.erase("table_type");
      if (Update(name, entry)) return entry;
    }
    Fail(kConflict, "table '{}' keeps changing, so it was not renamed", name.ToString());
  }

  // FindDatabase and FindEntry return JSON null for an unknown name.
  Json FindDatabase(const std::string& name) {
    return Items(client_.Call("GetDatabase", {{"Name", name}}, {kMissing}).body, "Database");
  }

  Json FindEntry(const TableName& name) {
    if (name.space.size() != 1) return {};
    return Items(client_.Call("GetTable", KeyOf(name), {kMissing}).body, "Table");
  }

  Json LoadEntry(const TableName& name) {
    Json entry = FindEntry(name);
    if (PointerOfEntry(entry).empty()) LoadTable(name);
    return entry;
  }

  Json TablesIn(const Namespace& space) {
    LoadNamespace(space);
    return client_.ListAll("GetTables", {{"DatabaseName", space[0]}}, "TableList");
  }

  GlueClient client_{properties_, environment().runtime};
};

}  // namespace

std::shared_ptr<Catalog> MakeGlueCatalog(Properties properties, Environment environment) {
  return std::make_shared<GlueCatalog>(std::move(properties), std::move(environment));
}

}  // namespace calve::catalog
