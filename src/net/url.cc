#include "net/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <algorithm>
#include <memory>

#include "base/text.h"

namespace calve::net {

namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

}  // namespace

std::string PercentDecode(const std::string& text) {
  int size = 0;
  const CurlText decoded(
      curl_easy_unescape(nullptr, text.c_str(), static_cast<int>(text.size()), &size), curl_free);
  return {decoded.get(), static_cast<size_t>(size)};
}

Url Url::Parse(std::string_view text) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
  constexpr unsigned kAsWritten = CURLU_NON_SUPPORT_SCHEME | CURLU_PATH_AS_IS | CURLU_ALLOW_SPACE;
  if (curl_url_set(url.get(), CURLUPART_URL, std::string(text).c_str(), kAsWritten) != CURLUE_OK)
    return {};
  const auto get = [&](CURLUPart which) -> std::string {
    char* part = nullptr;
    return curl_url_get(url.get(), which, &part, 0) == CURLUE_OK ? CurlText(part, curl_free).get()
                                                                 : "";
  };
  const std::string port = get(CURLUPART_PORT);
  return {.scheme = get(CURLUPART_SCHEME),
          .user = PercentDecode(get(CURLUPART_USER)),
          .password = PercentDecode(get(CURLUPART_PASSWORD)),
          .host = get(CURLUPART_HOST) + (port.empty() ? "" : ":" + port),
          .port = port,
          .path = get(CURLUPART_PATH),
          .query = get(CURLUPART_QUERY)};
}

std::string Url::HostWithPort(int default_port) const {
  return port.empty() ? host + ":" + std::to_string(default_port) : host;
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

std::string FormDecode(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return PercentDecode(spaced);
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
    parameters[FormDecode(pair.substr(0, equals))] =
        FormDecode(pair.substr(std::min(equals + 1, pair.size())));
  }
  return parameters;
}

std::string WithQuery(const std::string& url, const Properties& parameters) {
  if (parameters.empty()) return url;
  return url + (Contains(url, '?') ? "&" : "?") + EncodeQuery(parameters);
}

std::string WithoutFinalSlash(std::string_view url) {
  return std::string(url.substr(0, url.find_last_not_of('/') + 1));
}

}  // namespace calve::net
