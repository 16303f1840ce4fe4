#include "catalog/glue_catalog.h"

#include <algorithm>
#include <set>

#include "base/json.h"
#include "catalog/metastore.h"
#include "net/aws.h"

namespace calve {
namespace {

// Athena and the console show these. Dropped columns stay, for Lake Formation's rules on them.
Json ColumnsOf(const TableMetadata& table) {
  Json columns = Json::array();
  std::set<std::string> names;
  const auto add = [&](const Schema& schema, bool is_current) {
    for (const Field& field : schema.fields) {
      if (!names.insert(Lower(field.name)).second) continue;
      Json column = {
          {"Name", field.name},
          {"Type", HiveType(field.type)},
          {"Parameters", Properties{{"iceberg.field.id", std::to_string(field.id)},
                                    {"iceberg.field.optional", field.required ? "false" : "true"},
                                    {"iceberg.field.current", is_current ? "true" : "false"}}}};
      // Glue takes one line of 255 characters.
      if (!field.doc.empty()) column["Comment"] = FirstCodePoints(Split(field.doc, '\n')[0], 255);
      columns.push_back(std::move(column));
    }
  };
  add(table.CurrentSchema(), true);
  for (const Schema& schema : table.schemas) add(schema, false);
  return columns;
}

// What a table as it is read has in common with one as it is written.
Json InputFrom(const Json& table, const std::string& name) {
  Json input = {{"Name", name}, {"TableType", "EXTERNAL_TABLE"}};
  for (const char* member :
       {"Description", "Owner", "Retention", "StorageDescriptor", "PartitionKeys", "Parameters"}) {
    if (Find(table, member) != nullptr) input[member] = table.at(member);
  }
  return input;
}

Properties ParametersOf(const Json& entry) { return ToProperties(Items(entry, "Parameters")); }

class GlueCatalog : public MetastoreCatalog {
 public:
  GlueCatalog(Properties properties, Environment environment)
      : MetastoreCatalog(std::move(properties), std::move(environment)),
        http_("Glue", {properties_, "glue."}, this->environment().runtime),
        identity_(properties_, "glue.", this->environment().runtime) {}

  std::vector<Namespace> ListNamespaces(const Namespace& parent) override {
    std::vector<Namespace> spaces;
    if (!parent.empty()) {
      LoadNamespace(parent);
      return spaces;
    }
    for (const Json& database : ListAll("GetDatabases", Json::object(), "DatabaseList"))
      spaces.push_back({database.at("Name").get<std::string>()});
    return spaces;
  }

  std::optional<Properties> FindNamespace(const Namespace& space) override {
    if (space.size() != 1) return std::nullopt;
    const Reply reply = Call("GetDatabase", {{"Name", space[0]}}, {kMissing});
    if (!reply.error.empty()) return std::nullopt;
    const Json& database = reply.body.at("Database");
    Properties properties = ParametersOf(database);
    for (const auto& [key, member] : kDatabaseMembers) {
      if (Find(database, member) != nullptr) properties[key] = database.at(member);
    }
    return properties;
  }

  void CreateNamespace(const Namespace& space, const Properties& properties) override {
    Json input = {{"Name", DatabaseOf(space)}, {"Parameters", properties}};
    for (const auto& [key, member] : kDatabaseMembers) {
      if (input["Parameters"].erase(key) > 0) input[member] = properties.at(key);
    }
    if (!Call("CreateDatabase", {{"DatabaseInput", input}}, {kExists}).error.empty())
      Fail(kNamespaceExists, "namespace '{}' already exists", space[0]);
  }

  // Glue would delete its tables too.
  void DropNamespace(const Namespace& space) override {
    if (!TablesIn(space).empty()) Fail(kNamespaceNotEmpty, "namespace '{}' is not empty", space[0]);
    Call("DeleteDatabase", {{"Name", space[0]}}, {kMissing});
  }

  Strings ListTables(const Namespace& space) override {
    Strings names;
    for (const Json& table : TablesIn(space)) {
      if (!PointerIn(ParametersOf(table)).empty()) names.push_back(table.at("Name"));
    }
    return names;
  }

  void DropTable(const TableName& name) override {
    LoadEntry(name);
    Call("DeleteTable", KeyOf(name), {kMissing});
  }

  // Glue cannot rename, so the entry is copied, and a commit in between undoes the copy.
  void RenameTable(const TableName& from, const TableName& to) override {
    LoadNamespace(to.space);
    const Json copy = {{"DatabaseName", to.space[0]},
                       {"TableInput", InputFrom(LoadEntry(from), to.name)}};
    if (!Call("CreateTable", copy, {kExists}).error.empty())
      Fail(kTableExists, "table '{}' already exists", to.ToString());
    if (PointerIn(ParametersOf(LoadEntry(from))) !=
        PointerIn(ParametersOf(copy.at("TableInput")))) {
      Call("DeleteTable", KeyOf(to), {kMissing});
      Fail(kConflict, "table '{}' changed while it was being renamed", from.ToString());
    }
    Call("DeleteTable", KeyOf(from), {kMissing});
  }

 protected:
  std::optional<Pointer> FindPointer(const TableName& name) override {
    const Json entry = FindEntry(name);
    if (entry.is_null()) return std::nullopt;
    const std::string location = PointerIn(ParametersOf(entry));
    if (location.empty()) FailNotIceberg(name);
    return Pointer{.location = location};
  }

