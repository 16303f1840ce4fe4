#pragma once

#include <memory>
#include <optional>
#include <string>

#include "net/http.h"

namespace calve::net {

// A libcurl handle that connects to the URL by these options.
std::shared_ptr<void> NewCurl(const std::string& url, const NetworkOptions& options);

// One attempt at a request.
struct Transfer {
  enum Failure {
    kUnreachable,
    kSilent,
    kBroken,
    kRejected,  // By this side, for a cause that will not pass, such as a certificate.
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
