#include "net/connection.h"

#include <curl/curl.h>
#include <poll.h>

#include <array>

#include "base/threads/interrupt.h"
#include "net/transfer.h"

namespace calve::net {

Connection::Connection(std::string_view service, const std::string& host,
                       const NetworkOptions& options, bool with_tls)
    : where_(Format("{} at {}", service, host)),
      idle_timeout_ms_(options.idle_timeout_ms),
      curl_(NewCurl((with_tls ? "https://" : "http://") + host, options)) {
  curl_easy_setopt(curl_.get(), CURLOPT_SSL_ENABLE_ALPN, 0L);
  curl_easy_setopt(curl_.get(), CURLOPT_PROXY, "");
  curl_easy_setopt(curl_.get(), CURLOPT_CONNECT_ONLY, 1L);
  CheckInterrupt();
  const CURLcode code = curl_easy_perform(curl_.get());
  if (code == CURLE_OK) return;
  const bool is_certificate = code == CURLE_PEER_FAILED_VERIFICATION ||
                              code == CURLE_SSL_CACERT_BADFILE || code == CURLE_SSL_CERTPROBLEM;
  Fail(kUnavailable, "cannot reach {} ({}){}", where_, DescribeCurlCode(code),
       is_certificate ? "" : "; check its address");
}

void Connection::Send(std::string_view bytes) {
  while (!bytes.empty()) {
    size_t sent = 0;
    const CURLcode code = curl_easy_send(curl_.get(), bytes.begin(), bytes.size(), &sent);
    if (code != CURLE_OK && code != CURLE_AGAIN)
      Fail(kUnavailable, "the connection to {} broke", where_);
    if (code == CURLE_AGAIN) WaitFor(POLLOUT);
    bytes.remove_prefix(sent);
  }
}

bool Connection::ReceiveSome() {
  received_.erase(0, std::exchange(taken_, 0));
  std::array<char, 16384> block{};
  size_t count = 0;
  const CURLcode code = curl_easy_recv(curl_.get(), block.data(), block.size(), &count);
  if (code != CURLE_AGAIN && count == 0) Fail(kUnavailable, "the connection to {} broke", where_);
  received_.append(block.data(), count);
  return count > 0;
}

std::string Connection::Receive(size_t size) {
  while (received_.size() - taken_ < size) {
    if (!ReceiveSome()) WaitFor(POLLIN);
  }
  return received_.substr(std::exchange(taken_, taken_ + size), size);
}

bool Connection::HasData(std::chrono::milliseconds timeout) {
  return taken_ < received_.size() || ReceiveSome() || (Poll(POLLIN, timeout) && ReceiveSome());
}

bool Connection::Poll(short events, std::chrono::milliseconds timeout) {
  pollfd socket{.events = events};
  curl_easy_getinfo(curl_.get(), CURLINFO_ACTIVESOCKET, &socket.fd);
  return poll(&socket, 1, static_cast<int>(timeout.count())) > 0;
}

void Connection::WaitFor(short events) {
  for (int64_t waited = 0; !Poll(events, kInterruptInterval);) {
    CheckInterrupt();
    waited += kInterruptInterval.count();
    if (waited >= idle_timeout_ms_) throw TimeoutError(where_, idle_timeout_ms_);
  }
}

}  // namespace calve::net
