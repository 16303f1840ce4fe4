#include "net/transfer.h"

#include <curl/curl.h>
#include <pthread.h>

#include <chrono>
#include <mutex>
#include <vector>

#include "base/bytes.h"
#include "base/threads/interrupt.h"

namespace calve::net {
namespace {

constexpr int64_t kMostBodyBytes = 2048 * kMiB;

// A libcurl multi handle, which caches open connections. One request at a time may use it.
using Connections = std::shared_ptr<CURLM>;

class ConnectionPool {
 public:
  Connections Take() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) idle_.emplace_back(curl_multi_init(), curl_multi_cleanup);
    Connections taken = std::move(idle_.back());
    idle_.pop_back();
    curl_multi_setopt(taken.get(), CURLMOPT_MAXCONNECTS, 4L);
    return taken;
  }

  void Return(Connections connections) {
    const std::scoped_lock lock(mutex_);
    if (idle_.size() < kMostIdle) idle_.push_back(std::move(connections));
  }

 private:
  static constexpr size_t kMostIdle = 64;

  std::mutex mutex_;
  std::vector<Connections> idle_;
};

// A forked child gets a new pool, or it would read replies that are meant for its parent.
ConnectionPool& SharedPool() {
  static ConnectionPool* pool = [] {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    pthread_atfork(nullptr, nullptr, [] { pool = new ConnectionPool; });
    return new ConnectionPool;
  }();
  return *pool;
}

Transfer::Failure FailureOf(CURLcode code) {
  switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
      return Transfer::kUnreachable;
    case CURLE_OPERATION_TIMEDOUT:
      return Transfer::kTimedOut;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_FILESIZE_EXCEEDED:
    case CURLE_WRITE_ERROR:
      return Transfer::kRejected;
    default:
      return Transfer::kBroken;
  }
}

class Exchange {
 public:
  Exchange(const HttpRequest& request, const NetworkOptions& options)
      : options_(options), connections_(SharedPool().Take()), curl_(NewCurl(request.url, options)) {
    transfer_.response.host = Url::Parse(request.url).host;
    Set(CURLOPT_PROTOCOLS_STR, "http,https");
    Set(CURLOPT_PATH_AS_IS, 1L);
    Set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    Set(CURLOPT_MAXAGE_CONN, 15L);  // Servers drop idle connections after 20 s or more.
    Set(CURLOPT_BUFFERSIZE, long{256 * kKiB});
    Set(CURLOPT_UPLOAD_BUFFERSIZE, long{512 * kKiB});
    SetRequest(request);
    SetCallbacks();
    curl_multi_add_handle(connections_.get(), curl_.get());
  }

  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  ~Exchange() {
    curl_multi_remove_handle(connections_.get(), curl_.get());
    curl_.reset();
    SharedPool().Return(std::move(connections_));
  }

  Transfer Run(std::string_view service) {
    if (const CURLcode code = Drive(); code != CURLE_OK) {
      transfer_.failure = FailureOf(code);
      transfer_.error = ErrorFor(code, Format("{} at {}", service, transfer_.response.host));
    }
    transfer_.response.status = static_cast<int>(Info<long>(CURLINFO_RESPONSE_CODE));
    for (curl_header* header = nullptr;
         header = curl_easy_nextheader(curl_.get(), CURLH_HEADER, -1, header), header != nullptr;)
      transfer_.response.headers[Lower(header->name)] = header->value;
    return std::move(transfer_);
  }

 private:
  template <class Value>
  void Set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  template <class Value>
  Value Info(CURLINFO info) const {
    Value value{};
    curl_easy_getinfo(curl_.get(), info, &value);
    return value;
  }

  Error ErrorFor(CURLcode code, const std::string& where) const {
    const bool was_sent = transfer_.copies_sent > 0;
    const std::string_view reason = DescribeCurlCode(code);
    if (transfer_.failure == Transfer::kTimedOut)
      return TimeoutError(where, was_sent ? options_.idle_timeout_ms : options_.connect_timeout_ms);
    if (transfer_.failure == Transfer::kUnreachable)
      return {kUnavailable, Format("cannot reach {} ({}); check its address", where, reason)};
    if (transfer_.failure == Transfer::kBroken)
      return {kUnavailable, Format("the connection to {} broke ({})", where, reason)};
    // A request that was sent may have taken effect, which kDenied would rule out.
    if (was_sent) return {kUnavailable, Format("cannot use {} ({})", where, reason)};
    return {kDenied,
            Format("cannot use {} ({}); check its address, and ssl.cabundle", where, reason)};
  }

