#pragma once

#include <mutex>

#include "base/threads/cache.h"
#include "net/http_server.h"
#include "server/principals.h"

namespace calve::server {

// OAuth2's token endpoint: client credentials, and the exchange by which Java renews a token.
class Login {
 public:
  Login(Principals& principals, Runtime& runtime, int64_t token_seconds)
      : principals_(principals), runtime_(runtime), token_seconds_(token_seconds) {}

  // Sets `who` to the principal that has logged in.
  net::ServerReply Answer(const net::ServerRequest& request, std::string& who);

 private:
  net::ServerReply Grant(const Principal& principal);
  // Counts an attempt, and returns how many seconds it came too early.
  int64_t Throttle(const std::string& key, bool failed);

  Principals& principals_;
  Runtime& runtime_;
  const int64_t token_seconds_;
  std::mutex mutex_;
  // When the failures of each address and client id will all have been forgiven.
  Recent<int64_t> forgiven_at_ms_{100'000};
};

}  // namespace calve::server
