#include "base/json.h"
#include "base/threads/interrupt.h"
#include "storage/location.h"
#include "storage/object/object_store.h"

// HDFS through WebHDFS or HttpFS. The name node redirects whatever moves data to a data node.
namespace calve::storage {
namespace {

struct Operation {
  std::string method;
  std::string name;
  std::string location;
  Properties parameters;
  std::string_view body;
};

Properties ExceptionIn(const net::HttpResponse& response) {
  return ToProperties(Items(ParseObjectOrEmpty(response.body), "RemoteException"));
}

// These exceptions are transient, although they come with status 403.
bool IsTransientException(const net::HttpResponse& response) {
  const std::string name =
      response.status == 403 ? GetText(ExceptionIn(response), "exception") : "";
  return name == "RetriableException" || name == "SafeModeException" ||
         name == "RecoveryInProgressException";
}

class WebHdfsStore : public ObjectStore {
 public:
  using ObjectStore::ObjectStore;

  std::vector<DirectoryEntry> List(const std::string& directory, std::string_view prefix) override {
    std::vector<DirectoryEntry> entries;
    try {
      const Json statuses = Run({"GET", "LISTSTATUS", directory}, "FileStatuses");
      for (const Json& status : Items(statuses, "FileStatus")) {
        const std::string name = status.at("pathSuffix");
        // A file lists itself, without a name.
        if (name.empty() || !name.starts_with(prefix)) continue;
        entries.push_back({.name = name,
                           .is_directory = status.at("type") == "DIRECTORY",
                           .is_link = status.at("type") == "SYMLINK",
                           .bytes = status.value("length", int64_t{0}),
                           .modified_ms = Optional<int64_t>(status, "modificationTime")});
      }
    } catch (const Error& error) {
      if (error.kind() != kNoSuchFile) throw;
    } catch (const Json::exception&) {
      Fail(kUnavailable, "cannot list {}: the reply is not WebHDFS's; check its address",
           directory);
    }
    return entries;
  }

  // HDFS shows a file while it is written, so Replace and PutIfAbsent rename a temporary file.
  void Replace(const std::string& location, std::string_view bytes) override {
    const Operation rename = PrepareRename(location, bytes, {{"renameoptions", "OVERWRITE"}});
    const net::HttpResponse response = Attempt(rename);
    if (!response.ok() && !(response.repeated && response.status == 404))
      FailWith(rename, response);
  }

  bool PutIfAbsent(const std::string& location, std::string_view bytes) override {
    const Operation rename = PrepareRename(location, bytes, {});
    const net::HttpResponse response = Attempt(rename);
    if (!response.ok()) FailWith(rename, response);
    if (ParseObjectOrEmpty(response.body).value("boolean", false)) return true;
    TryToCleanUp([&] { Delete(rename.location); });
    return HasContents(location, bytes);  // The rename does not say why it failed.
  }

  void Delete(const std::string& location) override {
    Run({"DELETE", "DELETE", net::WithoutFinalSlash(location)}, "boolean");
  }

  void MakeDirectory(const std::string& location) override {
    Run({"PUT", "MKDIRS", location}, "boolean");
  }

 private:
  std::string Get(const std::string& location, int64_t offset,
                  std::optional<int64_t> size) override {
    Operation open{"GET", "OPEN", location, {{"offset", std::to_string(offset)}}};
    if (size) open.parameters["length"] = std::to_string(*size);
    net::HttpResponse response = Attempt(open);
    if (response.ok()) return std::move(response.body);
    if (offset > 0 && response.status != 404 && offset >= SizeOf(location)) return {};
    FailWith(open, response);
  }

  int64_t SizeOf(const std::string& location) override {
    return Run({"GET", "GETFILESTATUS", location}, "FileStatus").at("length");
  }

  void Put(const std::string& location, std::string_view bytes) override {
    Check({"PUT", "CREATE", location, {{"overwrite", "true"}}, bytes});
  }

  bool TakesPartsInOrder() const override { return true; }

  std::string SendPart(const Upload& upload, const Upload::Part& part) override {
    if (part.number == 0)
      Put(upload.location, part.bytes);
    else
      Check({"POST", "APPEND", upload.location, {}, part.bytes});
    return "";
  }

  // Catches a part that arrived twice.
  void CompleteUpload(const Upload& upload) override {
    if (SizeOf(upload.location) != upload.bytes) FailAsIncomplete(upload);
  }

  void AbortUpload(const Upload& upload) override { Delete(upload.location); }

  // Writes `bytes` to a temporary file, and returns the operation that renames it to `location`.
  Operation PrepareRename(const std::string& location, std::string_view bytes,
                          Properties parameters) {
    const std::string temporary = TemporaryBeside(location, http_.runtime());
    Put(temporary, bytes);
    parameters["destination"] = PathPart(location);
    return {"PUT", "RENAME", temporary, std::move(parameters)};
  }

