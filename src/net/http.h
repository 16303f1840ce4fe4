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

// Network protocols and cloud authentication. This folder knows nothing about Iceberg.
//
// HttpClient is the entry point for outgoing requests, and the only code that retries them. An
// HttpCall is one logical request, which is built anew for each attempt. A Transfer (transfer.h) is
// one attempt, made with libcurl. ServeHttp (http_server.h) answers incoming requests. A Connection
// (connection.h) is a plain TCP or TLS stream, on which the Thrift and MQTT clients run. auth/
// finds credentials and signs requests for AWS, Azure, Google and OAuth2.
//
// To add an identity provider, write a function in auth/ that returns an Expiring<T>, cache its
// result in a Renewing<T>, and read that in HttpCall::prepare.
namespace calve::net {

// Header names are in lower case, in both requests and responses.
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
  kImmediately,   // The request was refused, and the next attempt will be built differently.
  kLater,         // The request had no effect, so it is safe to repeat after a wait.
  kIfIdempotent,  // The request failed, but may have had an effect.
};

// The default retry policy, which looks only at the status.
Retry DefaultRetry(const HttpResponse& response);

struct HttpCall {
  // Called for each attempt, so that credentials and signatures are fresh.
  std::function<HttpRequest()> prepare;
  std::function<Retry(const HttpResponse&)> retry_policy = DefaultRetry;
  bool idempotent = true;
};

struct NetworkOptions {
  // Each property may also be given with this prefix, such as "s3.".
  NetworkOptions(const Properties& properties, std::string_view prefix);

  int64_t connect_timeout_ms;
  // How long a connection may go without sending or receiving a byte. It is not a total deadline.
  int64_t idle_timeout_ms;
  int64_t retries;
  std::string proxy;
  std::string ca_bundle;
  std::string client_certificate;
  std::string client_key;
  // For a service on this machine: no proxy, and its certificate may name any host.
  bool is_own_service = false;
};

// Sends requests over a connection pool that the whole process shares. It follows no redirects,
// which would pass credentials on to another host. It is thread-safe.
class HttpClient {
 public:
  // `service` names the server in error messages, such as "the catalog".
  HttpClient(std::string service, NetworkOptions options, std::shared_ptr<Runtime> runtime);

  // Returns the last attempt's response, whatever its status. If there is none, it throws an error
  // that is retryable unless the URL or a certificate is at fault.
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

// Makes a server's text fit to quote in an error message: masks `secrets`, and keeps at most 300
// characters of the first line. "…" marks a cut.
std::string SanitizeForMessage(std::string_view text, const Strings& secrets = {});

}  // namespace calve::net
