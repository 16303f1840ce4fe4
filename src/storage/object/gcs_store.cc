#include <aws/crt/checksum/CRC.h>

#include "base/json.h"
#include "net/auth/crypto.h"
#include "net/auth/google.h"
#include "storage/location.h"
#include "storage/object/bucket_store.h"

// Google Cloud Storage, by its JSON API.
namespace calve::storage {
namespace {

constexpr int kResumeIncomplete = 308;

uint32_t Crc32c(std::string_view bytes, uint32_t before) {
  return Aws::Crt::Checksum::ComputeCRC32C(
      Aws::Crt::ByteCursorFromArray(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()),
      before);
}

std::string TextOf(uint32_t checksum) { return net::ToBase64(BytesOf(SwapBytes(checksum))); }

// How many bytes of an upload the store says that it has.
int64_t BytesKept(const net::HttpResponse& response) {
  const Strings range = Split(GetText(response.headers, "range"), '-');
  return ParseNumber<int64_t>(range.back()).value_or(-1) + 1;
}

class GcsStore : public BucketStore {
 public:
  using BucketStore::BucketStore;

 private:
  std::string CustomEndpoint() const override {
    return GetText(settings_.properties, "gcs.service.host");
  }

  Call CallToPut(const std::string& location, std::string_view bytes,
                 bool if_absent) const override {
    // A multipart/related upload is used because a simple upload cannot carry the checksum.
    std::string boundary;
    do {
      boundary = http_.runtime().NewUuid();
    } while (Contains(bytes, boundary));
    const Json object = {{"name", KeyOf(location)}, {"crc32c", TextOf(Crc32c(bytes, 0))}};
    const auto body = std::make_shared<std::string>(
        Format("--{0}\r\ncontent-type: application/json\r\n\r\n{1}\r\n"
               "--{0}\r\ncontent-type: application/octet-stream\r\n\r\n",
               boundary, SerializeJson(object)));
    body->append(bytes).append(Format("\r\n--{}--\r\n", boundary));
    Call call{.method = "POST",
              .location = location,
              .query = {{"uploadType", "multipart"}},
              .headers = {{"content-type", "multipart/related; boundary=" + boundary}},
              .body = *body,
              .own_body = body};
    if (if_absent) call.query["ifGenerationMatch"] = "0";
    return call;
  }

  Page FetchPage(Call listing, const std::string& token) override {
    if (!token.empty()) listing.query["pageToken"] = token;
    const net::HttpResponse response = Send(listing);
    const Json reply = ParseObjectOrEmpty(response.body);
    if (!reply.contains("kind")) FailAsWrongService(listing, response);
    try {
      Page page{.next_token = reply.value("nextPageToken", "")};
      for (const Json& item : Items(reply, "items"))
        page.objects.push_back(
            {item.at("name"), item.value("size", ""), item.value("updated", "")});
      for (const Json& key : Items(reply, "prefixes")) page.objects.push_back({.key = key});
      return page;
    } catch (const Json::exception& error) {
      Fail(kUnavailable, "a listing from {} cannot be used: {}", response.host, ParseFault(error));
    }
  }

  bool TakesPartsInOrder() const override { return true; }

  // The id is the session URI, which needs no credentials and is valid for a week.
  std::string StartUpload(const std::string& location) override {
    const Properties headers = {{"content-type", "application/json"}};
    const Call call{"POST", location, {{"uploadType", "resumable"}}, headers, "{}"};
    return GetText(Send(call).headers, "location");
  }

