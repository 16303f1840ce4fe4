#pragma once

#include "server/routes.h"
#include "server/sweep.h"

namespace calve::server {

// An ISO 8601 duration, which /v1/config announces.
constexpr std::string_view kKeyLifetime = "PT30M";

// Runs a request with an Idempotency-Key once, and replays its outcome when it is repeated.
class IdempotencyKeys {
 public:
  IdempotencyKeys(std::shared_ptr<catalog::Database> state, Runtime& runtime)
      : state_(std::move(state)), runtime_(runtime) {}

  net::ServerReply Run(const Route& route, Call& call, const std::string& key);

 private:
  void Store(const std::string& key, const Json& outcome);

  std::shared_ptr<catalog::Database> state_;
  Runtime& runtime_;
  std::array<std::mutex, 257> mutexes_;
  Sweep sweep_;
};

}  // namespace calve::server