  void SetRequest(const HttpRequest& request) {
    Set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    Set(CURLOPT_USERAGENT, "calve/" CALVE_VERSION);
    if (request.method == "PUT" || request.method == "POST") {
      Set(CURLOPT_POSTFIELDSIZE_LARGE, curl_off_t{std::ssize(request.body)});
      Set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.begin());
    }
    // Decompress only if the caller asks, so that a store's object arrives exactly as it is stored.
    if (request.headers.contains("accept-encoding")) Set(CURLOPT_ACCEPT_ENCODING, "gzip");
    // An empty value keeps libcurl from adding a header of its own.
    for (const auto& [name, value] :
         Overlay({{"content-type", ""}, {"expect", ""}}, request.headers)) {
      const std::string line = Format("{}: {}", name, value);
      if (line.find_first_of("\r\n") != std::string::npos)
        Fail(kDenied, "the header '{}' cannot hold a line break", SanitizeForMessage(name));
      headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
    }
    Set(CURLOPT_HTTPHEADER, headers_.get());
  }

  void SetCallbacks() {
    Set(CURLOPT_MAXFILESIZE_LARGE, curl_off_t{kMostBodyBytes});
    Set(CURLOPT_WRITEDATA, this);
    Set(
        CURLOPT_WRITEFUNCTION, +[](char* bytes, size_t, size_t size, Exchange* self) noexcept {
          std::string& body = self->transfer_.response.body;
          if (body.empty()) {
            const auto announced = self->Info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T);
            body.reserve(std::clamp<int64_t>(announced, 0, 64 * kMiB));
          }
          // libcurl's own limit may count the bytes before decompression.
          if (std::cmp_greater(body.size() + size, kMostBodyBytes)) return size_t{0};
          body.append(bytes, size);
          return size;
        });
    Set(CURLOPT_PREREQDATA, this);
    Set(
        CURLOPT_PREREQFUNCTION, +[](Exchange* self, char*, char*, int, int) {
          ++self->transfer_.copies_sent;
          return CURL_PREREQFUNC_OK;
        });
  }

  CURLcode Drive() {
    using Clock = std::chrono::steady_clock;
    const std::chrono::milliseconds timeout(options_.idle_timeout_ms);
    int64_t moved = -1;
    Clock::time_point deadline;
    while (true) {
      CheckInterrupt();
      int count = 0;
      if (curl_multi_perform(connections_.get(), &count) != CURLM_OK) return CURLE_RECV_ERROR;
      if (const CURLMsg* done = curl_multi_info_read(connections_.get(), &count))
        return done->data.result;
      const int64_t now_moved = transfer_.copies_sent + Info<curl_off_t>(CURLINFO_SIZE_UPLOAD_T) +
                                Info<curl_off_t>(CURLINFO_SIZE_DOWNLOAD_T);
      if (std::exchange(moved, now_moved) != now_moved) deadline = Clock::now() + timeout;
      if (Clock::now() > deadline) return CURLE_OPERATION_TIMEDOUT;
      curl_multi_poll(connections_.get(), nullptr, 0, kInterruptInterval.count(), nullptr);
    }
  }

  const NetworkOptions& options_;
  Connections connections_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::shared_ptr<CURL> curl_;
  Transfer transfer_;
};

}  // namespace

std::shared_ptr<CURL> NewCurl(const std::string& url, const NetworkOptions& options) {
  std::shared_ptr<CURL> curl(curl_easy_init(), curl_easy_cleanup);
  curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_CONNECTTIMEOUT_MS, long{options.connect_timeout_ms});
  for (const auto& [option, text] : {std::pair{CURLOPT_URL, url.c_str()},
                                     {CURLOPT_PROXY, options.proxy.c_str()},
                                     {CURLOPT_CAINFO, options.ca_bundle.c_str()},
                                     {CURLOPT_SSLCERT, options.client_certificate.c_str()},
                                     {CURLOPT_SSLKEY, options.client_key.c_str()}}) {
    if (*text != '\0') curl_easy_setopt(curl.get(), option, text);
  }
  if (options.is_own_service) {
    curl_easy_setopt(curl.get(), CURLOPT_PROXY, "");
    curl_easy_setopt(curl.get(), CURLOPT_SSL_VERIFYHOST, 0L);
  }
  return curl;
}

std::string_view DescribeCurlCode(int code) {
  if (code == CURLE_FILESIZE_EXCEEDED || code == CURLE_WRITE_ERROR)
    return "its reply is larger than 2 GiB";
  if (code == CURLE_PEER_FAILED_VERIFICATION)
    return "its certificate has expired, is for another host, or is from an unknown authority";
  if (code == CURLE_SSL_CACERT_BADFILE) return "the file of certificate authorities is unreadable";
  if (code == CURLE_SSL_CERTPROBLEM) return "the client certificate or its key is unreadable";
  return curl_easy_strerror(static_cast<CURLcode>(code));
}

Error TimeoutError(std::string_view where, int64_t waited_ms) {
  return {kTimeout, Format("{} did not answer within its timeout of {} s (request-timeout)", where,
                           static_cast<double>(waited_ms) / 1000)};
}

Transfer Perform(const HttpRequest& request, const NetworkOptions& options,
                 std::string_view service) {
  return Exchange(request, options).Run(service);
}

}  // namespace calve::net
