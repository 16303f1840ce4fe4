#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/fail.h"
#include "base/properties.h"

namespace calve::net {

// A request that is answered with this status. `type` names the error for programs.
class Refusal : public Error {
 public:
  template <class... Args>
  Refusal(int status, std::string type, std::format_string<const Args&...> pattern,
          const Args&... args)
      : Error(kInvalid, Format(pattern, args...)), status(status), type(std::move(type)) {}

  int status;
  std::string type;
};

struct ServerRequest {
  std::string method;
  std::string path;  // Still encoded.
  Properties query;
  Properties headers;  // Their names are in lower case.
  std::string client_address;
  // The body is read only on request, and so not for strangers. A longer one is a Refusal,
  // and one past the service's most_bytes_in_flight fails as kUnavailable.
  std::function<std::string(size_t most_bytes)> read_body;
  // Says that the body's memory is free, although the answer will take a while.
  std::function<void()> release_body;
};

// What follows this scheme in the Authorization header, or nothing.
std::string CredentialOf(const ServerRequest& request, std::string_view scheme);

struct ServerReply {
  int status = 200;
  std::string body;
  Properties headers;
  std::string content_type = "application/json";
};

struct ListenOptions {
  std::string address;  // HOST:PORT. Port 0 is any free one.
  // Files in PEM. Without them there is no TLS.
  std::string tls_certificate;
  std::string tls_key;
  // The operator's word that a proxy in front, or the network, does what TLS would.
  bool allows_plaintext = false;

  // Whether what clients send could be read on a network.
  bool ExposesSecrets() const;
};

// A service without a token must refuse these: any page can make a browser send requests to
// addresses that only the browser's machine reaches. `has_other_names` says that clients may
// rightly know the service by a name other than localhost.
bool IsFromWebPage(const ServerRequest& request, bool has_other_names);

struct HttpService {
  // Called from many threads. It does not throw.
  std::function<ServerReply(const ServerRequest&)> answer;
  // The reply to what is not even a request.
  std::function<ServerReply(const Refusal&)> refuse;
  std::function<void(const std::string& url)> on_listening;
  // Called on an interrupt, before the requests in progress are waited for.
  std::function<void()> on_stopping;
  // Of the bodies of all requests that are not yet answered.
  int64_t most_bytes_in_flight = INT64_MAX;
};

// Serves until this thread is interrupted, and then finishes the requests in progress. Each
// connection has a thread, so that no client waits for another.
void ServeHttp(const ListenOptions& options, const HttpService& service);

}  // namespace calve::net
