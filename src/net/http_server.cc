#include "net/http_server.h"

#define CPPHTTPLIB_LISTEN_BACKLOG 4096
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <atomic>
#include <set>

#include "base/compression.h"
#include "base/text.h"
#include "base/threads/interrupt.h"
#include "base/threads/threads.h"
#include "net/socket_stream.h"
#include "net/url.h"

namespace calve::net {
namespace {

constexpr int64_t kMostConnections = 10'000;
constexpr size_t kLeastCompressed = 32'768;
constexpr std::chrono::seconds kIdle{75};  // Longer than most proxies keep a connection.
constexpr time_t kSilenceSeconds = 30;
constexpr std::chrono::seconds kGrace{2};
constexpr std::chrono::seconds kLastWrite{1};

using Count = std::atomic<int64_t>;

// Adds an amount to a count for as long as it lives.
class Addend {
 public:
  Addend(Count& count, int64_t amount) : count_(count) { Set(amount); }
  Addend(const Addend&) = delete;
  Addend& operator=(const Addend&) = delete;
  ~Addend() { Set(0); }

  int64_t amount() const { return amount_; }
  // Returns the whole count.
  int64_t Set(int64_t amount) { return count_ += amount - std::exchange(amount_, amount); }

 private:
  Count& count_;
  int64_t amount_ = 0;
};

bool EndsWithin(const Count& count, std::chrono::seconds time) {
  const auto deadline = std::chrono::steady_clock::now() + time;
  while (count > 0 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return count == 0;
}

// The library would decompress a body without noticing that it is cut short, and would compress
// even the smallest reply. So it is not shown the headers that ask for either.
constexpr const char* kContentEncoding = "Hidden-Content-Encoding";
constexpr const char* kAcceptEncoding = "Hidden-Accept-Encoding";

void AdjustHeaders(httplib::Request& request) {
  for (const std::string hidden : {kContentEncoding, kAcceptEncoding}) {
    const std::string name = hidden.substr(hidden.find('-') + 1);
    request.headers.erase(hidden);
    request.headers.emplace(hidden, request.get_header_value(name));
    request.headers.erase(name);
  }
  // Otherwise the library takes all that follows a DELETE on its connection for its body.
  if (!request.has_header("Content-Length") && !request.has_header("Transfer-Encoding"))
    request.set_header("Content-Length", "0");
}

// The library accepts connections and speaks HTTP. Each connection is served here, on a thread of
// its own, so that it can be ended when the server stops.
class Server : public httplib::Server {
 public:
  explicit Server(const ListenOptions& options) {
    new_task_queue = [this] { return new Threads(*this); };
    if (options.tls_certificate.empty()) return;
    tls_.reset(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_set_min_proto_version(tls_.get(), TLS1_2_VERSION);
    if (SSL_CTX_use_certificate_chain_file(tls_.get(), options.tls_certificate.c_str()) != 1 ||
        SSL_CTX_use_PrivateKey_file(tls_.get(), options.tls_key.c_str(), SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(tls_.get()) != 1) {
      Fail(kInvalid, "{} and {} are not a certificate and its key, readable and in PEM",
           options.tls_certificate, options.tls_key);
    }
  }
  ~Server() override { close(stop_); }

  Count answers = 0;  // In progress, without those that wait for their client.
  Count body_bytes = 0;
  std::atomic<bool> is_stopping = false;

 private:
  struct Threads : httplib::TaskQueue {
    explicit Threads(Server& server) : server(server) {}
    bool enqueue(std::function<void()> serve) override { return server.Start(std::move(serve)); }
    void shutdown() override { server.Drain(); }
    Server& server;
  };

  bool Start(std::function<void()> serve) {
    try {
      if (++connections_ <= kMostConnections) {
        std::thread([this, serve = std::move(serve)] {
          serve();
          --connections_;
        }).detach();
        return true;
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): no thread is to be had.
    }
    --connections_;
    return false;
  }

  bool process_and_close_socket(socket_t socket) override {
    std::unique_lock lock(mutex_);
    sockets_.insert(socket);
    lock.unlock();
    {
      SocketStream stream(socket, tls_.get());
      const std::string client = stream.PeerAddress();
      for (bool is_closed = false; !is_closed && stream.AwaitRequest(stop_, kIdle);) {
        if (!process_request(stream, client, 0, "", 0, false, is_closed, AdjustHeaders)) break;
        is_closed = is_closed || is_stopping;
      }
    }
    lock.lock();
    sockets_.erase(socket);
    return close(socket) == 0;
  }

  // A slow client must not hold up the end, but slow work is finished and answered.
  void Drain() {
    is_stopping = true;
    eventfd_write(stop_, 1);
    while (!EndsWithin(connections_, kGrace)) {
      if (answers > 0 || EndsWithin(connections_, kLastWrite)) continue;
      const std::scoped_lock lock(mutex_);
      for (const int socket : sockets_) shutdown(socket, SHUT_RDWR);
    }
  }

  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> tls_{nullptr, SSL_CTX_free};
  const int stop_ = eventfd(0, EFD_CLOEXEC);  // Wakes the idle connections.
  Count connections_ = 0;
  std::mutex mutex_;
  std::set<int> sockets_;
};

Codec CodecOf(const httplib::Request& request) {
  const std::string name = Lower(request.get_header_value(kContentEncoding));
  if (name.empty() || name == "identity" || name == "utf-8") return Codec::kNone;
  if (name == "gzip" || name == "zstd") return ParseCodec(name);
  throw Refusal(415, "BadRequestException", "the Content-Encoding must be gzip or zstd");
}

// `room` is this body's part of the bytes in flight. It reserves the announced size at once, and
// more as a chunked or compressed body grows.
std::string ReadBody(const httplib::Request& request, const httplib::ContentReader& reader,
                     size_t most_bytes, Addend& room, int64_t most_in_flight) {
  const auto check_size = [&](size_t size) {
    if (size > most_bytes)
      throw Refusal(413, "BadRequestException", "the body is larger than {} bytes", most_bytes);
  };
  const auto finds_room = [&](size_t size) {
    return std::cmp_less_equal(size, room.amount()) ||
           room.Set(static_cast<int64_t>(size)) <= most_in_flight;
  };
  const auto fail_as_busy = [] {
    Fail(kUnavailable, "too many large posts are under way; nothing was taken");
  };
  const size_t announced = request.get_header_value_u64("Content-Length");
  check_size(announced);
  const Codec codec = CodecOf(request);
  if (!finds_room(announced)) fail_as_busy();

  std::string body;
  // With the padding that spares a JSON parser its own copy.
  body.reserve(std::min<size_t>(announced, 1 << 20) + 128);
  size_t received = 0;
  bool fits = true;
  const auto take = [&](std::string_view bytes) {
    received += bytes.size();
    if (received > most_bytes) return false;
    fits = fits && finds_room(received);
    if (fits) {
      body += bytes;
    } else {
      // The rest is read and dropped, or the client would see a broken connection for an answer.
      std::string().swap(body);
      room.Set(0);
    }
    return true;
  };
  if (request.is_multipart_form_data())
    throw Refusal(400, "BadRequestException", "send the JSON as the body, not as a multipart form");
  bool is_whole = reader([&](const char* bytes, size_t size) { return take({bytes, size}); });
  if (is_whole && fits && codec != Codec::kNone) {
    received = 0;
    try {
      DecompressInPieces(codec, std::exchange(body, {}), take);
    } catch (const Error&) {
      is_whole = false;
    }
  }
  check_size(received);
  if (!fits) fail_as_busy();
  if (!is_whole)
    throw Refusal(400, "BadRequestException", "the body is cut short or wrongly compressed");
  return body;
}

void Send(ServerReply reply, httplib::Response& response) {
  response.status = reply.status;
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
  if (!reply.body.empty()) response.set_content(std::move(reply.body), reply.content_type);
}

void SetHandlers(Server& server, const HttpService& service) {
  using Handled = httplib::Server::HandlerResponse;
  const auto answer = [&](const httplib::Request& request, httplib::Response& response,
                          const httplib::ContentReader* reader) {
    Addend room(server.body_bytes, 0);
    const auto read_body = [&](size_t most) -> std::string {
      if (reader == nullptr) return "";
      const Addend waiting(server.answers, -1);
      return ReadBody(request, *reader, most, room, service.most_bytes_in_flight);
    };
    const size_t query = std::min(request.target.find('?'), request.target.size());
    ServerRequest ours{.method = request.method,
                       .path = request.target.substr(0, query),
                       .client_address = request.remote_addr,
                       .read_body = read_body,
                       .release_body = [&] { room.Set(0); }};
    if (query < request.target.size()) ours.query = DecodeQuery(request.target.substr(query + 1));
    for (const auto& [name, value] : request.headers) ours.headers[Lower(name)] = value;
    const Addend answering(server.answers, 1);
    ServerReply reply = service.answer(ours);
    if (reply.body.size() >= kLeastCompressed &&
        Contains(request.get_header_value(kAcceptEncoding), "zstd")) {
      reply.body = Compress({.codec = Codec::kZstd, .level = 1}, reply.body);
      reply.headers["Content-Encoding"] = "zstd";
    }
    // Otherwise a busy client would send its next request on a connection that is about to end.
    if (server.is_stopping) reply.headers["Connection"] = "close";
    Send(std::move(reply), response);
  };
  server.set_pre_routing_handler([=](const httplib::Request& request, auto& response) {
    if (request.method == "POST") return Handled::Unhandled;
    answer(request, response, nullptr);
    return Handled::Handled;
  });
  server.Post(R"([\s\S]*)",
              [=](const httplib::Request& request, httplib::Response& response,
                  const httplib::ContentReader& reader) { answer(request, response, &reader); });
  server.set_error_handler([&](const httplib::Request&, httplib::Response& response) {
    if (!response.body.empty()) return Handled::Unhandled;
    const int status = response.status;
    Send(service.refuse({status, "BadRequestException", "{}", httplib::status_message(status)}),
         response);
    return Handled::Handled;
  });
}

// Returns the port.
int Bind(httplib::Server& server, const std::string& address) {
  const size_t colon = address.rfind(':');
  const auto port = ParseNumber<uint16_t>(address.substr(colon + 1));
  if (colon == std::string::npos || colon == 0 || !port)
    Fail(kUsage, "the address to listen on is written HOST:PORT, not '{}'", address);
  std::string host = address.substr(0, colon);
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  // The library's default would let a second server share the port.
  server.set_socket_options(
      [](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
  const int bound = *port == 0                         ? server.bind_to_any_port(host)
                    : server.bind_to_port(host, *port) ? *port
                                                       : -1;
  if (bound < 0)
    Fail(kInvalid, "cannot listen on {}: the port is taken, or the host is not ours", address);
  return bound;
}

void AllowManyFiles() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

std::string CredentialOf(const ServerRequest& request, std::string_view scheme) {
  const std::string header = GetText(request.headers, "authorization");
  const size_t space = std::min(header.find(' '), header.size());
  return EqualsIgnoringCase(header.substr(0, space), scheme)
             ? std::string(Trim(header.substr(space)))
             : "";
}

bool ListenOptions::ExposesSecrets() const {
  // An address without a host is left for Bind to refuse.
  return address.find(':', 1) != std::string::npos && !IsLoopback(address) &&
         tls_certificate.empty() && !allows_plaintext;
}

bool IsFromWebPage(const ServerRequest& request, bool has_other_names) {
  const Properties& headers = request.headers;
  if (headers.contains("origin") || GetText(headers, "sec-fetch-site", "none") != "none")
    return true;
  // With DNS rebinding, a page's own name leads here, and its GETs carry neither of those headers.
  const std::string host = GetText(headers, "host", "localhost");
  // Browsers always send Accept-Language. Node's fetch does too, but it adds Sec-Fetch-Mode.
  const bool is_browser =
      headers.contains("accept-language") && !headers.contains("sec-fetch-mode");
  return !IsLoopback(host) && !IsIpAddress(host) && (is_browser || !has_other_names);
}

void ServeHttp(const ListenOptions& options, const HttpService& service) {
  AllowManyFiles();
  Server server(options);
  server.set_tcp_nodelay(true)
      .set_keep_alive_max_count(INT32_MAX)
      .set_keep_alive_timeout(kIdle)
      .set_read_timeout(kSilenceSeconds)
      .set_write_timeout(kSilenceSeconds);
  const int port = Bind(server, options.address);
  SetHandlers(server, service);
  const Background listening([&] {
    if (!server.listen_after_bind()) Fail(kUnavailable, "connections can no longer be accepted");
  });
  server.wait_until_ready();
  try {
    service.on_listening(Format("http{}://{}:{}", options.tls_certificate.empty() ? "" : "s",
                                options.address.substr(0, options.address.rfind(':')), port));
    listening.Wait();
  } catch (const Error& error) {
    server.stop();
    if (service.on_stopping) service.on_stopping();
    if (error.kind() != kInterrupted) throw;
  }
}

}  // namespace calve::net
