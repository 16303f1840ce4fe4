#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/properties.h"
#include "base/runtime.h"
#include "base/text.h"
#include "net/url.h"

namespace calve::net {

// The names of headers are in lower case.
struct HttpRequest {
  std::string method = "GET";
  std::string url;
  Properties headers;
  std::string_view body;
};

struct HttpResponse {
  int status = 0;
  Properties headers;
  std::string body;
  std::string host;
  // Whether an earlier copy of the request may have taken effect, or may yet.
  bool repeated = false;

  bool ok() const { return status / 100 == 2; }
  bool IsTransient() const;
};

enum class Retry {
  kNever,
  kAtOnce,        // It was refused, and the next one will be prepared differently.
  kLater,         // It was turned away, and had no effect.
  kIfIdempotent,  // It failed, and may have had an effect.
};

// By the status alone.
Retry UsualRetry(const HttpResponse& response);

struct HttpCall {
  // Called for each attempt, so that credentials and signatures are fresh.
  std::function<HttpRequest()> prepare;
  std::function<Retry(const HttpResponse&)> judge = UsualRetry;
  bool idempotent = true;
};

struct NetworkOptions {
  // Each property may also be given with this prefix, such as "s3.".
  NetworkOptions(const Properties& properties, std::string_view prefix);

  int64_t connect_timeout_ms;
  int64_t silence_timeout_ms;
  int64_t retries;
  std::string proxy;
  std::string ca_bundle;
  std::string client_certificate;
  std::string client_key;
  // For a service on this machine: no proxy, and its certificate may name any host.
  bool is_own_service = false;
};

// Sends requests over connections that the whole process shares. It follows no redirect, as
// credentials would go along. Threads may share one.
class HttpClient {
 public:
  // `service` is how messages call the server, such as "the catalog".
  HttpClient(std::string service, NetworkOptions options, std::shared_ptr<Runtime> runtime);

  // The last response, whatever its status. Without one it fails as retryable.
  HttpResponse Send(const HttpCall& call) const;
  HttpResponse Send(const HttpRequest& request) const;

  Runtime& runtime() const { return *runtime_; }
  const std::shared_ptr<Runtime>& shared_runtime() const { return runtime_; }
  const std::string& service() const { return service_; }

 private:
  std::string service_;
  NetworkOptions options_;
  std::shared_ptr<Runtime> runtime_;
};

// A server's words, made fit for a one-line message: short, and without any of these secrets.
std::string Quotable(std::string_view text, const Strings& secrets = {});

}  // namespace calve::net
