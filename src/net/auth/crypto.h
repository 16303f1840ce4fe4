#pragma once

#include <optional>
#include <string>
#include <string_view>

// The primitives for signing requests and tokens. Digests and signatures are raw bytes.
namespace calve::net {

std::string Sha256(std::string_view bytes);
std::string HmacSha256(std::string_view key, std::string_view bytes);
// Returns nullopt if `key` is not a private key in PEM.
std::optional<std::string> SignRsaSha256(std::string_view key, std::string_view bytes);

std::string SecureRandomBytes(int count);

std::string ToBase64(std::string_view bytes);
std::string ToBase64Url(std::string_view bytes);
// Returns "" if `text` is not Base64.
std::string FromBase64(std::string_view text);

}  // namespace calve::net
