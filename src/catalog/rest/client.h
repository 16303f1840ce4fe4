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

// Whether this is the configuration of Nessie itself, and not of a server in front of it.
inline bool IsNessie(const Properties& config) {
  return GetFlag(config, "nessie.is-nessie-catalog", false);
}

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
    // A token that the server gave for this table. It replaces the client's own.
    std::string token;
    std::optional<Access> access;  // Overrides learned.usual.
    bool is_repeatable = false;    // Sending it twice is harmless, even if it is not a GET.
  };

  RestClient(const Properties& properties, Properties fixed,
             const std::shared_ptr<Runtime>& runtime);

  // The client's properties, merged with the server's defaults and overrides.
  const Properties& properties() { return config().properties; }
  // Whether the server lists an endpoint, such as ("GET", "namespaces/{namespace}"). Returns
  // nullopt if it lists no endpoints at all.
  std::optional<bool> Serves(std::string_view method, std::string_view path);
  // Fails if the server lists its endpoints, and this is not among them.
  void Require(std::string_view method, std::string_view path, std::string_view to_do);

  // What the server's replies so far have shown about the access delegation that it offers.
  struct {
    std::atomic<Access> usual = Access::kCredentials;
    std::atomic<bool> has_granted = false;
    // The server has returned a table on S3 with neither credentials nor remote signing.
    std::atomic<bool> has_neither = false;
  } learned;

  // `prefix`, if given, replaces the configured one.
  std::string UrlOf(std::string_view path, std::optional<std::string> prefix = std::nullopt);
  std::string UrlOf(const Namespace& space);
  std::string UrlOf(const TableName& name, std::optional<std::string> prefix = std::nullopt);
  std::string Encode(const Namespace& space);

  // Sends the call and returns the response, whatever its status.
  net::HttpResponse Attempt(const Call& call);
  // Fails unless it succeeds or gets one of the `tolerated` statuses.
  net::HttpResponse Send(const Call& call, std::initializer_list<int> tolerated = {});
  [[noreturn]] void FailWith(const Call& call, const net::HttpResponse& response) const;
  // Returns the response's status and error message, without secrets.
  std::string Describe(const net::HttpResponse& response) const;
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
  std::string ReasonIn(const net::HttpResponse& response) const;
  net::HttpResponse Exchange(const Call& call, bool with_key);

  const Properties given_;
  const Properties fixed_;
  const std::string uri_;
  const bool signs_;
  Properties headers_;
  net::HttpClient http_;
  net::AwsIdentity aws_;
  RestLogin login_;
  Lazy<Config> config_;
};

}  // namespace calve::catalog