  // The entry is read anew, as others change it too, and its version guards the gap.
  bool SwapPointer(const Table* base, Table& next) override {
    const Json entry = base != nullptr ? FindEntry(next.name) : Json();
    if (base != nullptr && PointerIn(ParametersOf(entry)) != base->metadata_location) return false;
    Json input = InputFrom(entry, next.name.name);
    input["Parameters"] = ParametersFor(ParametersOf(entry), base, next);
    input["StorageDescriptor"]["Location"] = next.metadata->location;
    input["StorageDescriptor"]["Columns"] = ColumnsOf(*next.metadata);
    Json request = {{"DatabaseName", DatabaseOf(next.name.space)}, {"TableInput", input}};
    if (base != nullptr) {
      request["VersionId"] = entry.at("VersionId");
      request["SkipArchive"] = GetFlag(properties_, "glue.skip-archive", true);
    }
    const Reply reply = base != nullptr ? Call("UpdateTable", request, {kChanged, kMissing})
                                        : Call("CreateTable", request, {kChanged, kExists});
    if (!reply.error.empty() && reply.repeated)
      Fail(kUnavailable, "Glue refused a repeated request ({}), perhaps for its first copy",
           reply.error);
    return reply.error.empty();
  }

 private:
  static constexpr std::string_view kMissing = "EntityNotFoundException";
  static constexpr std::string_view kExists = "AlreadyExistsException";
  static constexpr std::string_view kChanged = "ConcurrentModificationException";
  static constexpr std::array kDatabaseMembers = {std::pair("location", "LocationUri"),
                                                  std::pair("Description", "Description")};

  struct Reply {
    Json body;
    std::string error;
    bool repeated;
  };

  static Json KeyOf(const TableName& name) {
    return {{"DatabaseName", DatabaseOf(name.space)}, {"Name", name.name}};
  }

  // Null if there is none.
  Json FindEntry(const TableName& name) {
    return name.space.size() == 1 ? Items(Call("GetTable", KeyOf(name), {kMissing}).body, "Table")
                                  : Json();
  }

  Json LoadEntry(const TableName& name) {
    Json entry = FindEntry(name);
    if (PointerIn(ParametersOf(entry)).empty()) LoadTable(name);
    return entry;
  }

  Json TablesIn(const Namespace& space) {
    LoadNamespace(space);
    return ListAll("GetTables", {{"DatabaseName", space[0]}}, "TableList");
  }

  Json ListAll(const std::string& action, Json request, const char* member) {
    Json all = Json::array();
    for (std::set<std::string> seen = {""};;) {
      const Json page = Call(action, request, {}).body;
      for (const Json& item : Items(page, member)) all.push_back(item);
      request["NextToken"] = Optional<std::string>(page, "NextToken").value_or("");
      if (!seen.insert(request["NextToken"]).second) return all;
    }
  }

  static std::string ErrorOf(const HttpResponse& response) {
    if (response.ok()) return "";
    const std::string type =
        GetText(ToProperties(ParseObjectOrNothing(response.body)), "__type",
                GetText(response.headers, "x-amzn-errortype", std::to_string(response.status)));
    return Split(Split(type, '#').back(), ':')[0];
  }

  static Retry Judge(const HttpResponse& response) {
    const std::string error = ErrorOf(response);
    if (error == "ThrottlingException") return Retry::kLater;
    const bool passes = error == "OperationTimeoutException" || error == "InternalServiceException";
    return passes ? Retry::kIfIdempotent : UsualRetry(response);
  }

  Reply Call(const std::string& action, Json request,
             std::initializer_list<std::string_view> tolerated) {
    if (properties_.contains("glue.id")) request["CatalogId"] = GetText(properties_, "glue.id");
    const std::string body = ToString(request);
    const std::string region = identity_.Region();
    const std::string endpoint = GetText(properties_, "glue.endpoint", AwsEndpointVariable("GLUE"));
    const auto prepare = [&] {
      HttpRequest prepared{
          .method = "POST",
          .url = WithoutFinalSlash(endpoint.empty() ? AwsEndpoint("glue", region) : endpoint) + "/",
          .headers = {{"content-type", "application/x-amz-json-1.1"},
                      {"x-amz-target", "AWSGlue." + action}},
          .body = body};
      SignForAws(prepared, identity_.Keys(), region, "glue", http_.runtime().NowMs());
      return prepared;
    };
    const HttpResponse response = http_.Send({prepare, Judge, action.starts_with("Get")});
    Reply reply{ParseObjectOrNothing(response.body), ErrorOf(response), response.repeated};
    if (!response.ok() && std::ranges::count(tolerated, reply.error) == 0)
      FailWith(action, response, reply);
    return reply;
  }

  [[noreturn]] static void FailWith(const std::string& action, const HttpResponse& response,
                                    const Reply& reply) {
    const Properties body = ToProperties(reply.body);
    std::string detail = Quotable(GetText(body, "Message", GetText(body, "message")));
    // These messages repeat the request, with its session token.
    if (reply.error == "InvalidSignatureException")
      detail = "the secret access key or the region is wrong";
    if (reply.error == "UnrecognizedClientException")
      detail = "the access key id or session token is wrong";
    if (reply.error == "AccessDeniedException" && !action.starts_with("Get"))
      detail = "it is read-only for these credentials: " + detail;
    const bool is_open = response.repeated || Judge(response) != Retry::kNever;
    Fail(is_open ? kUnavailable : kDenied, "Glue at {} refused {} ({}); {}", response.host, action,
         Quotable(reply.error), detail.empty() ? "check its address" : detail);
  }

  HttpClient http_;
  AwsIdentity identity_;
};

}  // namespace

std::shared_ptr<Catalog> MakeGlueCatalog(Properties properties, Environment environment) {
  return std::make_shared<GlueCatalog>(std::move(properties), std::move(environment));
}

}  // namespace calve
