#include "base/json.h"
#include "net/google.h"
#include "storage/http_store.h"
#include "storage/location.h"

// Google Cloud Storage, by its JSON API.
namespace calve {
namespace {

constexpr int kResumeIncomplete = 308;

// The address of a resumable upload is its own credential, and lasts a week.
class GcsUpload : public Upload {
 public:
  GcsUpload(HttpStore& store, const std::string& location)
      : store_(store), call_{.method = "PUT", .location = location} {
    const HttpResponse started = store_.Send({.method = "POST",
                                              .location = location,
                                              .query = {{"uploadType", "resumable"}},
                                              .headers = {{"content-type", "application/json"}},
                                              .body = "{}"});
    url_ = GetText(started.headers, "location");
  }

  bool InOrder() const override { return true; }

  void Send(const Part& part) override {
    const int64_t end = part.offset + std::ssize(part.bytes);
    // The store may keep less than it was sent, and says how much.
    for (int64_t kept = part.offset; kept < end;) {
      const HttpResponse response = store_.http().Send(HttpRequest{
          .method = "PUT",
          .url = url_,
          .headers = {{"content-range", Format("bytes {}-{}/{}", kept, end - 1,
                                               part.is_last ? std::to_string(end) : "*")}},
          .body = part.bytes.substr(kept - part.offset)});
      if (response.ok() && part.is_last) {
        stored_ = ParseNumber<int64_t>(
            GetText(ToProperties(ParseObjectOrNothing(response.body)), "size"));
        return;
      }
      if (response.status != kResumeIncomplete) store_.FailWith(call_, response);
      const int64_t now_kept =
          ParseNumber<int64_t>(Split(GetText(response.headers, "range"), '-').back()).value_or(-1) +
          1;
      if (now_kept <= std::exchange(kept, now_kept))
        Fail(kUnavailable, "cannot write {}: the upload makes no progress", call_.location);
    }
  }

  void Complete(int, int64_t bytes) override {
    if (stored_ != bytes)
      Fail(kUnavailable, "cannot write {}: the store did not keep what was sent", call_.location);
  }

  void Abort() override { store_.http().Send(HttpRequest{.method = "DELETE", .url = url_}); }

 private:
  HttpStore& store_;
  HttpStore::Call call_;
  std::string url_;
  std::optional<int64_t> stored_;
};

class GcsStore : public HttpStore {
 public:
  GcsStore(const StorageSettings& settings, const std::shared_ptr<Runtime>& runtime)
      : HttpStore("the GCS store", "gcs.", settings, runtime), own_token_(*runtime) {}

  Page List(const std::string& directory, std::string_view prefix,
            const std::string& token) override {
    Call call{.location = directory,
              .query = {{"delimiter", "/"}, {"prefix", KeyOf(Child(directory, prefix))}},
              .on_bucket = true};
    if (!token.empty()) call.query["pageToken"] = token;
    const HttpResponse response = Send(call);
    const Json reply = ParseObjectOrNothing(response.body);
    if (!reply.contains("kind")) FailAsForeign(call, response);
    Page page{.next_token = reply.value("nextPageToken", "")};
    for (const Json& item : Items(reply, "items"))
      AddEntry(page, directory, item.at("name"), item.value("size", ""), item.value("updated", ""));
    for (const Json& key : Items(reply, "prefixes")) AddEntry(page, directory, key);
    return page;
  }

  std::unique_ptr<Upload> StartUpload(const std::string& location) override {
    return std::make_unique<GcsUpload>(*this, location);
  }

 protected:
  std::string ChosenEndpoint() const override {
    return GetText(settings_.properties, "gcs.service.host");
  }

  Retry Judge(const Call& call, const Properties& settings, const HttpResponse& response) override {
    if (response.status != 401 || settings.contains("gcs.oauth2.token") ||
        GetFlag(settings, "gcs.no-auth", false))
      return HttpStore::Judge(call, settings, response);
    const std::string refused = OwnToken();
    own_token_.Discard(refused);
    return OwnToken() != refused ? Retry::kAtOnce : Retry::kNever;
  }

  Call CallToGet(const std::string& location) const override {
    return {.location = location, .query = {{"alt", "media"}}};
  }

  Call CallToPut(const std::string& location, std::string_view bytes,
                 bool if_absent) const override {
    Call call{.method = "POST",
              .location = location,
              .query = {{"uploadType", "media"}},
              .headers = {{"content-type", "application/octet-stream"}},
              .body = bytes};
    if (if_absent) call.query["ifGenerationMatch"] = "0";
    return call;
  }

  HttpRequest Prepare(const Call& call, const Properties& settings, const Properties&) override {
    const bool uploads = call.query.contains("uploadType");
    std::string url = Format(
        "{}{}/storage/v1/b/{}/o",
        WithoutFinalSlash(GetText(settings, "gcs.service.host", "https://storage.googleapis.com")),
        uploads ? "/upload" : "", PercentEncode(AuthorityOf(call.location)));
    Properties query = call.query;
    if (uploads) query["name"] = KeyOf(call.location);
    if (!uploads && !call.on_bucket) url += "/" + PercentEncode(KeyOf(call.location));
    if (settings.contains("gcs.user-project"))
      query["userProject"] = GetText(settings, "gcs.user-project");
    HttpRequest request{call.method, WithQuery(url, query), call.headers, call.body};

    std::string token = GetText(settings, "gcs.oauth2.token");
    if (token.empty() && !GetFlag(settings, "gcs.no-auth", false)) token = OwnToken();
    if (!token.empty()) request.headers["authorization"] = "Bearer " + token;
    return request;
  }

  Fault Diagnose(const Call& call, const HttpResponse& response) const override {
    const Json reply = ParseObjectOrNothing(response.body);
    const Json& errors = Items(Items(reply, "error"), "errors");
    Fault fault;
    if (errors.is_array() && !errors.empty())
      fault.code = GetText(ToProperties(errors[0]), "reason");
    fault.bucket_is_missing = response.status == 404 &&
                              (call.on_bucket || call.query.contains("uploadType") ||
                               response.body.find("bucket does not exist") != std::string::npos);
    fault.upload_is_gone =
        call.method == "PUT" && (response.status == 404 || response.status == 410);
    fault.passes = response.status == 409 || Lower(fault.code).ends_with("ratelimitexceeded");
    if (response.status == 401) fault.remedy = "the token is wrong or has expired";
    return fault;
  }

 private:
  std::string OwnToken() {
    return own_token_.Get([&] { return FetchGoogleToken(http()); });
  }

  Renewing<std::string> own_token_;
};

}  // namespace

std::shared_ptr<ObjectStore> MakeGcsStore(const StorageSettings& settings,
                                          const std::shared_ptr<Runtime>& runtime) {
  return std::make_shared<GcsStore>(settings, runtime);
}

}  // namespace calve