  // An hdfs:// location names the name node's RPC port, its name service, or nothing.
  std::string OriginOf(const std::string& location) const {
    const std::string scheme = SchemeOf(location);
    const std::string given = GetText(settings_.properties, "hdfs.webhdfs-uri");
    if (scheme == "hdfs" && !given.empty()) return net::WithoutFinalSlash(given);
    const std::string_view authority = AuthorityOf(location);
    const std::string_view host = authority.substr(authority.rfind('@') + 1);
    if (host.empty()) Fail(kDenied, "{} names no host; set hdfs.webhdfs-uri", location);
    const size_t port = host.find(':', host.rfind(']') + 1);
    const bool secure = scheme == "swebhdfs";
    const std::string origin = secure ? "https://" : "http://";
    if (scheme != "hdfs" && port != std::string::npos) return Format("{}{}", origin, host);
    return Format("{}{}:{}", origin, host.substr(0, port), secure ? 9871 : 9870);
  }

  std::string UrlOf(const Operation& operation) const {
    Properties query = Overlay(operation.parameters, {{"op", operation.name}});
    const std::string token = GetText(settings_.properties, "hdfs.delegation-token");
    std::string user = GetText(settings_.properties, "hdfs.user", GetVariable("HADOOP_USER_NAME"));
    if (user.empty()) user = GetVariable("USER");
    if (!token.empty() || !user.empty())
      query[token.empty() ? "user.name" : "delegation"] = token.empty() ? user : token;
    const std::string path = net::EncodePath(PathPart(operation.location));
    return net::WithQuery(
        Format("{}/webhdfs/v1{}", OriginOf(operation.location), path.empty() ? "/" : path), query);
  }

  net::HttpResponse Attempt(const Operation& operation) const {
    const auto retry_policy = [](const net::HttpResponse& response) {
      return IsTransientException(response) ? net::Retry::kLater : net::DefaultRetry(response);
    };
    const auto to_name_node = [&] { return net::HttpRequest{operation.method, UrlOf(operation)}; };
    const auto ask_name_node = [&] { return http_.Send({to_name_node, retry_policy}); };
    net::HttpResponse first = ask_name_node();
    const bool writes = operation.name == "CREATE" || operation.name == "APPEND";
    if (first.status != 307 && !(writes && first.ok())) return first;
    if (first.status != 307)
      Fail(kDenied, "cannot write {}: {} named no data node; check its address", operation.location,
           first.host);
    // Each retry asks the name node again, as the data node may be what has failed.
    std::string url = GetText(first.headers, "location");
    const auto prepare = [&] {
      if (url.empty())
        url = GetText(ask_name_node().headers, "location", GetText(first.headers, "location"));
      const Properties headers = {{"content-type", "application/octet-stream"}};
      return net::HttpRequest{operation.method, std::exchange(url, {}), headers, operation.body};
    };
    const bool idempotent = operation.name != "APPEND";
    return http_.Send({prepare, retry_policy, idempotent});
  }

  net::HttpResponse Check(const Operation& operation) const {
    net::HttpResponse response = Attempt(operation);
    if (!response.ok()) FailWith(operation, response);
    return response;
  }

  // Runs the operation, and returns `member` of its JSON reply.
  Json Run(const Operation& operation, const char* member) const {
    const net::HttpResponse response = Check(operation);
    const Json reply = ParseObjectOrEmpty(response.body);
    if (!reply.contains(member)) FailWith(operation, response);
    return reply.at(member);
  }

  [[noreturn]] void FailWith(const Operation& operation, const net::HttpResponse& response) const {
    const Properties exception = ExceptionIn(response);
    const std::string name = GetText(exception, "exception");
    const std::string doing =
        Format("cannot {} {}", operation.method == "GET" ? "read" : "write", operation.location);
    if (name == "FileNotFoundException") Fail(kNoSuchFile, "{}: there is no such file", doing);
    ErrorKind kind = name.ends_with("QuotaExceededException") ? kNoSpace : kDenied;
    if (response.IsTransient() || IsTransientException(response) || name == "StandbyException" ||
        name == "IOException" || (response.repeated && operation.method != "GET"))
      kind = kUnavailable;
    const std::string_view hint =
        response.status == 401 ? "it needs hdfs.delegation-token" : "check its address";
    Fail(kind, "{}: WebHDFS at {} answered {} ({})", doing, response.host, response.status,
         net::SanitizeForMessage(GetText(exception, "message", hint),
                                 {GetText(settings_.properties, "hdfs.delegation-token")}));
  }
};

}  // namespace

std::shared_ptr<ObjectStore> MakeWebHdfsStore(const StorageSettings& settings,
                                              const std::shared_ptr<Runtime>& runtime) {
  return std::make_shared<WebHdfsStore>("WebHDFS", "hdfs.", settings, runtime);
}

}  // namespace calve::storage
