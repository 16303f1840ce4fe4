#pragma once

#include <string>
#include <string_view>

#include "base/properties.h"

namespace calve::net {

// The parts of a URL, still encoded.
struct Url {
  static Url Parse(std::string_view text);

  std::string Origin() const { return scheme + "://" + host; }

  std::string scheme;
  std::string user;
  std::string host;  // With the port, if any.
  std::string path;
  std::string query;
};

// Whether HOST or HOST:PORT is sure to be this machine, whatever any name server says.
bool IsLoopback(std::string_view host);
// Whether it is written as an IP address.
bool IsIpAddress(std::string_view host);

// Percent-encodes all but the slashes.
std::string EncodePath(std::string_view path);
// Also reads "+" as a space, as Java's clients mean it.
std::string PercentDecode(std::string_view text);

// "a=1&b=2", for a query or a form.
std::string EncodeQuery(const Properties& parameters);
Properties DecodeQuery(std::string_view query);
std::string WithQuery(const std::string& url, const Properties& parameters);

std::string WithoutFinalSlash(std::string_view url);

}  // namespace calve::net
