#include "net/url.h"

#include <arpa/inet.h>

#include "base/text.h"

namespace calve::net {

Url Url::Parse(std::string_view text) {
  const auto take_until = [&](size_t end, size_t skipped) {
    std::string part(text.substr(0, end));
    text.remove_prefix(std::min(text.size(), part.size() + skipped));
    return part;
  };
  Url url;
  if (const size_t end = text.find("://"); end != std::string_view::npos)
    url.scheme = Lower(take_until(end, 3));
  if (const size_t end = text.substr(0, text.find_first_of("/?")).rfind('@');
      end != std::string_view::npos)
    url.user = take_until(end, 1);
  url.host = take_until(text.find_first_of("/?"), 0);
  url.path = take_until(text.find('?'), 1);
  url.query = text;
  return url;
}

bool IsIpAddress(std::string_view host) {
  in_addr address{};
  return host.starts_with('[') || inet_pton(AF_INET, Split(host, ':')[0].c_str(), &address) == 1;
}

bool IsLoopback(std::string_view host) {
  return EqualsIgnoringCase(Split(host, ':')[0], "localhost") || host.starts_with("[::1]") ||
         (host.starts_with("127.") && IsIpAddress(host));
}

std::string EncodePath(std::string_view path) {
  Strings parts = Split(path, '/');
  for (std::string& part : parts) part = PercentEncode(part);
  return Join(parts, "/");
}

std::string PercentDecode(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = text[i] == '%' ? FromHex(text.substr(i + 1, 2)) : std::nullopt;
    if (byte && byte->size() == 1) {
      decoded += *byte;
      i += 2;
    } else {
      decoded += text[i] == '+' ? ' ' : text[i];
    }
  }
  return decoded;
}

std::string EncodeQuery(const Properties& parameters) {
  Strings pairs;
  for (const auto& [name, value] : parameters)
    pairs.push_back(PercentEncode(name) + "=" + PercentEncode(value));
  return Join(pairs, "&");
}

Properties DecodeQuery(std::string_view query) {
  Properties parameters;
  for (const std::string& pair : Split(query, '&')) {
    if (pair.empty()) continue;
    const size_t equals = std::min(pair.find('='), pair.size());
    parameters[PercentDecode(pair.substr(0, equals))] =
        PercentDecode(pair.substr(std::min(equals + 1, pair.size())));
  }
  return parameters;
}

std::string WithQuery(const std::string& url, const Properties& parameters) {
  if (parameters.empty()) return url;
  return url + (url.find('?') == std::string::npos ? "?" : "&") + EncodeQuery(parameters);
}

std::string WithoutFinalSlash(std::string_view url) {
  return std::string(url.substr(0, url.find_last_not_of('/') + 1));
}

}  // namespace calve::net
