#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/fail.h"
#include "base/properties.h"

namespace calve::net {

// An error that is answered with the HTTP `status`. `type` is its machine-readable name.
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
  // Reads the body. The service calls this itself, so it can authenticate the client first. A body
  // over `most_bytes` throws a Refusal; one that exceeds most_bytes_in_flight throws kUnavailable.
  std::function<std::string(size_t most_bytes)> read_body;
  // Stops counting the body towards most_bytes_in_flight, for a reply that will take a while.
  std::function<void()> release_body;
};

// Returns what follows `scheme` in the Authorization header, or "" if it has no such scheme.
std::string CredentialOf(const ServerRequest& request, std::string_view scheme);

struct ServerReply {
  int status = 200;
  std::string body;
  Properties headers;
  std::string content_type = "application/json";
};

struct ListenOptions {
  std::string address;  // HOST:PORT. Port 0 is any free one.
  // Paths of PEM files. Without them the server does not use TLS.
  std::string tls_certificate;
  std::string tls_key;
  // Set when the operator states that a proxy in front, or the network, protects the traffic.
  bool allows_plaintext = false;

  // Whether what clients send could be read on a network.
  bool ExposesSecrets() const;
};

// Returns whether a web page may have caused the request. A service without authentication must
// refuse such requests, as any page can make a browser reach addresses that are private to its
// machine. `has_other_names` says that clients may use a host name other than localhost.
bool IsFromWebPage(const ServerRequest& request, bool has_other_names);

struct HttpService {
  // Answers a request. It is called from many threads, and must not throw.
  std::function<ServerReply(const ServerRequest&)> answer;
  // Builds the reply to a request that is rejected before it reaches `answer`.
  std::function<ServerReply(const Refusal&)> refuse;
  std::function<void(const std::string& url)> on_listening;
  // Called on an interrupt, before the requests in progress are waited for.
  std::function<void()> on_stopping;
  // Limits the total size of the bodies of all unanswered requests.
  int64_t most_bytes_in_flight = INT64_MAX;
};

// Serves until this thread is interrupted, and then finishes the requests in progress. Each
// connection has a thread, so that no client waits for another.
void ServeHttp(const ListenOptions& options, const HttpService& service);

}  // namespace calve::net