  // The store may keep only some of what it is sent, or none, and ignores what it has already.
  // The last part's receipt is the object's size.
  std::string SendPart(const Upload& upload, const Upload::Part& part) override {
    const int64_t end = part.offset + std::ssize(part.bytes);
    const std::string total = part.is_last ? std::to_string(end) : "*";
    int64_t kept = part.offset;
    upload.checksum = Crc32c(part.bytes, upload.checksum);
    const auto prepare = [&] {
      net::HttpRequest request{"PUT", upload.id, {}, part.bytes.substr(kept - part.offset)};
      request.headers["content-range"] = Format("bytes {}-{}/{}", kept, end - 1, total);
      if (part.is_last) request.headers["x-goog-hash"] = "crc32c=" + TextOf(upload.checksum);
      return request;
    };
    const auto is_stuck = [&](const net::HttpResponse& response) {
      return response.status == kResumeIncomplete && BytesKept(response) <= kept;
    };
    const auto retry_policy = [&](const net::HttpResponse& response) {
      return is_stuck(response) ? net::Retry::kLater : net::DefaultRetry(response);
    };
    while (kept < end) {
      const net::HttpResponse response = http_.Send({prepare, retry_policy});
      if (response.ok() && part.is_last)
        return GetText(ToProperties(ParseObjectOrEmpty(response.body)), "size");
      if (response.status != kResumeIncomplete) FailWith({"PUT", upload.location}, response);
      if (is_stuck(response))
        Fail(kUnavailable, "cannot write {}: the upload makes no progress", upload.location);
      kept = BytesKept(response);
    }
    return "";
  }

  void CompleteUpload(const Upload& upload) override {
    if (ParseNumber<int64_t>(upload.receipts.back()) != upload.bytes) FailAsIncomplete(upload);
  }

  void AbortUpload(const Upload& upload) override {
    http_.Send(net::HttpRequest{.method = "DELETE", .url = upload.id});
  }

  net::HttpRequest Prepare(const Call& call, const Properties& settings,
                           const Properties&) override {
    const bool uploads = call.query.contains("uploadType");
    const std::string host =
        GetText(settings, "gcs.service.host", "https://storage.googleapis.com");
    std::string url = Format("{}{}/storage/v1/b/{}/o", net::WithoutFinalSlash(host),
                             uploads ? "/upload" : "", PercentEncode(AuthorityOf(call.location)));
    Properties query = call.query;
    if (uploads) query["name"] = KeyOf(call.location);
    if (!uploads && !call.is_listing) url += "/" + PercentEncode(KeyOf(call.location));
    if (call.method == "GET" && !call.is_listing) query["alt"] = "media";
    if (settings.contains("gcs.user-project"))
      query["userProject"] = GetText(settings, "gcs.user-project");
    net::HttpRequest request{call.method, net::WithQuery(url, query), call.headers, call.body};

    std::string token = GetText(settings, "gcs.oauth2.token");
    if (token.empty() && !GetFlag(settings, "gcs.no-auth", false)) token = OwnToken();
    if (!token.empty()) request.headers["authorization"] = "Bearer " + token;
    return request;
  }

  net::Retry RetryPolicy(const Call& call, const Properties& settings,
                         const net::HttpResponse& response) override {
    if (response.status != 401 || settings.contains("gcs.oauth2.token") ||
        GetFlag(settings, "gcs.no-auth", false))
      return BucketStore::RetryPolicy(call, settings, response);
    const std::string refused = OwnToken();
    own_token_.Discard(refused);
    return OwnToken() != refused ? net::Retry::kImmediately : net::Retry::kNever;
  }

  Fault Diagnose(const Call& call, const net::HttpResponse& response) const override {
    const Json reply = ParseObjectOrEmpty(response.body);
    const Json& errors = Items(Items(reply, "error"), "errors");
    Fault fault;
    if (errors.is_array() && !errors.empty())
      fault.code = GetText(ToProperties(errors[0]), "reason");
    if (response.status == 404 && (call.is_listing || call.query.contains("uploadType") ||
                                   Contains(response.body, "bucket does not exist")))
      fault.cause = Fault::kMissingBucket;
    else if (call.method == "PUT" && (response.status == 404 || response.status == 410))
      fault.cause = Fault::kEndedUpload;
    else if (response.status == 409 || Lower(fault.code).ends_with("ratelimitexceeded") ||
             Contains(response.body, "calculated CRC32C"))
      fault.cause = Fault::kTransient;
    if (response.status == 401) fault.remedy = "the token is wrong or has expired";
    return fault;
  }

  std::string OwnToken() {
    return own_token_.Get([&] { return net::FetchGoogleToken(http_); });
  }

  net::Renewing<std::string> own_token_{http_.runtime()};
};

}  // namespace

std::shared_ptr<ObjectStore> MakeGcsStore(const StorageSettings& settings,
                                          const std::shared_ptr<Runtime>& runtime) {
  return std::make_shared<GcsStore>("the GCS store", "gcs.", settings, runtime);
}

}  // namespace calve::storage
