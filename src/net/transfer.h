#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/fail.h"
#include "net/http.h"

// The libcurl layer under HttpClient and Connection.
namespace calve::net {

// Returns a libcurl easy handle for `url`, with the connect timeout, proxy and TLS options set.
std::shared_ptr<void> NewCurl(const std::string& url, const NetworkOptions& options);

// Says why a connection failed. `code` is a CURLcode.
std::string_view DescribeCurlCode(int code);
Error TimeoutError(std::string_view where, int64_t waited_ms);

// One attempt at a request.
struct Transfer {
  enum Failure {
    kUnreachable,
    kTimedOut,
    kBroken,
    kRejected,  // By the client, for a permanent cause such as a bad certificate.
  };

  HttpResponse response;
  std::optional<Failure> failure;
  std::optional<Error> error;  // Describes the failure.
  // libcurl sends a request again by itself when a kept connection turns out to be dead.
  int copies_sent = 0;
};

// `service` names the server in the error.
Transfer Perform(const HttpRequest& request, const NetworkOptions& options,
                 std::string_view service);

}  // namespace calve::net
