#pragma once

#include <optional>
#include <string>
#include <string_view>

// What signing requests and tokens takes. Digests and signatures are raw bytes.
namespace calve::net {

std::string Sha256(std::string_view bytes);
std::string HmacSha256(std::string_view key, std::string_view bytes);
// Nothing if `key` is not a private key in PEM.
std::optional<std::string> SignRsaSha256(std::string_view key, std::string_view bytes);

std::string SecureRandomBytes(int count);

std::string ToBase64(std::string_view bytes);
std::string ToBase64Url(std::string_view bytes);
std::string FromBase64(std::string_view text);

}  // namespace calve::net
