#pragma once

#include <memory>
#include <optional>
#include <string>

#include "net/http.h"

// The libcurl layer under HttpClient and Connection.
namespace calve::net {

// Returns a libcurl easy handle for `url`, with the connect timeout, proxy and TLS options set.
std::shared_ptr<void> NewCurl(const std::string& url, const NetworkOptions& options);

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
  std::string reason;
  // libcurl sends a request again by itself when a kept connection turns out to be dead.
  int copies_sent = 0;
};

Transfer Perform(const HttpRequest& request, const NetworkOptions& options);

[[noreturn]] void FailTransfer(const Transfer& transfer, std::string_view service);

}  // namespace calve::net
