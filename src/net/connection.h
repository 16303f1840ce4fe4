#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "net/http.h"

namespace calve::net {

// A TCP connection, for protocols other than HTTP. Waits end on an interrupt or a timeout.
class Connection {
 public:
  // `service` names the server in error messages. `host` is HOST:PORT.
  Connection(std::string_view service, const std::string& host, const NetworkOptions& options,
             bool with_tls = false);

  void Send(std::string_view bytes);
  // Waits for exactly `size` bytes.
  std::string Receive(size_t size);
  // Returns whether there are bytes to receive, waiting up to `timeout` for some.
  bool HasData(std::chrono::milliseconds timeout);

 private:
  bool ReceiveSome();
  bool Poll(short events, std::chrono::milliseconds timeout);
  void WaitFor(short events);

  std::string where_;
  int64_t idle_timeout_ms_;
  std::shared_ptr<void> curl_;
  std::string received_;
  size_t taken_ = 0;
};

}  // namespace calve::net
