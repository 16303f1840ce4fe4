#pragma once

#include <atomic>
#include <initializer_list>
#include <optional>
#include <set>

#include "base/json.h"
#include "base/threads/cache.h"
#include "catalog/catalog.h"
#include "catalog/rest/login.h"
#include "net/auth/aws.h"

namespace calve::catalog {

// The connection to a REST catalog: its configuration, its login, and its errors.
class RestClient {
 public:
  // What a call asks for in "X-Iceberg-Access-Delegation", unless the user has set that header.
  enum class Access { kCredentials, kSigning, kNone };

  struct Call {
    std::string method = "GET";
    std::string url;
    std::optional<Json> body;
    Properties headers;
    // One that the server gave for this table, to be used in place of ours.
    std::string token;
    std::optional<Access> access;  // In place of the usual.
    bool is_repeatable = false;    // Although it is no GET, sending it twice does no harm.
  };

  RestClient(const Properties& properties, Properties fixed,
             const std::shared_ptr<Runtime>& runtime);

  // Ours, between the server's defaults and its overrides.
  const Properties& properties() { return config().properties; }
  // As in ("GET", "namespaces/{namespace}"). Nothing if the server lists no endpoints.
  std::optional<bool> Serves(std::string_view method, std::string_view path);
  // Fails if the server lists its endpoints, and this is not among them.
  void Require(std::string_view method, std::string_view path, std::string_view to_do);

  // What the server's answers have shown of the access that it gives.
  struct Habits {
    std::atomic<Access> usual = Access::kCredentials;
    std::atomic<bool> has_granted = false;
    // It has given a table on S3 neither credentials nor signatures.
    std::atomic<bool> has_neither = false;
  };
  Habits& habits() { return habits_; }

  std::string UrlOf(std::string_view path);
  std::string UrlOf(const Namespace& space);
  // Under another prefix than the configured one, if that is given.
  std::string UrlOf(const TableName& name, std::optional<std::string> prefix = std::nullopt);
  std::string Encode(const Namespace& space);

  // The response, whatever its status.
  net::HttpResponse Attempt(const Call& call);
  // Fails unless it succeeds or gets one of the `tolerated` statuses.
  net::HttpResponse Send(const Call& call, std::initializer_list<int> tolerated = {});
  [[noreturn]] void FailWith(const Call& call, const net::HttpResponse& response) const;
  // Its status and message, without secrets.
  std::string WordsOf(const net::HttpResponse& response) const;
  // The "type" of an error, such as "NoSuchTableException".
  static std::string ErrorType(const net::HttpResponse& response);

  Runtime& runtime() const { return http_.runtime(); }

 private:
  struct Config {
    Properties properties;
    std::optional<std::set<std::string>> endpoints;
    bool takes_idempotency_keys = false;
  };

  const Config& config();
  net::HttpResponse Exchange(const Call& call, bool with_key);
  std::string UrlUnder(std::string_view prefix, std::string_view path);
  void Authorize(net::HttpRequest& request, const std::string& token);

  const Properties given_;
  const Properties fixed_;
  const std::string uri_;
  const bool signs_;
  Properties headers_;
  net::HttpClient http_;
  net::AwsIdentity aws_;
  RestLogin login_;
  Habits habits_;
  Lazy<Config> config_;
};

}  // namespace calve::catalog
