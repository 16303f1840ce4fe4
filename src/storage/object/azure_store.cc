#include <chrono>

#include "net/auth/azure.h"
#include "net/auth/crypto.h"
#include "net/xml.h"
#include "storage/location.h"
#include "storage/object/bucket_store.h"

// Azure Storage by its Blob API, which accounts with a hierarchical namespace serve too.
namespace calve::storage {
namespace {

class AzureStore : public BucketStore {
 public:
  using BucketStore::BucketStore;

  // A hierarchical namespace knows a directory only by its name without the slash.
  void Delete(const std::string& location) override {
    const bool is_directory = location.ends_with('/');
    if (!is_directory || Send({.method = "DELETE", .location = location}, {400, 404}).status == 400)
      BucketStore::Delete(net::WithoutFinalSlash(location));
  }

  void MakeDirectory(const std::string& location) override {
    Call call = CallToPut(Child(location, ""), "", false);
    call.headers["x-ms-meta-hdi_isfolder"] = "true";
    Send(call);
  }

 private:
  std::string CustomEndpoint() const override {
    const std::string authority = GetText(settings_.properties, "adls.blob-storage-authority");
    return authority.starts_with('.') ? "" : authority;
  }

  Call CallToPut(const std::string& location, std::string_view bytes,
                 bool if_absent) const override {
    Call call{"PUT", location, {}, {{"x-ms-blob-type", "BlockBlob"}}, bytes};
    if (if_absent) call.headers["if-none-match"] = "*";
    return call;
  }

  Page FetchPage(Call listing, const std::string& token) override {
    listing.query.insert({{"restype", "container"}, {"comp", "list"}, {"marker", token}});
    std::erase_if(listing.query, [](const auto& parameter) { return parameter.second.empty(); });
    const net::HttpResponse response = Send(listing);
    const net::Xml reply(response.body);
    if (reply.All("/EnumerationResults").empty()) FailAsWrongService(listing, response);
    Page page{.next_token = reply.Text("/*/NextMarker")};
    for (const net::Xml& entry : reply.All("/*/Blobs/*")) {
      // A name with characters that XML lacks is encoded.
      const std::string name = entry.Text("Name");
      page.objects.push_back({entry.Text("Name/@Encoded") == "true" ? net::FormDecode(name) : name,
                              entry.Text("Properties/Content-Length"),
                              entry.Text("Properties/Last-Modified")});
    }
    return page;
  }

  std::string SendPart(const Upload& upload, const Upload::Part& part) override {
    std::string id = net::ToBase64(Format("{:06}", part.number));
    Send({"PUT", upload.location, {{"comp", "block"}, {"blockid", id}}, {}, part.bytes});
    return id;
  }

  void CompleteUpload(const Upload& upload) override {
    std::string body = R"(<?xml version="1.0" encoding="utf-8"?><BlockList>)";
    for (const std::string& id : upload.receipts) body += net::XmlElement("Latest", id);
    body += "</BlockList>";
    Send({"PUT", upload.location, {{"comp", "blocklist"}}, {}, body});
  }

  // Azure has no call to abort an upload, but writing a blob discards its uncommitted blocks.
  void AbortUpload(const Upload& upload) override {
    Put(upload.location, "");
    Delete(upload.location);
  }

  net::HttpRequest Prepare(const Call& call, const Properties& settings,
                           const Properties&) override {
    if (call.method == "PUT" && Contains(Child(call.location, ""), "./"))
      Fail(kDenied, "cannot write {}: Azure drops the dot at the end of a name", call.location);
    const net::AzureAccount account = net::AzureAccount::Of(AuthorityOf(call.location), settings);
    std::string url = Child(account.endpoint, PercentEncode(account.container));
    if (!call.is_listing) url += "/" + net::EncodePath(KeyOf(call.location));
    if (!account.sas_token.empty()) url += "?" + account.sas_token;
    net::HttpRequest request{call.method, net::WithQuery(url, call.query), call.headers, call.body};
    request.headers["x-ms-version"] = net::kAzureVersion;
    const std::chrono::sys_seconds now(std::chrono::seconds(http_.runtime().NowMs() / 1000));
    request.headers["x-ms-date"] = Format("{:%a, %d %b %Y %T} GMT", now);
    if (!account.sas_token.empty() || GetFlag(settings, "adls.anon", false)) return request;
    if (!account.key.empty()) {
      net::SignForAzure(request, account);
      return request;
    }
    const auto fetch = [&] { return net::FetchAzureToken(net::AzureLogin::Of(settings)); };
    request.headers["authorization"] =
        "Bearer " + (account.bearer_token.empty() ? own_token_.Get(fetch) : account.bearer_token);
    return request;
  }

  Fault Diagnose(const Call&, const net::HttpResponse& response) const override {
    Fault fault{.code = GetText(response.headers, "x-ms-error-code",
                                net::Xml(response.body).Text("/Error/Code"))};
    if (fault.code == "ContainerNotFound") fault.cause = Fault::kMissingBucket;
    if (response.status == 401 || fault.code == "AuthenticationFailed" ||
        fault.code == "AuthorizationFailure")
      fault.remedy =
          "the secret (account key, SAS or token) is wrong, has expired or may not do this";
    return fault;
  }

  net::Renewing<std::string> own_token_{http_.runtime()};
};

}  // namespace

std::shared_ptr<ObjectStore> MakeAzureStore(const StorageSettings& settings,
                                            const std::shared_ptr<Runtime>& runtime) {
  return std::make_shared<AzureStore>("the Azure store", "adls.", settings, runtime);
}

}  // namespace calve::storage
