#include <chrono>

#include "net/azure.h"
#include "net/crypto.h"
#include "net/xml.h"
#include "storage/http_store.h"
#include "storage/location.h"

// Azure Storage by its Blob API, which accounts with a hierarchical namespace serve too.
namespace calve {
namespace {

std::string HttpDate(int64_t now_ms) {
  return Format("{:%a, %d %b %Y %T} GMT",
                std::chrono::sys_seconds(std::chrono::seconds(now_ms / 1000)));
}

class AzureUpload : public Upload {
 public:
  AzureUpload(HttpStore& store, std::string location)
      : store_(store), location_(std::move(location)) {}

  bool InOrder() const override { return false; }

  void Send(const Part& part) override {
    store_.Send({.method = "PUT",
                 .location = location_,
                 .query = {{"comp", "block"}, {"blockid", IdOf(part.number)}},
                 .body = part.bytes});
  }

  void Complete(int parts, int64_t) override {
    std::string body = R"(<?xml version="1.0" encoding="utf-8"?><BlockList>)";
    for (int number = 0; number < parts; ++number) body += XmlElement("Latest", IdOf(number));
    body += "</BlockList>";
    store_.Send(
        {.method = "PUT", .location = location_, .query = {{"comp", "blocklist"}}, .body = body});
  }

  // There is no call for it, but writing a blob discards the blocks that wait under its name.
  void Abort() override {
    store_.Put(location_, "");
    store_.Delete(location_);
  }

 private:
  static std::string IdOf(int number) { return ToBase64(Format("{:06}", number)); }

  HttpStore& store_;
  std::string location_;
};

class AzureStore : public HttpStore {
 public:
  AzureStore(const StorageSettings& settings, const std::shared_ptr<Runtime>& runtime)
      : HttpStore("the Azure store", "adls.", settings, runtime), own_token_(*runtime) {}

  Page List(const std::string& directory, std::string_view prefix,
            const std::string& token) override {
    Call call{.location = directory,
              .query = {{"restype", "container"}, {"comp", "list"}, {"delimiter", "/"}},
              .on_bucket = true};
    if (const std::string key = KeyOf(Child(directory, prefix)); !key.empty())
      call.query["prefix"] = key;
    if (!token.empty()) call.query["marker"] = token;
    const HttpResponse response = Send(call);
    const Xml reply(response.body);
    if (reply.All("/EnumerationResults").empty()) FailAsForeign(call, response);
    Page page{.next_token = reply.Text("/*/NextMarker")};
    for (const Xml& entry : reply.All("/*/Blobs/*")) {
      // A name with characters that XML lacks is encoded.
      const std::string name = entry.Text("Name");
      AddEntry(page, directory, entry.Text("Name/@Encoded") == "true" ? PercentDecode(name) : name,
               entry.Text("Properties/Content-Length"), entry.Text("Properties/Last-Modified"));
    }
    return page;
  }

  std::unique_ptr<Upload> StartUpload(const std::string& location) override {
    return std::make_unique<AzureUpload>(*this, location);
  }

  // A hierarchical namespace knows a directory only by its name without the slash.
  void Delete(const std::string& location) override {
    const bool is_directory = location.ends_with('/');
    if (!is_directory || Send({.method = "DELETE", .location = location}, {400, 404}).status == 400)
      HttpStore::Delete(WithoutFinalSlash(location));
  }

  void MakeDirectory(const std::string& location) override {
    Call call = CallToPut(Child(location, ""), "", false);
    call.headers["x-ms-meta-hdi_isfolder"] = "true";
    Send(call);
  }

 protected:
  std::string ChosenEndpoint() const override {
    const std::string authority = GetText(settings_.properties, "adls.blob-storage-authority");
    return authority.starts_with('.') ? "" : authority;
  }

  Call CallToPut(const std::string& location, std::string_view bytes,
                 bool if_absent) const override {
    Call call{.method = "PUT",
              .location = location,
              .headers = {{"x-ms-blob-type", "BlockBlob"}},
              .body = bytes};
    if (if_absent) call.headers["if-none-match"] = "*";
    return call;
  }

  HttpRequest Prepare(const Call& call, const Properties& settings, const Properties&) override {
    if (call.method == "PUT" && Child(call.location, "").find("./") != std::string::npos)
      Fail(kDenied, "cannot write {}: Azure drops the dot at the end of a name", call.location);
    const AzureAccount account = AzureAccount::Of(AuthorityOf(call.location), settings);
    std::string url = Child(account.endpoint, PercentEncode(account.container));
    if (!call.on_bucket) url += "/" + EncodePath(KeyOf(call.location));
    if (!account.sas_token.empty()) url += "?" + account.sas_token;
    HttpRequest request{call.method, WithQuery(url, call.query), call.headers, call.body};
    request.headers["x-ms-version"] = kAzureVersion;
    request.headers["x-ms-date"] = HttpDate(http().runtime().NowMs());
    if (!account.sas_token.empty() || GetFlag(settings, "adls.anon", false)) return request;
    if (!account.key.empty()) {
      SignForAzure(request, account);
      return request;
    }
    const auto own = [&] { return own_token_.Get([&] { return FetchAzureToken(settings); }); };
    request.headers["authorization"] =
        "Bearer " + (account.bearer_token.empty() ? own() : account.bearer_token);
    return request;
  }

  Fault Diagnose(const Call&, const HttpResponse& response) const override {
    Fault fault{.code = GetText(response.headers, "x-ms-error-code",
                                Xml(response.body).Text("/Error/Code"))};
    fault.bucket_is_missing = fault.code == "ContainerNotFound";
    if (response.status == 401 || fault.code == "AuthenticationFailed" ||
        fault.code == "AuthorizationFailure")
      fault.remedy =
          "the secret (account key, SAS or token) is wrong, has expired or may not do this";
    return fault;
  }

 private:
  Renewing<std::string> own_token_;
};

}  // namespace

std::shared_ptr<ObjectStore> MakeAzureStore(const StorageSettings& settings,
                                            const std::shared_ptr<Runtime>& runtime) {
  return std::make_shared<AzureStore>(settings, runtime);
}

}  // namespace calve
