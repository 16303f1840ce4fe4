#include "net/auth/crypto.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>
#include <memory>

#include "base/fail.h"

namespace calve::net {
namespace {

const unsigned char* In(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

unsigned char* Out(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

int Length(std::string_view bytes) { return static_cast<int>(bytes.size()); }

}  // namespace

std::string Sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, 0);
  SHA256(In(bytes), bytes.size(), Out(digest));
  return digest;
}

std::string HmacSha256(std::string_view key, std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, 0);
  HMAC(EVP_sha256(), In(key), Length(key), In(bytes), bytes.size(), Out(digest), nullptr);
  return digest;
}

std::optional<std::string> SignRsaSha256(std::string_view key, std::string_view bytes) {
  const std::shared_ptr<BIO> text(BIO_new_mem_buf(In(key), Length(key)), BIO_free);
  const auto no_password = [](char*, int, int, void*) { return -1; };
  const std::shared_ptr<EVP_PKEY> parsed(
      PEM_read_bio_PrivateKey(text.get(), nullptr, no_password, nullptr), EVP_PKEY_free);
  if (!parsed) return std::nullopt;
  const std::shared_ptr<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  size_t size = EVP_PKEY_get_size(parsed.get());
  std::string signature(size, 0);
  if (EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, parsed.get()) != 1 ||
      EVP_DigestSign(context.get(), Out(signature), &size, In(bytes), bytes.size()) != 1)
    return std::nullopt;
  return signature.substr(0, size);
}

std::string SecureRandomBytes(int count) {
  std::string bytes(count, 0);
  if (RAND_bytes(Out(bytes), count) != 1)
    Fail(kUnavailable, "the system has no randomness to give");
  return bytes;
}

std::string ToBase64(std::string_view bytes) {
  std::string text(EVP_ENCODE_LENGTH(bytes.size()), 0);
  text.resize(EVP_EncodeBlock(Out(text), In(bytes), Length(bytes)));
  return text;
}

std::string ToBase64Url(std::string_view bytes) {
  std::string text = ToBase64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::string FromBase64(std::string_view text) {
  std::string bytes(text.size(), 0);
  const int64_t size = EVP_DecodeBlock(Out(bytes), In(text), Length(text));
  bytes.resize(std::max<int64_t>(0, size - std::ranges::count(text, '=')));
  return bytes;
}

}  // namespace calve::net
