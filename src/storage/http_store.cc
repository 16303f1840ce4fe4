#include "storage/http_store.h"

#include <curl/curl.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "base/calendar.h"
#include "base/fail.h"
#include "base/interrupt.h"
#include "storage/location.h"

namespace calve {
namespace {

constexpr int kPastTheEnd = 416;

std::optional<int64_t> ParseTime(const std::string& text) {
  if (const auto moment = ParseMoment(text))
    return (moment->seconds * 1000) + (moment->nanos / 1'000'000);
  const time_t seconds = curl_getdate(text.c_str(), nullptr);
  return seconds >= 0 ? std::optional(seconds * 1000) : std::nullopt;
}

std::string_view VerbOf(const HttpStore::Call& call) {
  if (call.method == "GET") return call.on_bucket ? "list" : "read";
  return call.method == "DELETE" ? "delete" : "write";
}

}  // namespace

HttpStore::HttpStore(std::string service, std::string_view prefix, StorageSettings settings,
                     std::shared_ptr<Runtime> runtime)
    : settings_(std::move(settings)),
      http_(std::move(service), {settings_.properties, prefix}, std::move(runtime)) {}

std::string HttpStore::KeyOf(std::string_view location) {
  const std::string_view path = PathPart(location);
  return std::string(path.substr(path.starts_with('/') ? 1 : 0));
}

void HttpStore::AddEntry(Page& page, std::string_view directory, const std::string& key,
                         std::string_view size, const std::string& time) {
  const std::string start = KeyOf(Child(directory, ""));
  if (!key.starts_with(start)) return;
  page.entries.push_back({.name = WithoutFinalSlash(key.substr(start.size())),
                          .is_directory = key.ends_with('/'),
                          .bytes = ParseNumber<int64_t>(size).value_or(0),
                          .modified_ms = ParseTime(time)});
}

// Taking such a reply for an empty directory would hide a table.
void HttpStore::FailAsForeign(const Call& listing, const HttpResponse& response) const {
  Fail(kDenied, "cannot list {}: {} does not answer as {} would; check its address",
       listing.location, response.host, http_.service());
}

Retry HttpStore::Judge(const Call& call, const Properties&, const HttpResponse& response) {
  const bool passes = !response.ok() && Diagnose(call, response).passes;
  return passes ? Retry::kIfIdempotent : UsualRetry(response);
}

HttpResponse HttpStore::Send(const Call& call, std::initializer_list<int> tolerated) {
  Delegation* const delegation = settings_.delegation.get();
  Properties vended;
  Properties settings;
  bool renewed = false;
  HttpResponse response = http_.Send(HttpCall{
      .prepare =
          [&] {
            if (delegation != nullptr) vended = delegation->For(call.location);
            settings = Overlay(settings_.properties, vended);
            return Prepare(call, settings, vended);
          },
      .judge =
          [&](const HttpResponse& reply) {
            const bool refused = reply.status == 401 || reply.status == 403 ||
                                 (reply.status == 400 && Diagnose(call, reply).credentials_are_bad);
            if (!refused || vended.empty() || std::exchange(renewed, true))
              return Judge(call, settings, reply);
            delegation->Discard(call.location, vended);
            return Retry::kAtOnce;
          }});
  const bool is_tolerated = std::ranges::count(tolerated, response.status) > 0 &&
                            !Diagnose(call, response).bucket_is_missing;
  if (!response.ok() && !is_tolerated) FailWith(call, response);
  return response;
}

void HttpStore::FailWith(const Call& call, const HttpResponse& response) const {
  const Fault fault = Diagnose(call, response);
  const std::string where = Format("{} at {}", http_.service(), response.host);
  const std::string doing = Format("cannot {} {}", VerbOf(call), call.location);
  const std::string code(Trim(Format("{} {}", response.status, Quotable(fault.code))));
  // After a repeated request nobody can say that nothing was written.
  const auto kind = [&](ErrorKind usual) {
    return response.repeated && call.method != "GET" ? kUnavailable : usual;
  };
  if (fault.bucket_is_missing)
    Fail(kind(kDenied), "{}: {} has no bucket or container '{}'", doing, where,
         Split(AuthorityOf(call.location), '@')[0]);
  if (response.status == 404 && call.method == "GET" && !call.on_bucket)
    Fail(kNoSuchFile, "{}: there is no such file", doing);
  if (response.status == 507) Fail(kind(kNoSpace), "{}: {} is full", doing, where);
  if (fault.upload_is_gone)
    Fail(kUnavailable, "{}: {} has ended the upload ({})", doing, where, code);
  if (response.IsTransient() || response.ok() || fault.passes)
    Fail(kUnavailable, "{}: {} keeps failing ({})", doing, where, code);
  std::string remedy = fault.remedy;
  if (remedy.empty() && response.status == 403) {
    remedy = settings_.delegation && call.method != "GET"
                 ? "the catalog, or the credentials for the store, may be read-only"
                 : "check what the credentials may do";
  }
  if (remedy.empty() && response.status == 409) remedy = "the state of the file forbids it";
  Fail(kind(kDenied), "{}: {} refused ({}); {}", doing, where, code,
       remedy.empty() ? "check its address" : remedy);
}

std::string HttpStore::Get(const std::string& location, int64_t offset,
                           std::optional<int64_t> size) {
  Call call = CallToGet(location);
  if (offset > 0 || size)
    call.headers["range"] =
        Format("bytes={}-{}", offset, size ? std::to_string(offset + *size - 1) : "");
  HttpResponse response = Send(call, {kPastTheEnd});
  if (response.status == kPastTheEnd) return {};
  if (response.status == 206) {
    if (GetText(response.headers, "content-range").starts_with(Format("bytes {}-", offset)))
      return std::move(response.body);
    Fail(kUnavailable, "cannot read {}: the store sent another part than was asked for", location);
  }
  // A server may ignore the range.
  response.body.erase(0, offset);
  if (size < std::ssize(response.body) && size) response.body.resize(*size);
  return std::move(response.body);
}

// The reply to a HEAD would not say why it failed.
int64_t HttpStore::SizeOf(const std::string& location) {
  Call call = CallToGet(location);
  call.headers["range"] = "bytes=0-0";
  const HttpResponse response = Send(call, {kPastTheEnd});
  if (response.status == kPastTheEnd) return 0;
  const Strings range = Split(GetText(response.headers, "content-range"), '/');
  return ParseNumber<int64_t>(range.back()).value_or(std::ssize(response.body));
}

void HttpStore::Put(const std::string& location, std::string_view bytes) {
  Send(CallToPut(location, bytes, false));
}

// Some imitators of the clouds ignore the condition, so each is tried once in a process.
void HttpStore::RequireConditionalWrites(const std::string& location) {
  static std::mutex mutex;
  static std::set<std::string> proven;
  const std::string endpoint = ChosenEndpoint();
  const std::string bucket = Child(endpoint, AuthorityOf(location));
  if (const std::scoped_lock lock(mutex); endpoint.empty() || proven.contains(bucket)) return;
  const std::string probe = Child(Parent(location), Format(".{}.tmp", http_.runtime().NewUuid()));
  Put(probe, "");
  const HttpResponse second = Send(CallToPut(probe, "", true), {400, 409, 412, 501});
  TryToCleanUp([&] { Delete(probe); });
  if (second.status != 409 && second.status != 412) {
    Fail(kDenied,
         "{} at {} ignores or lacks conditional writes (If-None-Match), so writers could overwrite "
         "each other in a filesystem catalog; use another kind of catalog",
         http_.service(), second.host);
  }
  const std::scoped_lock lock(mutex);
  proven.insert(bucket);
}

ObjectStore::Creation HttpStore::PutIfAbsent(const std::string& location, std::string_view bytes) {
  RequireConditionalWrites(location);
  const Call call = CallToPut(location, bytes, true);
  const HttpResponse response = Send(call, {409, 412});
  if (response.ok()) return Creation::kCreated;
  if (response.status == 409 && Diagnose(call, response).code != "BlobAlreadyExists")
    FailWith(call, response);
  return response.repeated ? Creation::kExistsNow : Creation::kExisted;
}

void HttpStore::Delete(const std::string& location) {
  Send({.method = "DELETE", .location = location}, {404});
}

}  // namespace calve
