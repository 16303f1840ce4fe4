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
  // Records a login attempt. Returns the seconds that the client must wait, or 0 if it may proceed.
  int64_t Throttle(const std::string& key, bool failed);

  Principals& principals_;
  Runtime& runtime_;
  const int64_t token_seconds_;
  std::mutex mutex_;
  // A leaky bucket for each address and client id: the time at which its failures stop counting.
  LruCache<int64_t> forgiven_at_ms_{100'000};
};

}  // namespace calve::server
