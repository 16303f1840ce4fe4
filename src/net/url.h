#pragma once

#include <string>
#include <string_view>

#include "base/properties.h"

namespace calve::net {

// The parts of a URL. The path and query stay encoded.
struct Url {
  // All parts are empty if the text is no URL. libcurl parses it, as it does when it connects.
  static Url Parse(std::string_view text);

  std::string Origin() const { return scheme + "://" + host; }
  std::string HostWithPort(int default_port) const;

  std::string scheme;
  std::string user;
  std::string password;
  std::string host;  // With the port, if the URL has one.
  std::string port;
  std::string path;
  std::string query;
};

// Whether HOST or HOST:PORT is sure to be this machine, whatever any name server says.
bool IsLoopback(std::string_view host);
// Whether HOST or HOST:PORT is written as an IP address.
bool IsIpAddress(std::string_view host);

// Percent-encodes all but the slashes.
std::string EncodePath(std::string_view path);
std::string PercentDecode(const std::string& text);
// Reads "+" as a space too, as forms, S3's listings and the paths of Java's clients mean it.
std::string FormDecode(std::string_view text);

// "a=1&b=2", for a query or a form.
std::string EncodeQuery(const Properties& parameters);
Properties DecodeQuery(std::string_view query);
std::string WithQuery(const std::string& url, const Properties& parameters);

std::string WithoutFinalSlash(std::string_view url);

}  // namespace calve::net
