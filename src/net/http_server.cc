#include "net/http_server.h"

#define CPPHTTPLIB_LISTEN_BACKLOG 4096
#define CPPHTTPLIB_KEEPALIVE_TIMEOUT_CHECK_INTERVAL_USECOND 500000
#include <httplib.h>
#include <sys/resource.h>

#include <atomic>
#include <filesystem>

#include "base/compression.h"
#include "base/text.h"
#include "base/threads/interrupt.h"
#include "base/threads/threads.h"
#include "net/url.h"

namespace calve::net {
namespace {

constexpr int64_t kMostConnections = 10'000;
constexpr size_t kLeastCompressed = 32'768;
constexpr time_t kIdleSeconds = 75;  // Longer than most proxies keep a connection.
constexpr time_t kSilenceSeconds = 30;
constexpr std::chrono::seconds kGrace{2};
constexpr std::chrono::seconds kLastWords{1};

using Count = std::atomic<int64_t>;

// What is in progress.
struct Work {
  Count connections = 0;
  Count answers = 0;  // Without those that wait for their client.
  Count body_bytes = 0;
  std::atomic<bool> is_ending = false;
};

// A part of a count, which is taken back at the end.
class Share {
 public:
  Share(Count& count, int64_t amount) : count_(count) { Set(amount); }
  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;
  ~Share() { Set(0); }

  int64_t amount() const { return amount_; }
  // Gives the whole count.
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

// The connections that this process has accepted on the port. The library keeps no list of them.
void CutConnections(int port) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int descriptor = ParseNumber<int>(entry.path().filename().native()).value_or(-1);
    std::string address;
    int own_port = 0;
    httplib::detail::get_local_ip_and_port(descriptor, address, own_port);
    if (own_port == port) shutdown(descriptor, SHUT_RDWR);
  }
}

class Connections : public httplib::TaskQueue {
 public:
  Connections(int port, Work& work) : port_(port), work_(work) {}

  bool enqueue(std::function<void()> serve) override {
    try {
      if (++work_.connections <= kMostConnections) {
        std::thread([&open = work_.connections, serve = std::move(serve)] {
          serve();
          --open;
        }).detach();
        return true;
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): no thread is to be had.
    }
    --work_.connections;
    return false;
  }

  // A slow client must not hold up the end, but slow work is finished and answered.
  void shutdown() override {
    work_.is_ending = true;
    while (!EndsWithin(work_.connections, kGrace)) {
      if (work_.answers == 0 && !EndsWithin(work_.connections, kLastWords)) CutConnections(port_);
    }
  }

 private:
  const int port_;
  Work& work_;
};

// The library would unpack the body itself, and not notice if that is cut short.
Codec TakeCodec(const httplib::Request& request) {
  const std::string name = Lower(request.get_header_value("Content-Encoding"));
  const_cast<httplib::Request&>(request).headers.erase("Content-Encoding");
  if (name.empty() || name == "identity" || name == "utf-8") return Codec::kNone;
  if (name == "gzip" || name == "zstd") return ParseCodec(name);
  throw Refusal(415, "BadRequestException", "the Content-Encoding must be gzip or zstd");
}

// A body takes room for its announced size at once. One that comes in chunks, or compressed, takes
// more as it grows.
std::string ReadBody(const httplib::Request& request, const httplib::ContentReader& reader,
                     size_t most_bytes, Share& room, int64_t most_in_flight) {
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
  const Codec codec = TakeCodec(request);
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
  bool is_whole = !request.is_multipart_form_data() &&
                  reader([&](const char* bytes, size_t size) { return take({bytes, size}); });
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
    throw Refusal(400, "BadRequestException",
                  "the body is cut short, multipart or wrongly compressed");
  return body;
}

void Send(ServerReply reply, httplib::Response& response) {
  response.status = reply.status;
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
  if (!reply.body.empty()) response.set_content(std::move(reply.body), reply.content_type);
}

void Connect(httplib::Server& server, const HttpService& service, Work& work) {
  using Handled = httplib::Server::HandlerResponse;
  const auto answer = [&](const httplib::Request& request, httplib::Response& response,
                          const httplib::ContentReader* reader) {
    Share room(work.body_bytes, 0);
    const auto read_body = [&](size_t most) -> std::string {
      if (reader == nullptr) return "";
      const Share waiting(work.answers, -1);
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
    const Share answering(work.answers, 1);
    Send(service.answer(ours), response);
    // The library goes by the request's headers.
    httplib::Headers& wishes = const_cast<httplib::Request&>(request).headers;
    if (response.body.size() < kLeastCompressed) wishes.erase("Accept-Encoding");
    if (!work.is_ending) return;
    // Otherwise a busy client would go on until a request is cut off.
    wishes.erase("Connection");
    wishes.emplace("Connection", "close");
  };
  server.set_pre_routing_handler([=](const httplib::Request& request, auto& response) {
    // Otherwise the library takes all that follows a DELETE on its connection for its body.
    if (!request.has_header("Content-Length") && !request.has_header("Transfer-Encoding"))
      const_cast<httplib::Request&>(request).set_header("Content-Length", "0");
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

std::unique_ptr<httplib::Server> MakeServer(const ListenOptions& options) {
  if (options.tls_certificate.empty()) return std::make_unique<httplib::Server>();
  auto server = std::make_unique<httplib::SSLServer>(options.tls_certificate.c_str(),
                                                     options.tls_key.c_str());
  if (!server->is_valid()) {
    Fail(kInvalid, "{} and {} are not a certificate and its key, readable and in PEM",
         options.tls_certificate, options.tls_key);
  }
  return server;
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
  // One without a host is refused for that.
  return address.find(':', 1) != std::string::npos && !IsLoopback(address) &&
         tls_certificate.empty() && !allows_plaintext;
}

bool IsFromWebPage(const ServerRequest& request, bool has_other_names) {
  const Properties& headers = request.headers;
  if (headers.contains("origin") || GetText(headers, "sec-fetch-site", "none") != "none")
    return true;
  // A page can point its own name at any address, and its reads then carry neither header.
  const std::string host = GetText(headers, "host", "localhost");
  // No page can leave the first of these out, or add the second, which Node's fetch sends.
  const bool is_browser =
      headers.contains("accept-language") && !headers.contains("sec-fetch-mode");
  return !IsLoopback(host) && !IsIpAddress(host) && (is_browser || !has_other_names);
}

void ServeHttp(const ListenOptions& options, const HttpService& service) {
  AllowManyFiles();
  Work work;
  const std::unique_ptr<httplib::Server> server = MakeServer(options);
  server->set_tcp_nodelay(true)
      .set_keep_alive_max_count(INT32_MAX)
      .set_keep_alive_timeout(kIdleSeconds)
      .set_read_timeout(kSilenceSeconds)
      .set_write_timeout(kSilenceSeconds);
  const int port = Bind(*server, options.address);
  server->new_task_queue = [&] { return new Connections(port, work); };
  Connect(*server, service, work);
  const Background listening([&] {
    if (!server->listen_after_bind()) Fail(kUnavailable, "connections can no longer be accepted");
  });
  server->wait_until_ready();
  try {
    service.on_listening(Format("http{}://{}:{}", options.tls_certificate.empty() ? "" : "s",
                                options.address.substr(0, options.address.rfind(':')), port));
    listening.Wait();
  } catch (const Error& error) {
    server->stop();
    if (service.on_stopping) service.on_stopping();
    if (error.kind() != kInterrupted) throw;
  }
}

}  // namespace calve::net
