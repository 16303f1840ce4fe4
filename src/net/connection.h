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
  // `service` is how messages call the server, and `host` has the port.
  Connection(std::string_view service, const std::string& host, const NetworkOptions& options,
             bool with_tls = false);

  void Send(std::string_view bytes);
  // Exactly so many bytes.
  std::string Receive(size_t size);
  // Whether any have come, or do within that time.
  bool HasData(std::chrono::milliseconds patience);

 private:
  bool ReceiveSome();
  bool Poll(short events, std::chrono::milliseconds patience);
  void WaitFor(short events);

  std::string where_;
  int64_t silence_timeout_ms_;
  std::shared_ptr<void> curl_;
  std::string received_;
  size_t taken_ = 0;
};

}  // namespace calve::net
