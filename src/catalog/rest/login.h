#pragma once

#include <atomic>

#include "net/auth/renewing.h"
#include "net/http.h"

namespace calve::catalog {

// How a REST catalog's client proves who it is, by the properties that PyIceberg has for that.
// Threads may share one.
class RestLogin {
 public:
  // `headers` are those of every request to the catalog at `uri`.
  RestLogin(const Properties& properties, std::string uri, Properties headers,
            const net::HttpClient& http);

  // Returns a bearer token, or "" if the login uses none.
  std::string Token();
  // Discards a token that the catalog has refused. Returns false if no new one can be fetched.
  bool Discard(const std::string& refused);
  // Returns the secrets that must not appear in messages.
  Strings Secrets() const;
  bool is_configured() const {
    return type_ != "noop" || properties_.contains("token") || CanRenew();
  }

 private:
  bool CanRenew() const;
  // Returns the property "auth.TYPE.NAME". Environment variables spell NAME with dashes.
  std::string Setting(std::string name) const;
  net::Expiring<std::string> ByCredential();
  net::Expiring<std::string> ByOauth2() const;

  const Properties properties_;
  const std::string uri_;
  const Properties headers_;
  const std::string type_;
  const net::HttpClient& http_;
  net::Renewing<std::string> token_;
  std::atomic<bool> given_token_is_spent_ = false;
};

}  // namespace calve::catalog
