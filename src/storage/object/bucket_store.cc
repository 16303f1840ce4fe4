#include "storage/object/bucket_store.h"

#include <curl/curl.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "base/threads/interrupt.h"
#include "base/time/calendar.h"
#include "storage/location.h"

namespace calve::storage {
namespace {

constexpr int kPastTheEnd = 416;

std::optional<int64_t> ParseTime(const std::string& text) {
  if (const auto moment = ParseMoment(text))
    return (moment->seconds * 1000) + (moment->nanos / 1'000'000);
  const time_t seconds = curl_getdate(text.c_str(), nullptr);
  return seconds >= 0 ? std::optional(seconds * 1000) : std::nullopt;
}

}  // namespace

std::string BucketStore::KeyOf(std::string_view location) {
  const std::string_view path = PathPart(location);
  return std::string(path.substr(path.starts_with('/') ? 1 : 0));
}

std::vector<DirectoryEntry> BucketStore::List(const std::string& directory,
                                              std::string_view prefix) {
  const std::string start = KeyOf(Child(directory, ""));
  const std::string wanted = KeyOf(Child(directory, prefix));
  const Call listing{
      .location = directory, .query = {{"delimiter", "/"}, {"prefix", wanted}}, .is_listing = true};
  std::vector<DirectoryEntry> entries;
  std::set<std::string> tokens;
  Page page;
  do {
    if (!tokens.insert(page.next_token).second)
      Fail(kUnavailable, "the listing of {} goes round in a circle", directory);
    page = FetchPage(listing, page.next_token);
    for (const auto& [key, size, time] : page.objects) {
      if (!key.starts_with(wanted)) continue;
      std::string name = net::WithoutFinalSlash(key.substr(start.size()));
      if (name.empty()) continue;  // The directory's own marker.
      entries.push_back({.name = std::move(name),
                         .is_directory = key.ends_with('/'),
                         .bytes = ParseNumber<int64_t>(size).value_or(0),
                         .modified_ms = ParseTime(time)});
    }
  } while (!page.next_token.empty());
  return entries;
}

// For a reply that is not a listing. Treating it as an empty directory would hide a table.
void BucketStore::FailAsWrongService(const Call& listing, const net::HttpResponse& response) const {
  Fail(kDenied, "cannot list {}: {} does not answer as {} would; check its address",
       listing.location, response.host, http_.service());
}

net::Retry BucketStore::RetryPolicy(const Call& call, const Properties&,
                                    const net::HttpResponse& response) {
  const bool is_transient = !response.ok() && Diagnose(call, response).cause == Fault::kTransient;
  return is_transient ? net::Retry::kIfIdempotent : net::DefaultRetry(response);
}

net::HttpResponse BucketStore::Send(const Call& call, std::initializer_list<int> tolerated) {
  Delegation* const delegation = settings_.delegation.get();
  Properties vended;
  Properties settings;
  bool renewed = false;
  const auto prepare = [&] {
    if (delegation != nullptr) vended = delegation->For(call.location);
    settings = Overlay(settings_.properties, vended);
    return Prepare(call, settings, vended);
  };
  const auto retry_policy = [&](const net::HttpResponse& reply) {
    const bool refused = reply.status == 401 || reply.status == 403 ||
                         (reply.status == 400 && Diagnose(call, reply).cause == Fault::kBadToken);
    if (!refused || vended.empty() || std::exchange(renewed, true))
      return RetryPolicy(call, settings, reply);
    delegation->Discard(call.location, vended);
    return net::Retry::kImmediately;
  };
  net::HttpResponse response = http_.Send({prepare, retry_policy});
  const bool is_tolerated = std::ranges::count(tolerated, response.status) > 0 &&
                            Diagnose(call, response).cause != Fault::kMissingBucket;
  if (!response.ok() && !is_tolerated) FailWith(call, response);
  return response;
}

void BucketStore::FailWith(const Call& call, const net::HttpResponse& response) const {
  const Fault fault = Diagnose(call, response);
  const std::string where = Format("{} at {}", http_.service(), response.host);
  const bool reads = call.method == "GET";
  std::string_view verb = call.method == "DELETE" ? "delete" : "write";
  if (reads) verb = call.is_listing ? "list" : "read";
  const std::string doing = Format("cannot {} {}", verb, call.location);
  const std::string code(
      Trim(Format("{} {}", response.status, net::SanitizeForMessage(fault.code))));
  // After a repeated request nobody can say that nothing was written.
  const auto kind = [&](ErrorKind usual) {
    return response.repeated && !reads ? kUnavailable : usual;
  };
  if (fault.cause == Fault::kMissingBucket)
    Fail(kind(kDenied), "{}: {} has no bucket or container '{}'", doing, where,
         Split(AuthorityOf(call.location), '@')[0]);
  if (response.status == 404 && reads && !call.is_listing)
    Fail(kNoSuchFile, "{}: there is no such file", doing);
  // The buckets of S3 Tables answer listings with 405.
  if (response.status == 405 && call.is_listing)
    Fail(kUnsupported, "{}: {} lists no files there ({})", doing, where, code);
  if (response.status == 507) Fail(kind(kNoSpace), "{}: {} is full", doing, where);
  if (fault.cause == Fault::kEndedUpload)
    Fail(kUnavailable, "{}: {} has ended the upload ({})", doing, where, code);
  if (response.IsTransient() || response.ok() || fault.cause == Fault::kTransient)
    Fail(kUnavailable, "{}: {} keeps failing ({})", doing, where, code);
  std::string remedy = fault.remedy;
  if (remedy.empty() && response.status == 403) {
    remedy = settings_.delegation && !reads
                 ? "the catalog, or the credentials for the store, may be read-only"
                 : "check what the credentials may do";
  }
  if (remedy.empty() && response.status == 409) remedy = "the state of the file forbids it";
  Fail(kind(kDenied), "{}: {} refused ({}); {}", doing, where, code,
       remedy.empty() ? "check its address" : remedy);
}

std::string BucketStore::Get(const std::string& location, int64_t offset,
                             std::optional<int64_t> size) {
  Call call{.location = location};
  if (offset > 0 || size)
    call.headers["range"] =
        Format("bytes={}-{}", offset, size ? std::to_string(offset + *size - 1) : "");
  net::HttpResponse response = Send(call, {kPastTheEnd});
  if (response.status == kPastTheEnd) return {};
  if (response.status == 206) {
    if (GetText(response.headers, "content-range").starts_with(Format("bytes {}-", offset)))
      return std::move(response.body);
    Fail(kUnavailable, "cannot read {}: the store sent another part than was asked for", location);
  }
  // A server may ignore the range.
  response.body.erase(0, offset);
  if (size && *size < std::ssize(response.body)) response.body.resize(*size);
  return std::move(response.body);
}

// Uses a one-byte GET, as the reply to a HEAD has no body to say why it failed.
int64_t BucketStore::SizeOf(const std::string& location) {
  const Call call{.location = location, .headers = {{"range", "bytes=0-0"}}};
  const net::HttpResponse response = Send(call, {kPastTheEnd});
  if (response.status == kPastTheEnd) return 0;
  const Strings range = Split(GetText(response.headers, "content-range"), '/');
  return ParseNumber<int64_t>(range.back()).value_or(std::ssize(response.body));
}

void BucketStore::Put(const std::string& location, std::string_view bytes) {
  Send(CallToPut(location, bytes, false));
}

// A directory is an empty object whose name ends in a slash.
void BucketStore::MakeDirectory(const std::string& location) { Put(Child(location, ""), ""); }

// Some imitations of the clouds ignore the condition, so a process probes each such bucket once.
void BucketStore::RequireConditionalWrites(const std::string& location) {
  static std::mutex mutex;
  static std::set<std::string> proven;
  const std::string endpoint = CustomEndpoint();
  const std::string bucket = Child(endpoint, AuthorityOf(location));
  if (const std::scoped_lock lock(mutex); endpoint.empty() || proven.contains(bucket)) return;
  const std::string probe = TemporaryBeside(location, http_.runtime());
  Put(probe, "");
  const net::HttpResponse second = Send(CallToPut(probe, "", true), {400, 409, 412, 501});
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

bool BucketStore::PutIfAbsent(const std::string& location, std::string_view bytes) {
  RequireConditionalWrites(location);
  const Call call = CallToPut(location, bytes, true);
  const net::HttpResponse response = Send(call, {409, 412});
  if (response.ok()) return true;
  if (response.status == 409 && Diagnose(call, response).code != "BlobAlreadyExists")
    FailWith(call, response);
  return response.repeated && HasContents(location, bytes);
}

void BucketStore::Delete(const std::string& location) {
  Send({.method = "DELETE", .location = location}, {404});
}

}  // namespace calve::storage
