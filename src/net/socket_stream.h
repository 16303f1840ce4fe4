#pragma once

#include <httplib.h>
#include <netdb.h>
#include <openssl/ssl.h>
#include <poll.h>

namespace calve::net {

// An accepted connection, plain or with TLS, as cpp-httplib reads and writes it. Its calls block
// for as long as the socket's own timeouts allow.
class SocketStream : public httplib::Stream {
 public:
  SocketStream(int socket, SSL_CTX* tls) : socket_(socket), buffer_(BIO_new(BIO_f_buffer())) {
    // The library reads headers a byte at a time.
    if (tls != nullptr) BIO_push(buffer_.get(), BIO_new_ssl(tls, 0));
    BIO_push(buffer_.get(), BIO_new_socket(socket, BIO_NOCLOSE));
  }

  // False if nothing arrives in time, or if the descriptor `stop` becomes readable first.
  bool AwaitRequest(int stop, std::chrono::milliseconds timeout) const {
    if (is_readable()) return true;
    std::array<pollfd, 2> watched = {{{socket_, POLLIN}, {stop, POLLIN}}};
    Uninterrupted([&] { return poll(watched.data(), 2, static_cast<int>(timeout.count())); });
    return watched[0].revents != 0;
  }

  std::string PeerAddress() const {
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    auto* address = reinterpret_cast<sockaddr*>(&peer);
    std::array<char, NI_MAXHOST> host{};
    if (getpeername(socket_, address, &size) == 0)
      getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
    return host.data();
  }

  ssize_t read(char* bytes, size_t size) override {
    return Uninterrupted([&] { return BIO_read(buffer_.get(), bytes, Capped(size)); });
  }
  ssize_t write(const char* bytes, size_t size) override {
    const int done =
        Uninterrupted([&] { return BIO_write(BIO_next(buffer_.get()), bytes, Capped(size)); });
    return done > 0 ? done : -1;
  }
  bool is_readable() const override { return BIO_pending(buffer_.get()) > 0; }
  socket_t socket() const override { return socket_; }

  // A server that is given the addresses does not need these.
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}
  time_t duration() const override { return 0; }

 private:
  struct Free {
    void operator()(BIO* chain) const { BIO_free_all(chain); }
  };

  static int Capped(size_t size) { return static_cast<int>(std::min<size_t>(size, INT_MAX)); }

  // A signal ends the wait of a socket that has a timeout, whatever its handler asks for.
  template <class Call>
  static int Uninterrupted(const Call& call) {
    while (true) {
      errno = 0;
      if (const int result = call(); result >= 0 || errno != EINTR) return result;
    }
  }

  const int socket_;
  const std::unique_ptr<BIO, Free> buffer_;
};

}  // namespace calve::net
