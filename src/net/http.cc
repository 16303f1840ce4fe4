#include "net/http.h"

#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/threads/interrupt.h"
#include "base/threads/sleep.h"
#include "net/transfer.h"

namespace calve::net {
namespace {

constexpr int64_t kFirstWaitMs = 100;
constexpr int64_t kLongestWaitMs = 5000;
constexpr int64_t kLongestRetryAfterMs = 30'000;

// Allows fewer retries after some failures, to report a wrong address or a hung server soon.
int64_t RetriesAfter(Transfer::Failure failure, int64_t max_retries) {
  if (failure == Transfer::kRejected) return 0;
  if (failure == Transfer::kTimedOut) return std::min<int64_t>(max_retries, 1);
  return failure == Transfer::kUnreachable ? std::min<int64_t>(max_retries, 3) : max_retries;
}

// Returns the CA bundle to use, or "" for libcurl's built-in path. That path may be missing on a
// system other than the one that built libcurl.
std::string DefaultCaBundle() {
  if (std::string given = GetVariable("SSL_CERT_FILE"); !given.empty()) return given;
  static const char* const kOwn = curl_version_info(CURLVERSION_NOW)->cainfo;
  if (kOwn == nullptr || access(kOwn, R_OK) == 0) return "";
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(file, R_OK) == 0) return file;
  }
  return "";
}

}  // namespace

bool HttpResponse::IsTransient() const {
  return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 507);
}

Retry DefaultRetry(const HttpResponse& response) {
  if (response.status == 429) return Retry::kLater;
  return response.IsTransient() ? Retry::kIfIdempotent : Retry::kNever;
}

NetworkOptions::NetworkOptions(const Properties& properties, std::string_view prefix) {
  const auto key_of = [&](std::string_view name) {
    const std::string own = Format("{}{}", prefix, name);
    return properties.contains(own) ? own : std::string(name);
  };
  const auto milliseconds = [&](std::string_view name, std::string_view fallback) {
    const double seconds =
        ParseNumber<double>(GetText(properties, key_of(name), fallback)).value_or(0);
    if (!std::isgreater(seconds, 0) || seconds > 1e9)
      Fail(kInvalid, "the property {} must be a positive number of seconds", key_of(name));
    return std::max<int64_t>(1, std::llround(seconds * 1000));
  };
  idle_timeout_ms = milliseconds("request-timeout", "30");
  connect_timeout_ms = std::min(milliseconds("connect-timeout", "10"), idle_timeout_ms);
  retries = GetInteger(properties, key_of("max-retries"), 8);
  proxy = GetText(properties, key_of("proxy-uri"));
  ca_bundle = GetText(properties, "ssl.cabundle", DefaultCaBundle());
  client_certificate = GetText(properties, "ssl.client.cert");
  client_key = GetText(properties, "ssl.client.key");
}

HttpClient::HttpClient(std::string service, NetworkOptions options,
                       std::shared_ptr<Runtime> runtime)
    : service_(std::move(service)), options_(std::move(options)), runtime_(std::move(runtime)) {}

HttpResponse HttpClient::Send(const HttpRequest& request) const {
  return Send(HttpCall{.prepare = [&] { return request; }});
}

HttpResponse HttpClient::Send(const HttpCall& call) const {
  Backoff backoff(*runtime_, kFirstWaitMs, kLongestWaitMs);
  std::map<Transfer::Failure, int64_t> failures;
  bool repeated = false;
  for (int64_t retries = 0, corrections = 0;;) {
    Transfer transfer = Perform(call.prepare(), options_, service_);
    HttpResponse& response = transfer.response;
    repeated = response.repeated = repeated || transfer.copies_sent > 1;
    Retry retry = transfer.copies_sent > 0 ? Retry::kIfIdempotent : Retry::kLater;
    if (!transfer.failure) retry = call.retry_policy(response);
    if (retry == Retry::kImmediately && corrections++ < 2) continue;

    const bool may_retry =
        retry == Retry::kLater || (retry == Retry::kIfIdempotent && call.idempotent);
    const bool gives_up =
        !may_retry || retries++ >= options_.retries ||
        (transfer.failure &&
         failures[*transfer.failure]++ >= RetriesAfter(*transfer.failure, options_.retries));
    if (gives_up && !transfer.failure) return std::move(response);
    if (gives_up) throw Error(*transfer.error);
    repeated = repeated || retry == Retry::kIfIdempotent;
    const int64_t seconds = ParseNumber<int>(GetText(response.headers, "retry-after")).value_or(0);
    SleepInterruptibly(*runtime_,
                       std::max(backoff.NextMs(), std::min(seconds * 1000, kLongestRetryAfterMs)));
  }
}

std::string SanitizeForMessage(std::string_view text, const Strings& secrets) {
  constexpr size_t kMostCharacters = 300;
  std::string line(Trim(text));
  for (const std::string& secret : secrets) {
    for (size_t at = 0; secret.size() > 3 && (at = line.find(secret, at)) != std::string::npos;)
      line.replace(at, secret.size(), "***");
  }
  std::string_view kept = std::string_view(line).substr(0, line.find('\n'));
  kept = Trim(FirstCodePoints(kept, kMostCharacters));
  const bool is_cut = kept.size() < line.size();
  if (kept.ends_with('.')) kept.remove_suffix(1);
  return Format("{}{}", kept, is_cut ? "…" : "");
}

}  // namespace calve::net
